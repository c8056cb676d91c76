"""Which degrees the samples on a grid determine."""

from bisect import bisect_left
from collections.abc import Callable
from functools import lru_cache
from math import isqrt

import numpy as np

from spherical.geometry.frames import class_frames, folds, folds_fully, irrep_frames
from spherical.geometry.gram import gram_matrix
from spherical.geometry.grid import Grid, RingGrid
from spherical.geometry.harmonics import harmonic_count
from spherical.geometry.healpix import healpix
from spherical.geometry.spin_harmonics import profiles
from spherical.limits import MAX_DEGREE

# Past this, a fit amplifies whatever lies outside the band.
MAX_CONDITION = 10.0
# Without even rings, a fit's cost grows as the sixth power of its degree. So degrees are tried
# only up to the first of these, and none past the second is offered unasked.
TRIED_UP_TO, OFFERED_UP_TO = 47, 63
# Up to this many points, trying a degree is cheaper than measuring the gaps.
FEW_POINTS = 4096


def ceiling(grid: Grid) -> int:
    """The most that `known_degree` gives, however fine ``grid`` is."""
    return MAX_DEGREE if _has_even_rings(grid) else OFFERED_UP_TO


@lru_cache(maxsize=64)
def known_degree(grid: Grid) -> int:
    if _has_even_rings(grid):
        return _ring_degree(grid)
    safe, top = _safe_degree(grid), min(isqrt(len(grid.weighted)) - 1, TRIED_UP_TO)
    if safe >= top:
        return min(safe, OFFERED_UP_TO)
    if folds(grid, top):
        return _last(lambda lmax: is_stable(grid, lmax), safe, top)
    gram = gram_matrix(grid, top)
    return _last(lambda lmax: _conditioned(gram[: (lmax + 1) ** 2, : (lmax + 1) ** 2]), safe, top)


@lru_cache(maxsize=256)
def is_stable(grid: Grid, lmax: int) -> bool:
    if _has_even_rings(grid):
        return lmax <= known_degree(grid)
    if harmonic_count(lmax) > len(grid.weighted):
        return False
    if lmax <= _safe_degree(grid):
        return True
    if folds_fully(grid, lmax):
        frames = irrep_frames(grid, lmax)
    elif folds(grid, lmax):
        frames = class_frames(grid.weighted, lmax, 0)
    else:
        return _conditioned(gram_matrix(grid, lmax))
    values = np.concatenate([frame.singular_values for frame in frames])
    return bool(values.max() <= MAX_CONDITION * values.min())


def _has_even_rings(grid: Grid) -> bool:
    return isinstance(grid, RingGrid) and grid.highest_order is not None


def _ring_degree(grid: Grid) -> int:
    """Orders 0 and 1 vary the fastest from ring to ring, so they are the first to fail."""
    assert isinstance(grid, RingGrid) and grid.highest_order is not None
    top = min(grid.highest_order, len(grid.colatitudes) - 1, MAX_DEGREE)
    rows = profiles(grid.colatitudes, np.arange(2), top, 0)[0]
    zonal, first = (rows * grid.ring_weights) @ rows.mT

    def stable(lmax: int) -> bool:
        blocks = zonal[: lmax + 1, : lmax + 1], first[1 : lmax + 1, 1 : lmax + 1]
        values = np.concatenate([np.linalg.eigvalsh(block) for block in blocks])
        return bool(values.max() <= MAX_CONDITION**2 * values.min())

    return _last(stable, 0, top)


@lru_cache(maxsize=64)
def _safe_degree(grid: Grid) -> int:
    """Samples determine a wave if no place is a quarter of its length from one (Beurling)."""
    if len(grid) <= FEW_POINTS:
        return 0
    from scipy.spatial import KDTree

    furthest = KDTree(grid.weighted.points).query(healpix(50).points)[0].max()
    # A tenth short of π/2, and no gap counts as narrower than the probes can see.
    return int(1.4 / max(furthest, 0.01))


def _conditioned(gram: np.ndarray) -> bool:
    from scipy.linalg import lapack
    from scipy.sparse.linalg import eigsh

    if len(gram) == 1:
        return True
    start = np.random.default_rng(0).standard_normal(len(gram))
    largest = eigsh(gram, 1, v0=start, tol=1e-4, return_eigenvectors=False)[0]
    shifted = gram.copy()
    shifted[np.diag_indices(len(gram))] -= largest / MAX_CONDITION**2
    return lapack.dpotrf(shifted.T, overwrite_a=True, clean=False)[1] == 0


def _last(holds: Callable[[int], bool], low: int, high: int) -> int:
    """The last number that ``holds``, given that ``low`` does. It is usually ``high``."""
    if high <= low or holds(high):
        return max(low, high)
    return low + bisect_left(range(low + 1, high), True, key=lambda lmax: not holds(lmax))
