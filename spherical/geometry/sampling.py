"""The sampling of Driscoll and Healy (1994), which the published spherical MNIST uses."""

from math import isqrt

import numpy as np

from spherical.geometry.grid import RowGrid, interned
from spherical.limits import MAX_POINTS, require_range


def driscoll_healy(bandwidth: int) -> RowGrid:
    """Colatitudes πj/2b by longitudes πk/b, for j and k below 2b; exact below degree 2b.

    The first row is the north pole 2b times over, with no weight.

    >>> len(driscoll_healy(30))
    3600
    """
    require_range("bandwidth", bandwidth, 1, isqrt(MAX_POINTS // 4))
    return _driscoll_healy(int(bandwidth))


@interned
def _driscoll_healy(bandwidth: int) -> RowGrid:
    steps = np.arange(2 * bandwidth) * np.pi / bandwidth
    colatitudes, odd = steps / 2, np.arange(1, 2 * bandwidth, 2)
    weights = np.sin(colatitudes) * (np.sin(colatitudes[:, None] * odd) @ (1 / odd))
    return RowGrid.from_axes(
        f"bandwidth-{bandwidth} Driscoll-Healy grid",
        colatitudes,
        steps,
        weights[:, None] * 2 * np.pi / bandwidth**2,
        bandwidth - 1,
        {"kind": "driscoll_healy", "bandwidth": bandwidth},
    )
