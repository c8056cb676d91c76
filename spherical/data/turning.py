"""Rotating values that are kept on a grid, and not as coefficients."""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from spherical.data.bands import ToCoefficients, ToValues
from spherical.geometry.grid import Grid
from spherical.geometry.rotations import rotate_coefficients

if TYPE_CHECKING:
    from scipy.spatial import KDTree

# What standardised values hold beyond their band is rounding, up to this size.
ROUNDING = 1e-5


def turned_to_nearest(
    values: Tensor, grid: Grid, rotations: np.ndarray, vectors: list[list[int]]
) -> Tensor:
    """Each point of ``(n, points, channels)`` takes the value nearest to where it came from."""
    nearest = _tree(grid).query(grid.points @ rotations)[1]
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
    fit, back = _transforms(grid, band, tuple(map(tuple, vectors)), values.dtype)
    coefficients = fit(values.nan_to_num().transpose(0, 1).contiguous())
    rest = values - back(coefficients).transpose(0, 1)
    turned = back(rotate_coefficients(coefficients, rotations)).transpose(0, 1)
    if rest.abs().max() < ROUNDING:
        return turned
    return turned + turned_to_nearest(rest, grid, rotations, vectors)


@lru_cache(maxsize=2)
def _tree(grid: Grid) -> "KDTree":
    from scipy.spatial import KDTree

    return KDTree(grid.points)


@lru_cache(maxsize=2)
def _transforms(
    grid: Grid, band: int, vectors: tuple[tuple[int, ...], ...], dtype: torch.dtype
) -> tuple[nn.Module, nn.Module]:
    pairs = [list(pair) for pair in vectors]
    return ToCoefficients(grid, band, pairs).to(dtype), ToValues(grid, band, pairs).to(dtype)
