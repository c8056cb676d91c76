"""Two spherical convolutions with zonal filters."""

from collections import OrderedDict
from typing import Annotated

from pydantic import Field
from torch import nn

from spherical.geometry.transforms import require_resolved
from spherical.layers.activation import GELU, BandAnalysis, OversampledActivation
from spherical.layers.pooling import CoefficientMean, SphereMean
from spherical.layers.sequence import QuickSequential
from spherical.layers.spectral import SpectralConvLayer, ZonalFilter
from spherical.models.domain import Degree, Domain, Width


def build(
    domain: Domain,
    *,
    dim: Width = 16,
    lmax: Degree = 6,
    oversampling: Annotated[float, Field(ge=1, le=16)] | None = None,
) -> nn.Sequential:
    """Activations run on the mesh, or on a grid for ``oversampling`` times ``lmax``."""
    grid, band = domain.grid, domain.band_limit
    require_resolved(domain.grid, lmax)
    if oversampling is None:
        return QuickSequential(
            OrderedDict(
                conv1=SpectralConvLayer(grid, domain.channels, dim, lmax, band),
                activation1=GELU(),
                conv2=SpectralConvLayer(grid, dim, dim, lmax, band),
                activation2=GELU(),
                mean=SphereMean(grid),
            )
        )
    return QuickSequential(
        OrderedDict(
            analysis=BandAnalysis(grid, lmax, band),
            conv1=ZonalFilter(domain.channels, dim, lmax),
            activation1=OversampledActivation(GELU(), lmax, oversampling, domain.quadrature),
            conv2=ZonalFilter(dim, dim, lmax),
            activation2=OversampledActivation(GELU(), lmax, oversampling, domain.quadrature),
            mean=CoefficientMean(),
        )
    )
