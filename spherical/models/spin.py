"""A deep network of spin-weighted fields, for a signal that fills only part of the sphere."""

import math
from collections import OrderedDict
from itertools import pairwise
from typing import Annotated

from pydantic import Field
from torch import nn

from spherical.errors import SphericalError
from spherical.layers.activation import BandAnalysis
from spherical.layers.bearings import BearingActivation
from spherical.layers.magnifier import Magnifier
from spherical.layers.pooling import LogPower
from spherical.layers.sequence import QuickSequential
from spherical.layers.spectral import ZonalFilter
from spherical.layers.spin import Block
from spherical.models.domain import Degree, Domain, Width


def build(
    domain: Domain,
    *,
    widths: list[Width] = [8, 12, 14, 16, 16, 16, 16],  # noqa: B006
    bands: list[Degree] = [12, 12, 10, 8, 6, 5, 4, 3],  # noqa: B006
    spin: Annotated[int, Field(ge=0, le=4)] = 1,
    knots: Width = 4,
    features: Width = 48,
    zoom: Annotated[float, Field(ge=1, le=16)] | None = None,
    oversampling: Annotated[float, Field(ge=0.5, le=16)] = 1,
) -> nn.Sequential:
    """``bands`` has the first block's input, then each block's output.

    At ``oversampling`` 1, each activation's grid is the one on which a square would be exact.
    """
    if not 0 < len(widths) == len(bands) - 1:
        raise SphericalError("spin: widths needs one entry for each block, and bands one more")
    channels, body = domain.channels, OrderedDict[str, nn.Module]()
    if zoom is None:
        bands = [min(bands[0], domain.band_limit), *bands[1:]]
        body["analysis"] = BandAnalysis(domain.grid, bands[0], domain.band_limit)
    else:
        body["analysis"] = BandAnalysis(domain.grid, domain.band_limit)
        body["magnifier"] = Magnifier(domain.band_limit, bands[0], zoom)
        channels += 1
    for index, (lmax, out_lmax) in enumerate(pairwise(bands)):
        outputs = (2 * spin + 1) * widths[index]
        # With so few inputs, the first filter can afford a full spectrum.
        mix = ZonalFilter(channels, outputs, lmax, knots if index else knots + 2, index > 0)
        grid = domain.quadrature(max(2 * out_lmax, math.ceil(oversampling * (2 * lmax + out_lmax))))
        activation = BearingActivation(grid, widths[index], spin, lmax, out_lmax)
        body[f"block{index + 1}"], channels = Block(mix, activation), outputs
    body["readout"] = ZonalFilter(channels, features, bands[-1], knots=3, separable=True)
    body["power"] = LogPower()
    return QuickSequential(body)
