"""Transforms in two steps, one in colatitude and one in longitude, for grids of any size."""

import math

import numpy as np
import torch
from torch import Tensor

from spherical.errors import SphericalError
from spherical.geometry.gram import gram_matrix
from spherical.geometry.grid import Grid, RingGrid
from spherical.geometry.harmonics import harmonic_count
from spherical.geometry.legendre import LegendreStep
from spherical.geometry.recomputed import Fixed, Place, shared
from spherical.geometry.rings import RingWaves, ring_layout
from spherical.geometry.scattered import ScatteredWaves
from spherical.geometry.short_rings import ShortRings, overlaps
from spherical.limits import MAX_TABLE_BYTES, require_bytes


class Synthesis(Fixed):
    """From coefficients to samples."""

    def __init__(self, place: Place, grid: Grid, lmax: int, spin: int) -> None:
        super().__init__(place)
        self.count = (2 if spin else 1) * harmonic_count(lmax)
        self.waves: RingWaves | ScatteredWaves
        if isinstance(grid, RingGrid):
            _require_ring_tables(place, grid, lmax, spin)
            self.waves, self.legendre = _ring_steps(place, grid, lmax, spin, fit=False)
        else:
            self.waves = shared(ScatteredWaves, place, grid, lmax, 2 if spin else 1)
            self.legendre = LegendreStep.on_rings(place, self.waves.colatitudes, lmax, spin, False)

    def forward(self, coefficients: Tensor) -> Tensor:
        samples = self.waves(self.legendre(_columns(coefficients, self.count, "coefficients")))
        return samples.view(samples.shape[0], *coefficients.shape[1:])


class Analysis(Fixed):
    """The weighted least-squares fit up to ``fitted``, cut to its first ``kept`` coefficients."""

    def __init__(self, place: Place, grid: Grid, fitted: int, spin: int, kept: int) -> None:
        super().__init__(place)
        self.count, self.kept = (2 if spin else 1) * len(grid), kept
        self.waves: RingWaves | ScatteredWaves
        self.finish: Fixed | None = None
        if isinstance(grid, RingGrid) and grid.highest_order is not None:
            _require_ring_tables(place, grid, fitted, spin)
            # First, so that its scratch space is free again for the large tables.
            if len(links := overlaps(grid, fitted, spin, place.dtype)):
                self.finish = ShortRings(place, grid, fitted, spin, links)
            self.waves, self.legendre = _ring_steps(place, grid, fitted, spin, fit=True)
        else:
            self.finish = _InverseGram(place, grid, fitted, spin, kept)
            synthesis = shared(Synthesis, place, grid, fitted, spin)
            self.waves, self.legendre = synthesis.waves, synthesis.legendre

    def forward(self, samples: Tensor) -> Tensor:
        result = self.legendre.adjoint(self.waves.adjoint(_columns(samples, self.count, "samples")))
        if self.finish is not None:
            result = self.finish(result)
        return result[: self.kept].view(self.kept, *samples.shape[1:])


class _InverseGram(Fixed):
    matrix: Tensor

    def __init__(self, place: Place, grid: Grid, lmax: int, spin: int, kept: int) -> None:
        super().__init__(place)
        gram = gram_matrix(grid, lmax, spin)
        # Degrees below the spin have no field.
        np.fill_diagonal(gram[: spin**2, : spin**2], 1)
        factor, failed = torch.linalg.cholesky_ex(torch.from_numpy(gram))
        del gram
        if failed:
            raise SphericalError(f"the {grid} cannot resolve spin {spin} up to degree {lmax}")
        inverse = torch.cholesky_inverse(factor).numpy()
        del factor
        if spin:
            inverse = np.block([[inverse.real, -inverse.imag], [inverse.imag, inverse.real]])
        self.keep("matrix", inverse[:kept])

    def forward(self, sums: Tensor) -> Tensor:
        return self.matrix.mm(sums)


def _require_ring_tables(place: Place, grid: RingGrid, lmax: int, spin: int) -> None:
    layout = ring_layout(grid)
    entries = (1.1 if spin else 0.55) * len(layout.colatitudes) * harmonic_count(lmax)
    entries += 2 * (lmax + 1) * sum(longitudes.size for longitudes, _ in layout.groups)
    require_bytes(f"degree {lmax} on the {grid}", entries * place.dtype.itemsize, MAX_TABLE_BYTES)


def _ring_steps(
    place: Place, grid: RingGrid, lmax: int, spin: int, fit: bool
) -> tuple[RingWaves, LegendreStep]:
    layout, waves = ring_layout(grid), shared(RingWaves, place, grid, lmax, 2 if spin else 1)
    return waves, LegendreStep.on_rings(
        place, layout.colatitudes, lmax, spin, layout.mirrored, layout.weights if fit else None
    )


def _columns(values: Tensor, count: int, what: str) -> Tensor:
    if values.shape[0] != count:
        raise SphericalError(
            f"expected {count} {what} along the first axis, not shape {tuple(values.shape)}"
        )
    return values.reshape(count, math.prod(values.shape[1:]))
