"""Where a direction falls in an image, and the pixels that give its value."""

import math

import torch
from torch import Tensor

from spherical.config import ProjectionSettings


def bilinear_taps(
    directions: Tensor, shape: tuple[int, int], settings: ProjectionSettings
) -> tuple[Tensor, Tensor]:
    """Flat pixel indices and weights, each ``(..., 4)``, for unit vectors ``(..., 3)``."""
    height, width = shape
    x, y, z = directions.unbind(-1)
    colatitude, longitude = torch.atan2(torch.hypot(x, y), z), torch.atan2(y, x)
    panorama = settings.map == "equirectangular"
    if panorama:
        row = (colatitude / math.pi * height - 0.5).clamp(0, height - 1)
        column = longitude / math.tau * width - 0.5
    else:
        radius = _radius(colatitude, settings) * max(shape) / 2
        row = (height - 1) / 2 - radius * longitude.sin()
        column = (width - 1) / 2 + radius * longitude.cos()
    rows, row_weights = _linear_taps(row, height, wrap=False)
    columns, column_weights = _linear_taps(column, width, wrap=panorama)
    indices = rows[..., :, None] * width + columns[..., None, :]
    weights = row_weights[..., :, None] * column_weights[..., None, :]
    return indices.flatten(-2), weights.flatten(-2)


def _radius(colatitude: Tensor, settings: ProjectionSettings) -> Tensor:
    """Distance from the image's centre, which lies on the north pole; 1 at its farther edge."""
    edge = math.radians(settings.edge_degrees)
    if settings.map == "equidistant":
        return colatitude / edge
    # The south pole maps to infinity; any radius past the corners reads as zero.
    return ((colatitude / 2).tan().abs() / math.tan(edge / 2)).clamp(max=1e3)


def _linear_taps(position: Tensor, size: int, wrap: bool) -> tuple[Tensor, Tensor]:
    below = position.floor()
    indices = torch.stack([below, below + 1], dim=-1).long()
    weights = torch.stack([1 - (position - below), position - below], dim=-1)
    if wrap:
        return indices % size, weights
    return indices.clamp(0, size - 1), weights * ((indices >= 0) & (indices < size))
