"""Between latitudes and longitudes, in degrees, and unit vectors."""

import numpy as np
from numpy.typing import ArrayLike


def direction(latitude: ArrayLike, longitude: ArrayLike) -> np.ndarray:
    """Unit vectors ``(..., 3)``; the two arguments broadcast.

    >>> direction(0, [0, 90]).round(9).tolist()
    [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]
    """
    up, around = np.broadcast_arrays(np.radians(latitude), np.radians(longitude))
    return np.stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)], -1)


def angles(directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The latitudes and the longitudes, from −180 to 180, of vectors ``(..., 3)``."""
    x, y, z = np.moveaxis(directions, -1, 0)
    return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))
