"""Where a direction falls in an image, and the pixels that give its value."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from spherical.data.projection_settings import ProjectionSettings

S2CNN_EDGE_DEGREES = 73.8


def pixel_positions(
    directions: Tensor, shape: tuple[int, int], settings: ProjectionSettings
) -> tuple[Tensor, Tensor]:
    """The row and the column of unit vectors ``(3, ...)``; pixels' centres are whole numbers."""
    height, width = shape
    x, y, z = directions
    if settings.southern:
        # Cohen et al. project from just above the north pole, onto a square of side 3.
        scale = 2.001 / 3 / (1.001 - z)
        return (scale * x + 0.5) * height, (scale * y + 0.5) * width
    colatitude, longitude = torch.atan2(torch.hypot(x, y), z), torch.atan2(y, x)
    if settings.map == "equirectangular":
        row = (colatitude / math.pi * height - 0.5).clamp(0, height - 1)
        return row, (longitude / math.tau * width - 0.5) % width
    radius = _radius(colatitude, settings) * max(shape) / 2
    return (height - 1) / 2 - radius * longitude.sin(), (width - 1) / 2 + radius * longitude.cos()


def bilinear_samples(images: Tensor, directions: Tensor, settings: ProjectionSettings) -> Tensor:
    """``(n, points, channels)``, for images ``(n, h, w, channels)`` and ``(3, n or 1, points)``."""
    row, column = pixel_positions(directions, (images.shape[1], images.shape[2]), settings)
    if settings.map == "equirectangular":
        images = torch.cat([images, images[:, :, :1]], dim=2)
    if settings.map == "s2cnn_2018":
        images, row = _skipping_a_pixel(images, 1, row)
        images, column = _skipping_a_pixel(images, 2, column)
    count, height, width, _ = images.shape
    places = torch.stack([(column + 0.5) * (2 / width) - 1, (row + 0.5) * (2 / height) - 1], -1)
    places = places[:, None].expand(count, -1, -1, -1)
    return functional.grid_sample(images.permute(0, 3, 1, 2), places, align_corners=False)[
        :, :, 0
    ].mT


def bilinear_taps(
    directions: Tensor, shape: tuple[int, int], settings: ProjectionSettings
) -> tuple[Tensor, Tensor]:
    """Flat pixel indices and weights, each ``(points, 4)``, for unit vectors ``(points, 3)``."""
    height, width = shape
    row, column = pixel_positions(directions.T, shape, settings)
    rows, row_weights = _linear_taps(row, height, wrap=False)
    columns, column_weights = _linear_taps(column, width, wrap=settings.map == "equirectangular")
    indices = rows[..., :, None] * width + columns[..., None, :]
    weights = row_weights[..., :, None] * column_weights[..., None, :]
    return indices.flatten(-2), weights.flatten(-2)


def _radius(colatitude: Tensor, settings: ProjectionSettings) -> Tensor:
    """Distance from the image's centre, which lies on the north pole; 1 at its farther edge."""
    edge = math.radians(settings.edge_degrees)
    if settings.map != "stereographic":
        return colatitude / edge
    # The south pole maps to infinity; any radius past the corners reads as zero.
    return ((colatitude / 2).tan().abs() / math.tan(edge / 2)).clamp(max=1e3)


def _skipping_a_pixel(images: Tensor, axis: int, position: Tensor) -> tuple[Tensor, Tensor]:
    """The sampler that s2cnn had until 2024 blends pixels i − 1 and i + 1, and never reads i.

    With the even pixels moved before the odd ones, that is ordinary linear interpolation.
    """
    size, margin = images.shape[axis], 4
    padded = functional.pad(images.movedim(axis, -1), (margin, margin))
    evens, odds = padded[..., ::2], padded[..., 1::2]
    position = position.clamp(-2, size + 1)
    whole = position.trunc()
    half = (whole + (margin - 1)) / 2
    before = half.floor().add_(half.frac(), alpha=2 * evens.shape[-1])
    return torch.cat([evens, odds], dim=-1).movedim(-1, axis), before + (position - whole + 1) / 2


def _linear_taps(position: Tensor, size: int, wrap: bool) -> tuple[Tensor, Tensor]:
    below = position.floor()
    indices = torch.stack([below, below + 1], dim=-1).long()
    weights = torch.stack([1 - (position - below), position - below], dim=-1)
    if wrap:
        return indices % size, weights
    return indices.clamp(0, size - 1), weights * ((indices >= 0) & (indices < size))
