"""The harmonic transform and its inverse, as torch modules.

Fields are ``(points, ...)`` and coefficients ``(harmonics, ...)``. With the batch and channels
behind, a small transform of the whole batch is one matrix product, folded by the grid's symmetry
where it has one. An icosphere has enough symmetry for that at any degree. On other grids, a large
transform takes two steps, one in colatitude and one in longitude.
"""

import numpy as np
from torch import Tensor, nn

from spherical.errors import SphericalError
from spherical.geometry.condensed import Condense, Spread, condenses
from spherical.geometry.folded import FoldedMatrix, IcosahedralMatrix
from spherical.geometry.frames import (
    Frame,
    class_frames,
    folds,
    folds_fully,
    harmonic_frame,
    irrep_frames,
    matrix_entries,
    tangent_frame,
)
from spherical.geometry.grid import Grid, RingGrid
from spherical.geometry.harmonics import harmonic_count
from spherical.geometry.orbits import irrep_rows
from spherical.geometry.quadrature import gauss
from spherical.geometry.recomputed import Recomputed
from spherical.geometry.resolution import is_stable, known_degree
from spherical.geometry.separable import Analysis, Synthesis
from spherical.geometry.symmetry import parity_classes, sample_octant
from spherical.geometry.tables import TableModule
from spherical.limits import MAX_DEGREE, require_range

# Up to these many entries, a dense matrix beats a transform in two steps.
DENSE_ON_RINGS, DENSE_ELSEWHERE = 2**17, 2**23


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


def synthesis(grid: Grid, lmax: int) -> nn.Module:
    """A module that takes coefficients up to ``lmax`` to values on ``grid``."""
    return _synthesis(grid, lmax, 0)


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
    return _analysis(grid, max(lmax, band_limit), 0, harmonic_count(lmax))


def tangent_synthesis(grid: Grid, lmax: int, spin: int = 1) -> nn.Module:
    """From gradient, then curl coefficients to south, then east components."""
    require_range("spin", spin, 1, MAX_DEGREE)
    return _synthesis(grid, lmax, spin)


def tangent_analysis(grid: Grid, lmax: int, spin: int = 1) -> nn.Module:
    """The least-squares inverse of `tangent_synthesis`."""
    require_range("spin", spin, 1, MAX_DEGREE)
    return _analysis(grid, lmax, spin, 2 * harmonic_count(lmax))


def resolves(grid: Grid, lmax: int) -> bool:
    """Whether samples on ``grid`` determine a signal of band ``lmax``, and stably."""
    require_range("lmax", lmax, 0, MAX_DEGREE)
    return is_stable(grid, lmax)


def highest_degree(grid: Grid) -> int:
    """The highest ``lmax`` that ``grid`` resolves, as far as that is cheap to tell.

    It is exact on rings with equal steps. On other grids it is exact below 47 and never exceeds
    63, though `resolves` may accept more.

    >>> from spherical.geometry.healpix import healpix
    >>> highest_degree(healpix(32))
    64
    """
    return known_degree(grid)


def require_resolved(grid: Grid, lmax: int, name: str = "lmax") -> None:
    if not resolves(grid, lmax):
        raise SphericalError(
            f"the {grid} cannot resolve {name} {lmax}: "
            f"lower {name} to {highest_degree(grid)} or use a finer grid (rank)"
        )


def _synthesis(grid: Grid, lmax: int, spin: int) -> nn.Module:
    require_range("lmax", lmax, 0, MAX_DEGREE)
    if folds_fully(grid, lmax, spin):
        blocks = [frame.synthesis for frame in irrep_frames(grid, lmax)]
        return IcosahedralMatrix(blocks, grid, lmax, harmonic_count(lmax), transpose=False)
    if condenses(grid):
        spread = Recomputed(Spread, grid, lmax, spin)
        return nn.Sequential(_synthesis(gauss(lmax + 1), lmax, spin), spread)
    if folds(grid, lmax, spin) and grid.weighted is grid:
        blocks = [frame.synthesis for frame in class_frames(grid, lmax, spin)]
        fold, classes = sample_octant(grid, spin), parity_classes(lmax, spin)
        return FoldedMatrix(blocks, fold, classes, transpose=False)
    if (frame := _small_frame(grid, lmax, spin)) is not None:
        return DenseMatrix(frame.synthesis)
    return Recomputed(Synthesis, grid, lmax, spin)


def _analysis(grid: Grid, fitted: int, spin: int, kept: int) -> nn.Module:
    require_resolved(grid, fitted)
    if folds_fully(grid, fitted, spin):
        return _icosahedral_fit(grid, fitted, kept)
    if condenses(grid):
        condense = Recomputed(Condense, grid, fitted, spin)
        return nn.Sequential(condense, _analysis(gauss(fitted + 1), fitted, spin, kept))
    if folds(grid, fitted, spin):
        if grid.weighted is grid:
            return _folded_fit(grid, fitted, spin, kept)
        if not spin:
            return nn.Sequential(_WeightedPoints(grid), _folded_fit(grid.weighted, fitted, 0, kept))
    if (frame := _small_frame(grid, fitted, spin)) is not None:
        return DenseMatrix(frame.pseudo_inverse[:kept])
    return Recomputed(Analysis, grid, fitted, spin, kept)


def _folded_fit(grid: Grid, fitted: int, spin: int, kept: int) -> FoldedMatrix:
    fold, classes = sample_octant(grid, spin), parity_classes(fitted, spin)[:kept]
    counts, copies = np.bincount(classes, minlength=8), abs(fold.signs).sum(axis=0)
    blocks = [
        (frame.pseudo_inverse[:count] / copies).T
        for frame, count in zip(class_frames(grid, fitted, spin), counts, strict=True)
    ]
    return FoldedMatrix(blocks, fold, classes, transpose=True)


def _icosahedral_fit(grid: Grid, fitted: int, kept: int) -> IcosahedralMatrix:
    pairs = zip(irrep_frames(grid, fitted), irrep_rows(grid), strict=True)
    blocks = [(frame.pseudo_inverse / rows.copies).T for frame, rows in pairs]
    return IcosahedralMatrix(blocks, grid, fitted, kept, transpose=True)


def _small_frame(grid: Grid, lmax: int, spin: int) -> Frame | None:
    limit = DENSE_ON_RINGS if isinstance(grid, RingGrid) else DENSE_ELSEWHERE
    if matrix_entries(grid, lmax, spin) > limit:
        return None
    return tangent_frame(grid, lmax, spin) if spin else harmonic_frame(grid, lmax)
