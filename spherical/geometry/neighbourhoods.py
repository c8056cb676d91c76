"""Weighted neighbourhoods of a grid's points."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from spherical.errors import SphericalError
from spherical.geometry.caps import cosines, pairs_within, require_slots
from spherical.geometry.grid import Grid
from spherical.geometry.icosphere import Icosphere


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """Sorted pairs ``(i, j)``, with weights a_ij that sum to 1 over j."""

    grid: Grid
    pairs: np.ndarray
    weights: np.ndarray
    cosine_mean: float
    cosine_std: float
    centred_locally: bool = False
    """Whether each point's cosines are centred on their own mean, and not on ``cosine_mean``.

    A grid's error in that mean would otherwise act on the field itself, and swamp its variation.
    """

    @cached_property
    def closeness(self) -> np.ndarray:
        """u_i·u_j for each pair, centred and scaled, since the cosine itself is always near 1."""
        centre, values = self.pairs[:, 0], cosines(self.grid, self.pairs) - self.cosine_mean
        if self.centred_locally:
            values -= np.bincount(centre, self.weights * values)[centre]
        return values / self.cosine_std


@lru_cache(maxsize=1)
def radius_neighbourhood(grid: Grid, radius: float, taper: bool = True) -> Neighbourhood:
    """The points of any ``grid`` within ``radius`` radians of each, itself included.

    A neighbour counts by its area and, with ``taper``, by a cos² that falls to zero at the
    radius. The cosine is centred at each point and scaled as on the whole sphere, so a layer's
    weights mean the same on every grid.

    Where a latitude-longitude grid crowds towards a pole, only some of a
    row's points are taken, and they count for those between.

    >>> from spherical.geometry.healpix import healpix
    >>> radius_neighbourhood(healpix(4), np.radians(20)).pairs[:3].tolist()
    [[0, 0], [0, 1], [0, 3]]
    """
    if not 0 < radius <= np.pi:
        raise SphericalError(
            f"a radius must be above 0 and at most π radians (180°), not {radius:g} radians"
        )
    pairs, weights = _weighed(grid, *pairs_within(grid, radius, thinned=True), radius, taper)
    if len(pairs) == len(grid):
        raise SphericalError(
            f"a radius of {np.degrees(radius):.3g}° holds no neighbour on the {grid}: "
            f"try {np.degrees(radius_of_rings(grid, 2)):.3g}°"
        )
    nodes, shares = np.polynomial.legendre.leggauss(32)
    angles = (nodes + 1) / 2 * radius
    shares = shares * np.sin(angles) * (_taper(angles / radius) if taper else 1)
    scaling = _mean_and_std(np.cos(angles), shares)
    return Neighbourhood(grid, pairs, weights, *scaling, centred_locally=True)


def radius_of_rings(grid: Grid, rings: int) -> float:
    """Of a cap that holds on average as many of the grid's points as ``rings`` rings of a mesh."""
    return float(np.arccos(max(1 - 2 * (1 + 3 * rings * (rings + 1)) / len(grid), -1)))


@lru_cache(maxsize=1)
def ring_neighbourhood(
    mesh: Icosphere,
    rings: int = 2,
    taper: bool = True,
    grid: Grid | None = None,
    thinned: bool = False,
) -> Neighbourhood:
    """Each vertex's ``rings``-ring, itself included.

    With ``taper``, a neighbour counts by its area times a cos² that falls to zero where the next
    ring begins. That samples a round kernel; the hard ring has only the mesh's symmetry.
    On another ``grid``, the result is the cap that the ring stands for, if ``thinned`` with fewer
    points from crowded rows, as in `radius_neighbourhood`.
    """
    if rings < 1:
        raise SphericalError(f"rings must be at least 1, not {rings}")
    require_slots(f"{rings} rings", mesh, 2 * min(len(mesh), 3 * rings**2))
    pairs = mesh.ring(rings)
    if taper:
        outer = mesh.ring(rings + 1)
        beyond = outer[~np.isin(outer @ [len(mesh), 1], pairs @ [len(mesh), 1])]
        radius = np.arccos(cosines(mesh, beyond).max(initial=-1))
    else:
        radius = np.arccos(1 - 2 * len(pairs) / len(mesh) ** 2)
    areas = mesh.weights[pairs[:, 1]] if taper else np.ones(len(pairs))
    pairs, weights = _weighed(mesh, pairs, areas, radius, taper)
    scaling = _mean_and_std(cosines(mesh, pairs), weights)
    if grid is None or grid.matches(mesh):
        return Neighbourhood(grid or mesh, pairs, weights, *scaling)
    return Neighbourhood(
        grid, *_weighed(grid, *pairs_within(grid, radius, thinned), radius, taper), *scaling
    )


def _weighed(
    grid: Grid, pairs: np.ndarray, areas: np.ndarray, radius: float, taper: bool
) -> tuple[np.ndarray, np.ndarray]:
    weights = areas * _taper(np.arccos(cosines(grid, pairs)) / radius) if taper else areas
    if not (counted := weights > 0).all():
        pairs, weights = pairs[counted], weights[counted]
    totals = np.bincount(pairs[:, 0], weights, len(grid))
    if not totals.all():
        raise SphericalError(
            f"neighbourhoods of {np.degrees(radius):.3g}° are too small for the {grid}"
        )
    return pairs, weights / totals[pairs[:, 0]]


def _taper(reach: np.ndarray) -> np.ndarray:
    return np.cos(np.pi / 2 * reach) ** 2 * (reach < 1 - 1e-9)


def _mean_and_std(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    mean = np.average(values, weights=weights)
    return mean, np.average((values - mean) ** 2, weights=weights) ** 0.5
