"""Fold a grid onto one octant by the eight sign flips of x, y and z.

Each real harmonic is even or odd in each coordinate. A sum over a point's eight images with the
right signs therefore sees one of eight classes of harmonics, and a transform splits into eight
blocks that together take an eighth of its arithmetic and memory.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from spherical.geometry.grid import Grid
from spherical.geometry.harmonics import degrees, orders

_BITS = (np.arange(8)[:, None] >> np.arange(3)) & 1
FLIPS = 1 - 2 * _BITS
# CHARACTERS[flip, class] is the sign that a flip gives the harmonics of a class.
CHARACTERS = (-1.0) ** (_BITS @ _BITS.T)


@dataclass(frozen=True)
class Octant:
    images: np.ndarray
    """``(8, octant samples)``: the index of each flip of each sample with x, y, z ≥ 0."""
    signs: np.ndarray
    """−1 where the flip reverses the sample's tangent axis; 0 where an earlier flip has that
    image, as on a mirror plane."""

    @property
    def image_of_sample(self) -> np.ndarray:
        """Where each sample first appears in the flattened ``images``."""
        distinct = np.flatnonzero(self.signs)
        return distinct[np.argsort(self.images.flat[distinct])]


@lru_cache(maxsize=32)
def octant(grid: Grid) -> Octant | None:
    """The fold of ``grid``, or None if the flips do not map it onto itself."""
    ranked = np.sort(grid.points, axis=0)
    if abs(ranked + ranked[::-1]).max() > 1e-12:
        return None
    index_of = {point: index for index, point in enumerate(_keys(grid.points))}
    inside = grid.points[(grid.points.round(9) >= 0).all(axis=1)]
    images = np.array([[index_of.get(key, -1) for key in _keys(inside * flip)] for flip in FLIPS])
    return checked_fold(grid, images, inside * FLIPS[:, None], grid.weights[images[0]])


def checked_fold(
    grid: Grid, images: np.ndarray, points: np.ndarray, weights: np.ndarray
) -> Octant | None:
    """The fold, if ``images`` cover the grid and have these ``points`` and ``weights``."""
    symmetric = (
        np.array_equal(np.unique(images), np.arange(len(grid)))
        and np.allclose(grid.points[images], points, rtol=0, atol=1e-14)
        and np.allclose(grid.weights[images], weights, rtol=1e-10, atol=0)
    )
    if not symmetric:
        return None
    signs = np.zeros(images.shape)
    signs.flat[np.unique(images, return_index=True)[1]] = 1
    return Octant(images, signs)


def sample_octant(grid: Grid, spin: int) -> Octant:
    """The fold of a field's samples; with a spin, south components, then east components."""
    fold = octant(grid)
    assert fold is not None
    if not spin:
        return fold
    axes = grid.tangent_axes[:, fold.images]
    south, east = np.einsum("afpx,fx,apx->afp", axes, FLIPS, axes[:, 0]).round()
    turns = np.stack([south**spin, south ** (spin - 1) * east])
    return Octant(
        np.hstack([fold.images, fold.images + len(grid)]), np.hstack([*turns * fold.signs])
    )


def parity_classes(lmax: int, spin: int = 0) -> np.ndarray:
    """Each coefficient's class: bits 0, 1 and 2 are set where it is odd in x, y and z."""
    degree, order = degrees(lmax), orders(lmax)
    odd_in_y = order < 0
    classes = (order + odd_in_y) % 2 + 2 * odd_in_y + 4 * ((degree + order) % 2)
    # Every reflection reverses curl.
    return np.concatenate([classes, classes ^ 7]) if spin else classes


def slots_by_class(classes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each of ``count`` classes' size, its members padded with zeros, and each member's place."""
    sizes = np.bincount(classes, minlength=count)
    filled = np.arange(sizes.max()) < sizes[:, None]
    members = np.zeros(filled.shape, np.int64)
    members[filled] = by_class = np.argsort(classes, kind="stable")
    return sizes, members, np.flatnonzero(filled)[np.argsort(by_class)]


def _keys(points: np.ndarray) -> list[tuple[float, ...]]:
    return [tuple(point) for point in points.round(9).tolist()]
