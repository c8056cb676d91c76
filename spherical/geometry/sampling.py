"""The grids that a model's input can lie on."""

from functools import cache

import numpy as np

from spherical.data.projection_settings import ProjectionSettings
from spherical.geometry.grid import Grid
from spherical.geometry.icosphere import icosphere


def input_grid(rank: int, projection: ProjectionSettings) -> Grid:
    if projection.grid == "icosphere":
        return icosphere(rank)
    return driscoll_healy(projection.band_limit + 1)


@cache
def driscoll_healy(bandwidth: int) -> Grid:
    """Colatitudes πj/2b by longitudes πk/b, for j and k below 2b; exact below degree 2b.

    The first row is the north pole 2b times over, with no weight.

    >>> len(driscoll_healy(30))
    3600
    """
    steps = np.arange(2 * bandwidth) * np.pi / bandwidth
    colatitude, longitude = np.meshgrid(steps / 2, steps, indexing="ij")
    radius, odd = np.sin(colatitude), np.arange(1, 2 * bandwidth, 2)
    points = np.stack([radius * np.cos(longitude), radius * np.sin(longitude), np.cos(colatitude)])
    weights = radius * (np.sin(colatitude[..., None] * odd) @ (1 / odd)) * 2 * np.pi / bandwidth**2
    name = f"bandwidth-{bandwidth} Driscoll-Healy grid"
    return Grid(name, points.reshape(3, -1).T.copy(), weights.ravel())
