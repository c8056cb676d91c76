"""Frames: a synthesis map T from coefficients to samples, and its pseudo-inverse T⁺."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from spherical.geometry.grid import Grid
from spherical.geometry.harmonics import harmonic_count, harmonics
from spherical.geometry.spin_harmonics import spin_harmonics
from spherical.limits import MAX_DEGREE, MAX_TABLE_BYTES, require_bytes, require_range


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
        kept = values > 1e-12 * values.max(initial=0)
        inverse = (vectors[:, kept] / values[kept]) @ vectors[:, kept].T
        return inverse @ (self.synthesis.T * self.weights)


@lru_cache(maxsize=16)
def harmonic_frame(grid: Grid, lmax: int) -> Frame:
    """The harmonics up to ``lmax``, sampled on ``grid``."""
    require_range("lmax", lmax, 0, MAX_DEGREE)
    size = 8 * len(grid) * harmonic_count(lmax)
    require_bytes(f"degree {lmax} on the {grid}", size, MAX_TABLE_BYTES)
    return Frame(harmonics(grid.points, lmax), grid.weights)


@lru_cache(maxsize=16)
def tangent_frame(grid: Grid, lmax: int, spin: int = 1) -> Frame:
    """Gradient fields ∇Y, then curl fields u × ∇Y, as south components, then east components.

    Higher spins have the like. Degrees below the spin have neither field; their columns are zero,
    which keeps the scalar indexing.
    """
    require_range("lmax", lmax, 0, MAX_DEGREE)
    size = 32 * len(grid) * harmonic_count(lmax)
    require_bytes(f"tangent fields of degree {lmax} on the {grid}", size, MAX_TABLE_BYTES)
    fields = spin_harmonics(grid.points, lmax, spin, grid.longitudes)
    south, east = fields.real, fields.imag
    return Frame(np.block([[south, -east], [east, south]]), np.tile(grid.weights, 2))
