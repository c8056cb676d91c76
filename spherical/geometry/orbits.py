"""Fold a grid with the icosahedron's symmetry onto one point from each orbit of 120 images."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from spherical.geometry.grid import Grid
from spherical.geometry.icosahedral import COSETS, cosets, irreps
from spherical.geometry.symmetry import FLIPS, Octant, checked_fold, octant

# No two points of a symmetric grid are equally far along this direction.
_SKEW = np.array([1, np.e, np.pi])


@dataclass(frozen=True)
class IrrepRows:
    """The rows of an irrep's block. Each is one partner at the first point of one orbit."""

    orbit: np.ndarray
    partner: np.ndarray
    weights: np.ndarray
    copies: np.ndarray
    """How many samples a row stands for."""


@lru_cache(maxsize=8)
def orbits(grid: Grid) -> Octant | None:
    """The flips of each orbit's 15 cosets in turn, or None if ``grid`` lacks the symmetry."""
    if (fold := octant(grid)) is None:
        return None
    inside = fold.images[0]
    mates = _find(grid, abs(grid.points[inside] @ cosets().mT))
    # Where an orbit lies on mirrors, start from a point on a coordinate plane.
    rank = mates - len(grid) * _on_planes(grid.points[mates]).sum(axis=-1)
    first = np.unique(rank.min(axis=0) % len(grid))
    points = (grid.points[first] @ cosets().mT).transpose(1, 0, 2).reshape(-1, 3) * FLIPS[:, None]
    return checked_fold(grid, _find(grid, points), points, grid.weights[first].repeat(COSETS))


def orbit_fold(grid: Grid) -> Octant:
    """`orbits`, for a grid that is known to have them."""
    fold = orbits(grid)
    assert fold is not None
    return fold


def first_points(grid: Grid) -> np.ndarray:
    return grid.points[orbit_fold(grid).images[0, ::COSETS]]


def irrep_rows(grid: Grid) -> list[IrrepRows]:
    """A partner that is odd in a coordinate vanishes on that plane, and has no row there."""
    fold, found = orbit_fold(grid), []
    planes = _on_planes(first_points(grid)) @ [1, 2, 4]
    weights = grid.weights[fold.images[0, ::COSETS]]
    sizes = fold.signs.reshape(8, -1, COSETS).sum(axis=(0, 2))
    for irrep in irreps():
        orbit, partner = np.nonzero(planes[:, None] & irrep.classes == 0)
        found.append(IrrepRows(orbit, partner, weights[orbit], sizes[orbit] / len(irrep)))
    return found


def _on_planes(points: np.ndarray) -> np.ndarray:
    return abs(points) < 1e-14


def _find(grid: Grid, points: np.ndarray) -> np.ndarray:
    """The index of each of ``points``; any index for one that is not on the grid."""
    heights = grid.points @ _SKEW
    order = heights.argsort()
    return order[np.searchsorted((heights[order[1:]] + heights[order[:-1]]) / 2, points @ _SKEW)]
