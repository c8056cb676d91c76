"""A neural operator from fields to fields. It is a polynomial, so it can be free of aliasing."""

from collections import OrderedDict
from itertools import pairwise
from typing import Literal

from torch import nn

from spherical.errors import SphericalError
from spherical.geometry.quadrature import gauss_legendre, quadrature
from spherical.layers.activation import BandAnalysis
from spherical.layers.products import (
    AxisField,
    FieldProducts,
    ProductBlock,
    alternating,
    smooth_filter,
)
from spherical.models.domain import Degree, Depth, Domain, Width


def build(
    domain: Domain,
    *,
    dim: Width = 12,
    blocks: Depth = 4,
    width: Width = 4,
    knots: Width = 6,
    inner_band: Degree | None = None,
    features: Width | None = None,
    axis: bool = False,
    odd_channels: list[int] | None = None,
    activation: Literal["product", "aliased_product", "relu"] = "product",
) -> nn.Sequential:
    """``dim`` channels of coefficients pass through ``blocks``, each with ``width`` products.

    Between the blocks they have the data's band, or else ``inner_band``. The head gets
    ``features`` fields, by default ``dim``. With ``axis``, the model knows where north is, and
    commutes only with turns about the pole. The other two activations alias, as controls.

    With ``odd_channels``, the body commutes with reflections too, under which those inputs and
    every second feature change sign. With ``axis``, that is the reflection in the equator.
    """
    band, mirror, channels = domain.band_limit, odd_channels is not None, range(domain.channels)
    if not set(odd_channels or []) <= set(channels):
        raise SphericalError(
            f"operator: odd_channels must lie from 0 to {channels[-1]}, not {odd_channels}"
        )
    inputs = [channel in (odd_channels or []) for channel in channels] + [True] * axis
    hidden, outputs = alternating(dim), alternating(features or dim)
    inner = band if inner_band is None else inner_band
    # Gauss grids have more points than the usual ones, but transforms on rings cost far less.
    grid_for = gauss_legendre if domain.quadrature is quadrature else domain.quadrature
    body = OrderedDict[str, nn.Module](analysis=BandAnalysis(domain.grid, band))
    if axis:
        body["axis"] = AxisField(band)
    body["lift"] = smooth_filter(inputs, hidden, band, None, mirror=mirror)
    for index, bands in enumerate(pairwise([band, *[inner] * (blocks - 1), band])):
        products = FieldProducts(
            width,
            *bands,
            grid_for,
            rectify=activation == "relu",
            oversample=activation != "aliased_product",
        )
        body[f"block{index + 1}"] = ProductBlock(dim, knots, products, mirror)
    body["readout"] = smooth_filter(hidden, outputs, band, None, 0.3, mirror=mirror)
    return nn.Sequential(body)
