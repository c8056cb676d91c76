"""ducc0's and SHTns's analysis and then synthesis of many maps, on one grid of rings.

Every function gives a `RoundTrip` for each setting that the library might be fastest with.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import Any

import ducc0
import numpy as np
import torch

from benchmarks.peers import EQUIANGULAR, GAUSS
from spherical.geometry.grid import RingGrid

HEALPIX = "HEALPix"
# SHTns drops polar values below this. It is then about as exact as float32.
POLAR_THRESHOLD = 1e-7
MOST_ITERATIONS = 20


@dataclass(frozen=True)
class Problem:
    kind: str
    """`GAUSS`, `EQUIANGULAR`, which has both poles, or `HEALPIX`."""
    grid: RingGrid
    lmax: int
    spin: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.grid.colatitudes), len(self.grid) // len(self.grid.colatitudes)

    @property
    def is_quadrature(self) -> bool:
        """SHTns and torch-harmonics analyse on no other grid."""
        return self.kind == GAUSS or (self.kind == EQUIANGULAR and self.shape[0] > 2 * self.lmax)


@dataclass(frozen=True)
class RoundTrip:
    run: Callable[[], Any]
    maps: Callable[[Any], np.ndarray]
    """From what `run` returned to ``(maps, components, points)``."""


Settings = dict[str, RoundTrip]


def with_ducc(problem: Problem, maps: np.ndarray, threads: int, error: float) -> Settings:
    """It computes in float64 either way. On HEALPix, it iterates until it reaches ``error``."""
    found: Settings = {}
    for real in np.float32, np.float64:
        given = maps.astype(real)
        if problem.kind == HEALPIX:
            found |= _ducc_iterated(problem, given, threads, error)
        else:
            found |= _ducc_direct(problem, given, threads)
    return found


def _ducc_direct(problem: Problem, given: np.ndarray, threads: int) -> Settings:
    band, coefficients, result = _ducc_arguments(problem, given, threads)
    geometry = "GL" if problem.kind == GAUSS else "CC"
    images = given.reshape(*given.shape[:2], *problem.shape)
    rings = _ducc_rings(problem.grid)

    def one_by_one() -> np.ndarray:
        for image, own in zip(images, coefficients, strict=True):
            ducc0.sht.analysis_2d(map=image, alm=own, geometry=geometry, **band)
        return ducc0.sht.synthesis(alm=coefficients, map=result, **rings, **band)

    def together() -> np.ndarray:
        ducc0.sht.adjoint_synthesis(map=given, alm=coefficients, ringfactor=areas, **rings, **band)
        return ducc0.sht.synthesis(alm=coefficients, map=result, **rings, **band)

    areas = problem.grid.weights[rings["ringstart"]]
    calls = (one_by_one, together) if problem.is_quadrature else (one_by_one,)
    return {f"{given.dtype}, {call.__name__}": RoundTrip(call, np.asarray) for call in calls}


def _ducc_iterated(problem: Problem, given: np.ndarray, threads: int, error: float) -> Settings:
    shared = _ducc_rings(problem.grid) | _ducc_arguments(problem, given, threads)[0]

    def solved(maps: np.ndarray, count: int) -> Callable[[], np.ndarray]:
        _, coefficients, result = _ducc_arguments(problem, maps, threads)

        def run() -> np.ndarray:
            ducc0.sht.pseudo_analysis(
                map=maps, alm=coefficients, maxiter=count, epsilon=1e-12, **shared
            )
            return ducc0.sht.synthesis(alm=coefficients, map=result, **shared)

        return run

    for count in range(1, MOST_ITERATIONS):
        if relative_error(solved(given[:1], count)(), given[:1]) <= error:
            return {
                f"{given.dtype}, {count} iterations": RoundTrip(solved(given, count), np.asarray)
            }
    return {}


def _ducc_arguments(
    problem: Problem, maps: np.ndarray, threads: int
) -> tuple[dict[str, int], np.ndarray, np.ndarray]:
    count = (problem.lmax + 1) * (problem.lmax + 2) // 2
    coefficients = np.zeros((*maps.shape[:2], count), np.result_type(maps, 1j))
    band = {"lmax": problem.lmax, "spin": problem.spin, "nthreads": threads}
    return band, coefficients, np.zeros_like(maps)


def _ducc_rings(grid: RingGrid) -> dict[str, np.ndarray]:
    lengths = np.bincount(grid.ring_of).astype(np.uintp)
    starts = np.cumsum(lengths) - lengths
    return {
        "theta": grid.colatitudes,
        "nphi": lengths,
        "ringstart": starts,
        "phi0": grid.longitudes[starts],
    }


def with_shtns(problem: Problem, maps: np.ndarray, threads: int) -> Settings:
    if not (problem.is_quadrature and find_spec("shtns")):
        return {}
    return {
        name: _shtns_trip(plan, by_column, problem, maps)
        for used in range(1, threads + 1)
        for name, plan, by_column in _shtns_plans(problem.kind, problem.lmax, problem.shape, used)
    }


@cache
def _shtns_plans(
    kind: str, lmax: int, shape: tuple[int, int], threads: int
) -> list[tuple[str, Any, bool]]:
    """Each is tuned by SHTns itself, where it can be."""
    import shtns

    layouts = {
        "latitude first, padded": shtns.SHT_THETA_CONTIGUOUS | shtns.SHT_ALLOW_PADDING,
        "longitude first": shtns.SHT_PHI_CONTIGUOUS,
    }
    plans = []
    for name, layout in layouts.items():
        plan = shtns.sht(lmax, nthreads=threads)
        rule = shtns.sht_gauss if kind == GAUSS else shtns.sht_reg_poles
        plan.set_grid(*shape, rule | layout, POLAR_THRESHOLD)
        plans.append((f"{name}, threads {threads}", plan, layout != shtns.SHT_PHI_CONTIGUOUS))
    return plans


def _shtns_trip(plan: Any, by_column: bool, problem: Problem, maps: np.ndarray) -> RoundTrip:
    def rows_first(images: np.ndarray) -> np.ndarray:
        return images[..., : problem.shape[0]].mT if by_column else images

    shape = (plan.nphi, plan.nlat_padded) if by_column else problem.shape
    given, result = (_aligned((*maps.shape[:2], *shape), float) for _ in range(2))
    rows_first(given)[:] = maps.reshape(*maps.shape[:2], *problem.shape)
    coefficients = _aligned((*maps.shape[:2], plan.nlm), complex)
    down, up = (
        (plan.spat_to_SHsphtor, plan.SHsphtor_to_spat)
        if problem.spin
        else (plan.spat_to_SH, plan.SH_to_spat)
    )
    calls = [(down, (*a, *b)) for a, b in zip(given, coefficients, strict=True)]
    calls += [(up, (*a, *b)) for a, b in zip(coefficients, result, strict=True)]

    def run() -> np.ndarray:
        for transform, arguments in calls:
            transform(*arguments)
        return result

    return RoundTrip(run, lambda images: rows_first(images).reshape(maps.shape))


def _aligned(shape: tuple[int, ...], kind: type) -> np.ndarray:
    """Torch starts its arrays on a cache line, which SHTns needs."""
    return torch.zeros(shape, dtype=torch.from_numpy(np.zeros(0, kind)).dtype).numpy()


def relative_error(given: np.ndarray, wanted: np.ndarray) -> float:
    return float(np.linalg.norm(given - wanted) / np.linalg.norm(wanted))
