"""Grids that integrate every polynomial up to a given degree exactly."""

from functools import cache
from math import isqrt
from pathlib import Path

import numpy as np

from spherical.geometry.grid import Grid, RowGrid, interned
from spherical.limits import MAX_POINTS, require_range

# SciPy's rules, less 13, 25 and 27, which have negative weights.
LEBEDEV_DEGREES = (3, 5, 7, 9, 11, 15, 17, 19, 21, 23, 29, 31, *range(35, 132, 6))
# `np.vstack(scipy.integrate.lebedev_rule(degree))` for each, since that import takes half a second.
LEBEDEV_RULES = Path(__file__).with_name("lebedev.npz")


def quadrature(degree: int) -> Grid:
    """The smallest grid we have that is exact to ``degree``.

    >>> len(quadrature(23))
    194
    """
    sufficient = [order for order in LEBEDEV_DEGREES if order >= degree]
    return _lebedev(sufficient[0]) if sufficient else gauss_legendre(degree)


@cache
def _lebedev(degree: int) -> Grid:
    with np.load(LEBEDEV_RULES) as rules:
        *xyz, weights = rules[str(degree)]
    return Grid(f"degree-{degree} Lebedev grid", np.stack(xyz, axis=1), weights)


def gauss_legendre(degree: int) -> RowGrid:
    """The smallest `gauss` grid that is exact to ``degree``."""
    return gauss(degree // 2 + 1)


def gauss(rings: int) -> RowGrid:
    """Gauss–Legendre latitudes, north to south, by twice as many equal steps in longitude."""
    require_range("rings", rings, 1, isqrt(MAX_POINTS // 2))
    return _gauss(int(rings))


@interned
def _gauss(rings: int) -> RowGrid:
    heights, weights = np.polynomial.legendre.leggauss(rings)
    return RowGrid.from_axes(
        f"degree-{2 * rings - 1} Gauss-Legendre grid",
        np.arccos(-heights),
        np.arange(2 * rings) * np.pi / rings,
        weights[:, None] * np.pi / rings,
        rings - 1,
        {"kind": "gauss", "rings": rings},
    )
