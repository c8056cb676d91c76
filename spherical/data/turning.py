"""Rotating values that are kept on a grid, and not as coefficients."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn

from spherical.data.bands import ToCoefficients, ToValues
from spherical.geometry.grid import Grid
from spherical.geometry.recomputed import Place
from spherical.geometry.rotations import rotate_coefficients

# What standardised values hold beyond their band is rounding, up to this size.
ROUNDING = 1e-5


def turned_to_nearest(
    values: Tensor, grid: Grid, rotations: np.ndarray, vectors: list[list[int]]
) -> Tensor:
    """Each point of ``(n, points, channels)`` takes the value nearest to where it came from."""
    nearest = grid.nearest(grid.points @ rotations)
    turned = values[torch.arange(len(values))[:, None], nearest]
    if vectors:
        south, east = grid.tangent_axes
        axes = np.stack([east, -south], axis=1)
        changes = values.new_tensor(axes @ rotations[:, None] @ axes[nearest].mT)
        for pair in vectors:
            turned[..., pair] = (changes @ turned[..., pair, None])[..., 0]
    return turned


def turned_smoothly(
    values: Tensor, grid: Grid, rotations: np.ndarray, band: int, vectors: list[list[int]]
) -> Tensor:
    """Exact up to ``band``. Finer detail and gaps are not dropped, but go to the nearest point."""
    place = Place(values.dtype, values.device)
    fit, back = _transforms(grid, band, tuple(map(tuple, vectors)), place)
    coefficients = fit(values.nan_to_num().transpose(0, 1).contiguous())
    rest = values - back(coefficients).transpose(0, 1)
    turned = back(rotate_coefficients(coefficients, rotations)).transpose(0, 1)
    if rest.abs().max() < ROUNDING:
        return turned
    return turned + turned_to_nearest(rest, grid, rotations, vectors)


@lru_cache(maxsize=2)
def _transforms(
    grid: Grid, band: int, vectors: tuple[tuple[int, ...], ...], place: Place
) -> tuple[nn.Module, nn.Module]:
    pairs = [list(pair) for pair in vectors]
    fit, back = ToCoefficients(grid, band, pairs), ToValues(grid, band, pairs)
    return fit.to(place.device, place.dtype), back.to(place.device, place.dtype)
