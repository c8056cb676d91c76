"""Transforms in two steps, one in colatitude and one in longitude, for grids of any size."""

import numpy as np
import torch
from torch import Tensor

from spherical.errors import SphericalError
from spherical.geometry.circles import Circles, has_equal_steps
from spherical.geometry.gram import gram_matrix
from spherical.geometry.grid import Grid, RingGrid
from spherical.geometry.harmonics import harmonic_count
from spherical.geometry.legendre import LegendreStep
from spherical.geometry.recomputed import Fixed, Place, shared
from spherical.geometry.rings import RingWaves, ring_layout
from spherical.geometry.scattered import ScatteredWaves
from spherical.geometry.short_rings import ShortRings, overlaps
from spherical.limits import MAX_TABLE_BYTES, require_bytes
from spherical.ops.cpu.rings import RingLoop
from spherical.ops.rings import RingTransform
from spherical.ops.torch_private import shortcut


class _TwoSteps(Fixed):
    """Between coefficients and samples, in either direction."""

    def __init__(self, place: Place, grid: Grid, lmax: int, spin: int, duals: bool) -> None:
        super().__init__(place)
        components = 2 if spin else 1
        self.coefficients, self.samples = components * harmonic_count(lmax), components * len(grid)
        self.waves: RingWaves | ScatteredWaves
        self.loop: RingLoop | None = None
        if not isinstance(grid, RingGrid):
            self.waves = ScatteredWaves(place, grid, lmax, components)
            self.legendre = LegendreStep.on_rings(place, self.waves.colatitudes, lmax, spin, False)
            return
        _require_ring_tables(place, grid, lmax, spin)
        layout, self.waves = ring_layout(grid), shared(RingWaves, place, grid, lmax, components)
        self.legendre = LegendreStep.on_rings(
            place,
            layout.colatitudes,
            lmax,
            spin,
            layout.mirrored,
            layout.weights if duals else None,
        )
        if place == (torch.float32, torch.device("cpu")) and lmax >= spin and has_equal_steps(grid):
            self.circles = circles = shared(Circles, place, grid, lmax)
            reals, integers = self.legendre.loop_tables()
            self.loop = RingLoop(
                (*reals, circles.roots, circles.phases, circles.factors),
                (*integers, circles.layout),
                len(grid),
                circles.longest,
                (len(layout.colatitudes), lmax + 1, 1 + layout.mirrored, components),
            )

    def synthesis(self, coefficients: Tensor) -> Tensor:
        rows = self.coefficients, self.samples
        return RingTransform(self._samples, *rows, True, self.loop)(coefficients)

    def weighted_sums(self, samples: Tensor) -> Tensor:
        return RingTransform(self._sums, self.samples, self.coefficients, False, self.loop)(samples)

    def _samples(self, coefficients: Tensor) -> Tensor:
        return self.waves(self.legendre(coefficients))

    def _sums(self, samples: Tensor) -> Tensor:
        return self.legendre.adjoint(self.waves.adjoint(samples))


class Synthesis(Fixed):
    """From coefficients to samples."""

    steps = shortcut("steps", "modules")

    def __init__(self, place: Place, grid: Grid, lmax: int, spin: int) -> None:
        super().__init__(place)
        self.steps = shared(_TwoSteps, place, grid, lmax, spin, False)

    def forward(self, coefficients: Tensor) -> Tensor:
        return self.steps.synthesis(coefficients)


class Analysis(Fixed):
    """The weighted least-squares fit up to ``fitted``, cut to its first ``kept`` coefficients."""

    steps = shortcut("steps", "modules")

    def __init__(self, place: Place, grid: Grid, fitted: int, spin: int, kept: int) -> None:
        super().__init__(place)
        self.kept, duals = kept, False
        self.finish: Fixed | None = None
        if isinstance(grid, RingGrid) and grid.highest_order is not None:
            _require_ring_tables(place, grid, fitted, spin)
            # First, so that its scratch space is free again for the large tables.
            if len(links := overlaps(grid, fitted, spin, place.dtype)):
                self.finish = ShortRings(place, grid, fitted, spin, links)
            duals = not _is_quadrature(grid, 2 * fitted)
        else:
            self.finish = _InverseGram(place, grid, fitted, spin, kept)
        self.steps = shared(_TwoSteps, place, grid, fitted, spin, duals)

    def forward(self, samples: Tensor) -> Tensor:
        result = self.steps.weighted_sums(samples)
        if self.finish is not None:
            result = self.finish(result[..., None].flatten(1))
            result = result.view(result.shape[0], *samples.shape[1:])
        # Even a slice that takes everything would cost its gradient a copy.
        return result if result.shape[0] == self.kept else result[: self.kept]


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


def _is_quadrature(grid: RingGrid, degree: int) -> bool:
    """Whether the rings integrate polynomials in z, so that the profiles are their own duals."""
    polynomials = np.polynomial.legendre.legvander(np.cos(grid.colatitudes), degree)
    integrals = grid.ring_weights @ polynomials
    return bool(abs(integrals[1:]).max(initial=0) < 1e-12)
