"""Frames: a synthesis map T from coefficients to samples, and its pseudo-inverse T⁺."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from spherical.geometry.grid import Grid, RingGrid
from spherical.geometry.harmonics import harmonic_count, harmonics
from spherical.geometry.icosahedral import adapted_harmonics
from spherical.geometry.orbits import first_points, irrep_rows, orbits
from spherical.geometry.spin_harmonics import spin_harmonics
from spherical.geometry.symmetry import octant, parity_classes, sample_octant
from spherical.limits import MAX_DEGREE, MAX_TABLE_BYTES, require_bytes, require_range

# Up to these many entries, a folded matrix beats a transform in two steps.
FOLDED_ON_RINGS, FOLDED_ELSEWHERE = 2**20, 2**28
# Finding the fold of more points than this takes longer than it saves.
FOLDED_POINTS = 2**16
# From this degree on, all 120 symmetries of the icosahedron beat the eight flips.
ICOSAHEDRAL_FROM = 18


@dataclass(frozen=True, eq=False)
class Frame:
    """``synthesis`` is ``(samples, coefficients)``; ``weights`` define the norm of samples."""

    synthesis: np.ndarray
    weights: np.ndarray

    @cached_property
    def _gram(self) -> tuple[np.ndarray, np.ndarray]:
        return np.linalg.eigh(self.synthesis.T @ (self.weights[:, None] * self.synthesis))

    @property
    def singular_values(self) -> np.ndarray:
        """Of the weighted synthesis map; all are 1 on a sufficient quadrature."""
        return np.sqrt(self._gram[0].clip(min=0))

    @cached_property
    def pseudo_inverse(self) -> np.ndarray:
        """The weighted least-squares fit of smallest norm, ``(coefficients, samples)``."""
        values, vectors = self._gram
        kept = values > 1e-12 * values.max(initial=1)
        inverse = (vectors[:, kept] / values[kept]) @ vectors[:, kept].T
        return inverse @ (self.synthesis.T * self.weights)


@lru_cache(maxsize=2)
def harmonic_frame(grid: Grid, lmax: int) -> Frame:
    """The harmonics up to ``lmax``, sampled on ``grid``."""
    require_range("lmax", lmax, 0, MAX_DEGREE)
    size = 8 * len(grid) * harmonic_count(lmax)
    require_bytes(f"degree {lmax} on the {grid}", size, MAX_TABLE_BYTES)
    return Frame(harmonics(grid.points, lmax), grid.weights)


@lru_cache(maxsize=2)
def tangent_frame(grid: Grid, lmax: int, spin: int = 1) -> Frame:
    """Gradient fields ∇Y, then curl fields u × ∇Y, as south components, then east components.

    Higher spins have the like. Degrees below the spin have neither field; their columns are zero,
    which keeps the scalar indexing.
    """
    require_range("lmax", lmax, 0, MAX_DEGREE)
    size = 32 * len(grid) * harmonic_count(lmax)
    require_bytes(f"tangent fields of degree {lmax} on the {grid}", size, MAX_TABLE_BYTES)
    fields = spin_harmonics(grid.points, lmax, spin, grid.longitudes)
    return Frame(_as_components(fields), np.tile(grid.weights, 2))


def matrix_entries(grid: Grid, lmax: int, spin: int) -> int:
    return len(grid) * harmonic_count(lmax) * (4 if spin else 1)


def folds(grid: Grid, lmax: int, spin: int = 0) -> bool:
    """Whether the points that have weight are symmetric, and few enough, for a folded matrix."""
    limit = FOLDED_ON_RINGS if isinstance(grid, RingGrid) else FOLDED_ELSEWHERE
    small = len(grid) <= FOLDED_POINTS and matrix_entries(grid, lmax, spin) <= limit
    return small and octant(grid.weighted) is not None


@lru_cache(maxsize=2)
def class_frames(grid: Grid, lmax: int, spin: int) -> list[Frame]:
    """The frame of each parity class, on one octant of a grid that `folds`."""
    fold, inside = sample_octant(grid, spin), sample_octant(grid, 0).images[0]
    if spin:
        fields = spin_harmonics(grid.points[inside], lmax, spin, grid.longitudes[inside])
        values = _as_components(fields)
    else:
        values = harmonics(grid.points[inside], lmax)
    weights = grid.weights[fold.images[0] % len(grid)] * abs(fold.signs).sum(axis=0)
    classes = parity_classes(lmax, spin)
    return [Frame(values[:, classes == parity], weights) for parity in range(8)]


def folds_fully(grid: Grid, lmax: int, spin: int = 0) -> bool:
    """Whether the grid has the icosahedron's symmetry, and a transform gains by all of it."""
    if spin or lmax < ICOSAHEDRAL_FROM or isinstance(grid, RingGrid):
        return False
    return harmonic_count(lmax) <= len(grid) <= FOLDED_POINTS and orbits(grid) is not None


@lru_cache(maxsize=2)
def irrep_frames(grid: Grid, lmax: int) -> list[Frame]:
    """The frame of each irrep, on one point from each orbit of a grid that `folds_fully`."""
    basis, frames = adapted_harmonics(lmax), []
    for rows, values in zip(irrep_rows(grid), basis.at(first_points(grid)), strict=True):
        frames.append(Frame(values[rows.orbit, :, rows.partner], rows.weights * rows.copies))
    return frames


def _as_components(fields: np.ndarray) -> np.ndarray:
    return np.block([[fields.real, -fields.imag], [fields.imag, fields.real]])
