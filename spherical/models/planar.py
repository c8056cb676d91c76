"""A baseline: an ordinary U-shaped CNN, which takes a latitude-longitude grid for a picture."""

from collections import OrderedDict
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from scipy.sparse import csr_array, kron
from torch import Tensor, nn
from torch.nn import functional

from spherical.errors import SphericalError
from spherical.geometry.grid import Grid, RingGrid
from spherical.layers.levels import u_shape
from spherical.layers.pooling import SphereMean
from spherical.layers.sparse import SparseMatrix
from spherical.layers.types import FIELD
from spherical.models.domain import Depth, Domain, Width

# Longitudes are told apart in so many steps of the circle.
TICKS = 2**24
# The colatitudes of the rows, and the longitudes of the columns.
Axes = tuple[np.ndarray, np.ndarray]


class WrappedConv(nn.Module):
    """A 3 × 3 convolution that wraps round in longitude, and sees zeros beyond the poles."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        # Outputs last, as in the other layers, since that is the axis that SOAP sets apart.
        shape = 3, 3, in_channels, out_channels
        self.weight = nn.Parameter(torch.randn(shape) / (9 * in_channels) ** 0.5)

    def forward(self, images: Tensor) -> Tensor:
        wrapped = torch.cat([images[..., -1:], images, images[..., :1]], dim=-1)
        weight = self.weight.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
        return functional.conv2d(wrapped, weight, padding=(1, 0))


class Halved(nn.Module):
    """Runs ``inner`` at half the resolution."""

    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, images: Tensor) -> Tensor:
        small = self.inner(functional.max_pool2d(images, 2, ceil_mode=True))
        return functional.interpolate(small, scale_factor=2)[
            ..., : images.shape[2], : images.shape[3]
        ]


class AsPicture(nn.Module):
    """Runs ``network`` on the pixels of ``home``, north first and west to east.

    Its filters are counted in pixels, so any other ``grid`` is interpolated to those and back.
    """

    input_type = output_type = FIELD

    def __init__(self, network: nn.Module, grid: Grid, home: Grid) -> None:
        super().__init__()
        axes, (rows, columns) = _axes(grid), _axes(home)
        pixels = np.sort(rows), columns[_eastwards(columns)]
        self.network, self.shape = network, [len(axis) for axis in pixels]
        self.to_pixels, self.to_grid = _bilinear(axes, pixels), _bilinear(pixels, axes)

    def forward(self, field: Tensor) -> Tensor:
        pixels = self.to_pixels(field).transpose(0, 1).contiguous().unflatten(1, self.shape)
        result = self.network(pixels.permute(0, 3, 1, 2))
        return self.to_grid(result.permute(2, 3, 0, 1).flatten(0, 1).contiguous())


def build(
    domain: Domain,
    *,
    widths: Annotated[list[Width], Field(min_length=1, max_length=12)] = [8, 16, 32, 48],  # noqa: B006
    depth: Depth = 2,
) -> nn.Sequential:
    """``widths`` has the channels of each level. Each has half the last one's rows and columns."""

    def layer(level: int, inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(WrappedConv(inputs, outputs), nn.BatchNorm2d(outputs), nn.ReLU())

    network = u_shape(domain.channels, widths, depth, layer, lambda _, inner: Halved(inner))
    levels = AsPicture(network, domain.grid, domain.home or domain.grid)
    return nn.Sequential(OrderedDict(levels=levels, mean=SphereMean(domain.grid)))


def _axes(grid: Grid) -> Axes:
    if not isinstance(grid, RingGrid) or grid.spec["kind"] == "healpix":
        raise SphericalError(
            f"planar needs the rows and columns of a latitude-longitude grid, which the {grid} "
            "does not have; set projection.grid to one, such as {kind: gauss, rings: 16}"
        )
    return grid.colatitudes, grid.longitudes[: len(grid) // len(grid.colatitudes)]


def _eastwards(longitudes: np.ndarray) -> np.ndarray:
    """The first column on each meridian, from longitude 0 on."""
    return np.unique(np.round(longitudes / (2 * np.pi) * TICKS) % TICKS, return_index=True)[1]


def _bilinear(source: Axes, target: Axes) -> nn.Module:
    if all(np.array_equal(*pair) for pair in zip(source, target, strict=True)):
        return nn.Identity()
    rows, columns = source[0].argsort(), _eastwards(source[1])
    down = _linear(source[0], rows, target[0], None)
    along = _linear(source[1], columns, target[1], 2 * np.pi)
    return SparseMatrix(kron(down, along))


def _linear(
    source: np.ndarray, used: np.ndarray, target: np.ndarray, period: float | None
) -> csr_array:
    weights = np.zeros((len(target), len(source)))
    for index in used:
        weights[:, index] = np.interp(target, source[used], used == index, period=period)
    return csr_array(weights)
