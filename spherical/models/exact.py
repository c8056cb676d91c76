"""A network of scalar and tangent fields that is invariant to rounding error."""

from collections import OrderedDict
from itertools import pairwise

from torch import nn

from spherical.errors import SphericalError
from spherical.layers.activation import BandAnalysis
from spherical.layers.pooling import LogPower
from spherical.layers.sequence import QuickSequential
from spherical.layers.spectral import ZonalFilter
from spherical.layers.spin import SpinBlock
from spherical.models.domain import Degree, Domain, Width


def build(
    domain: Domain,
    *,
    widths: list[Width] = [4, 6, 6, 6, 6],  # noqa: B006
    bands: list[Degree] = [7, 5, 4, 3, 2],  # noqa: B006
    knots: list[Width] = [5, 3, 2, 2, 2],  # noqa: B006
    features: Width = 20,
) -> nn.Sequential:
    """Each block has a width in pairs of fields, an output band, and its filter's knots."""
    if not 0 < len(widths) == len(bands) == len(knots):
        raise SphericalError("exact: widths, bands and knots need one entry each for every block")
    if bands != sorted(bands, reverse=True):
        raise SphericalError(f"exact: bands must not rise, but are {bands}")
    limits = [domain.band_limit, *(min(band, domain.band_limit) for band in bands)]
    body = OrderedDict[str, nn.Module](analysis=BandAnalysis(domain.grid, limits[0]))
    channels = domain.channels
    for index, (lmax, out_lmax) in enumerate(pairwise(limits)):
        body[f"block{index + 1}"] = SpinBlock(
            channels, widths[index], lmax, out_lmax, knots[index], domain.quadrature
        )
        channels = 3 * widths[index]
    body["readout"] = ZonalFilter(channels, features, limits[-1], knots=3, separable=True)
    body["power"] = LogPower()
    return QuickSequential(body)
