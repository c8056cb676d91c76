"""Grids that integrate every polynomial up to a given degree exactly."""

from functools import cache

import numpy as np

from spherical.geometry.grid import Grid

# SciPy's rules, less 13, 25 and 27, which have negative weights.
LEBEDEV_DEGREES = (3, 5, 7, 9, 11, 15, 17, 19, 21, 23, 29, 31, *range(35, 132, 6))


def quadrature(degree: int) -> Grid:
    """The smallest grid we have that is exact to ``degree``.

    >>> len(quadrature(23))
    194
    """
    sufficient = [order for order in LEBEDEV_DEGREES if order >= degree]
    return _lebedev(sufficient[0]) if sufficient else gauss_legendre(degree)


@cache
def _lebedev(degree: int) -> Grid:
    from scipy.integrate import lebedev_rule

    points, weights = lebedev_rule(degree)
    return Grid(f"degree-{degree} Lebedev grid", np.ascontiguousarray(points.T), weights)


@cache
def gauss_legendre(degree: int) -> Grid:
    """Gauss–Legendre latitudes, north to south, by an even number of equal steps in longitude."""
    rings = degree // 2 + 1
    heights, ring_weights = np.polynomial.legendre.leggauss(rings)
    z, longitude = np.meshgrid(-heights, np.arange(2 * rings) * np.pi / rings, indexing="ij")
    radius = np.sqrt(1 - z**2)
    points = np.stack([radius * np.cos(longitude), radius * np.sin(longitude), z], axis=-1)
    weights = np.repeat(ring_weights * np.pi / rings, 2 * rings)
    return Grid(f"degree-{degree} Gauss-Legendre grid", points.reshape(-1, 3), weights)
