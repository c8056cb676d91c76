"""The harmonic transform and its inverse, as torch modules.

Fields are ``(points, ...)`` and coefficients ``(harmonics, ...)``. With the batch and channels
behind, a transform of the whole batch is one matrix product.
"""

from functools import lru_cache
from math import isqrt

import numpy as np
from torch import Tensor, nn

from spherical.errors import SphericalError
from spherical.geometry.folded import FoldedMatrix
from spherical.geometry.frames import Frame, harmonic_frame, tangent_frame
from spherical.geometry.grid import Grid, RingGrid
from spherical.geometry.harmonics import harmonic_count, harmonics
from spherical.geometry.symmetry import octant, parity_classes, tangent_octant
from spherical.geometry.tables import TableModule
from spherical.limits import MAX_DEGREE, MAX_TABLE_BYTES, require_bytes, require_range

# Past this, a fit amplifies whatever lies outside the band.
MAX_CONDITION = 10.0


class DenseMatrix(TableModule):
    """Multiplies the first axis by a constant matrix."""

    matrix: Tensor

    def __init__(self, matrix: np.ndarray) -> None:
        super().__init__()
        self.register_table("matrix", matrix)

    def forward(self, values: Tensor) -> Tensor:
        matrix = self.matrix
        return matrix.mm(values.flatten(1)).view(matrix.shape[0], *values.shape[1:])


class _WeightedPoints(TableModule):
    """Leaves out points with no weight, which may be all that keeps a grid from folding."""

    kept: Tensor

    def __init__(self, grid: Grid) -> None:
        super().__init__()
        self.points = len(grid)
        self.register_table("kept", np.flatnonzero(grid.weights > 0))

    def forward(self, values: Tensor) -> Tensor:
        if values.shape[0] != self.points:
            raise SphericalError(
                f"expected {self.points} samples along the first axis, not {values.shape[0]}"
            )
        return values.index_select(0, self.kept)


def synthesis(grid: Grid, lmax: int) -> DenseMatrix | FoldedMatrix:
    """A module that takes coefficients up to ``lmax`` to values on ``grid``."""
    require_range("lmax", lmax, 0, MAX_DEGREE)
    if (fold := octant(grid)) is None:
        return DenseMatrix(harmonic_frame(grid, lmax).synthesis)
    blocks = [frame.synthesis for frame in _class_frames(grid, lmax)]
    return FoldedMatrix(blocks, fold, parity_classes(lmax), transpose=False)


def analysis(grid: Grid, lmax: int, band_limit: int = 0) -> nn.Module:
    """A module that takes values on ``grid`` to coefficients up to ``lmax``, by least squares.

    If the input has a higher ``band_limit``, the fit goes that far and is then truncated, so
    that the higher degrees do not leak into the lower ones.

    >>> import torch
    >>> from spherical.geometry.icosphere import icosphere
    >>> coefficients = torch.randn(49, 5)
    >>> values = synthesis(icosphere(2), 6)(coefficients)
    >>> torch.allclose(analysis(icosphere(2), 6)(values), coefficients, atol=1e-5)
    True
    """
    require_range("lmax", lmax, 0, MAX_DEGREE)
    fitted = max(lmax, band_limit)
    require_resolved(grid, fitted)
    if grid.weighted is not grid:
        return nn.Sequential(_WeightedPoints(grid), analysis(grid.weighted, lmax, band_limit))
    if (fold := octant(grid)) is None:
        return DenseMatrix(harmonic_frame(grid, fitted).pseudo_inverse[: harmonic_count(lmax)])
    classes = parity_classes(lmax)
    blocks = [
        (frame.pseudo_inverse[:count] / fold.signs.sum(axis=0)).T
        for frame, count in zip(
            _class_frames(grid, fitted), np.bincount(classes, minlength=8), strict=True
        )
    ]
    return FoldedMatrix(blocks, fold, classes, transpose=True)


def tangent_synthesis(grid: Grid, lmax: int, spin: int = 1) -> DenseMatrix | FoldedMatrix:
    """From gradient, then curl coefficients to south, then east components."""
    return _tangent_matrix(
        grid, lmax, spin, tangent_frame(grid, lmax, spin).synthesis, transpose=False
    )


def tangent_analysis(grid: Grid, lmax: int, spin: int = 1) -> DenseMatrix | FoldedMatrix:
    """The least-squares inverse of `tangent_synthesis`."""
    return _tangent_matrix(
        grid, lmax, spin, tangent_frame(grid, lmax, spin).pseudo_inverse.T, transpose=True
    )


def resolves(grid: Grid, lmax: int) -> bool:
    """Whether samples on ``grid`` determine a signal of band ``lmax``, and stably."""
    require_range("lmax", lmax, 0, MAX_DEGREE)
    grid = grid.weighted
    if harmonic_count(lmax) > len(grid):
        return False
    frames = _class_frames(grid, lmax) if octant(grid) else [harmonic_frame(grid, lmax)]
    values = np.concatenate([frame.singular_values for frame in frames])
    return bool(values.max() <= MAX_CONDITION * values.min())


def highest_degree(grid: Grid) -> int:
    """The highest ``lmax`` that ``grid`` resolves."""
    if isinstance(grid, RingGrid) and grid.highest_order is not None:
        return min(grid.highest_order, len(grid.colatitudes) - 1, MAX_DEGREE)
    return next(lmax for lmax in range(min(isqrt(len(grid)), 40), -1, -1) if resolves(grid, lmax))


def require_resolved(grid: Grid, lmax: int, name: str = "lmax") -> None:
    if not resolves(grid, lmax):
        raise SphericalError(
            f"the {grid} cannot resolve {name} {lmax}: lower {name} or use a finer grid (rank)"
        )


def _tangent_matrix(
    grid: Grid, lmax: int, spin: int, matrix: np.ndarray, transpose: bool
) -> DenseMatrix | FoldedMatrix:
    if (fold := tangent_octant(grid, spin)) is None:
        return DenseMatrix(matrix.T if transpose else matrix)
    # Every reflection reverses curl.
    classes = np.concatenate([parity_classes(lmax), parity_classes(lmax) ^ 7])
    blocks = [matrix[fold.images[0]][:, classes == parity] for parity in range(8)]
    return FoldedMatrix(blocks, fold, classes, transpose)


@lru_cache(maxsize=8)
def _class_frames(grid: Grid, lmax: int) -> list[Frame]:
    fold = octant(grid)
    assert fold is not None
    require_bytes(f"lmax {lmax} on the {grid}", len(grid) * harmonic_count(lmax), MAX_TABLE_BYTES)
    inside = fold.images[0]
    values, classes = harmonics(grid.points[inside], lmax), parity_classes(lmax)
    weights = grid.weights[inside] * fold.signs.sum(axis=0)
    return [Frame(values[:, classes == parity], weights) for parity in range(8)]
