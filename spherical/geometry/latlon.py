"""Latitude-longitude grids, taken from their coordinates."""

import numpy as np
from numpy.typing import ArrayLike

from spherical.errors import SphericalError
from spherical.geometry.grid import RowGrid, interned
from spherical.limits import MAX_POINTS, MAX_RINGS, require_range

# Coordinates that differ by less than this many degrees are the same.
SAME = 1e-3


def latlon(latitudes: ArrayLike, longitudes: ArrayLike) -> RowGrid:
    """The global grid with these coordinates, in degrees and in the data's own order.

    Points run row by row, so a field ``(latitudes, longitudes)`` goes in as ``field.ravel()``.
    Either axis may rise or fall, and be unevenly spaced. Gaussian or evenly spaced coordinates
    that were rounded get their exact values back. A column that repeats another has no weight.

    >>> latlon(range(90, -91, -30), range(-180, 180, 30))
    7 × 12 latitude-longitude grid (84 points)
    """
    rows, columns = _axis("latitudes", latitudes), _axis("longitudes", longitudes)
    require_range("the number of latitudes", len(rows), 2, MAX_RINGS)
    require_range("the number of grid points", len(rows) * len(columns), 1, MAX_POINTS)
    return _latlon(
        tuple(_exact_latitudes(rows).tolist()), tuple(_exact_longitudes(columns).tolist())
    )


def panorama(height: int, width: int | None = None) -> RowGrid:
    """The centres of an equirectangular image's pixels; ``width`` defaults to ``2·height``.

    North is at the top, and longitude rises from 0 at the left edge.

    >>> panorama(2).spec
    {'kind': 'latlon', 'latitudes': [45.0, -45.0], 'longitudes': [45.0, 135.0, 225.0, 315.0]}
    """
    require_range("height", height, 2, MAX_RINGS)
    width = 2 * height if width is None else width
    require_range("width", width, 3, MAX_POINTS // height)
    return latlon(90 - _centres(height, 180), _centres(width, 360))


@interned
def _latlon(latitudes: tuple[float, ...], longitudes: tuple[float, ...]) -> RowGrid:
    rows, columns = np.array(latitudes), np.array(longitudes)
    eastwards, gaps = _eastwards(columns)
    widths, even = np.zeros(len(columns)), np.ptp(gaps) < 1e-8
    widths[eastwards] = 2 * np.pi / len(gaps) if even else np.radians(gaps + np.roll(gaps, 1)) / 2
    return RowGrid.from_axes(
        f"{len(rows)} × {len(columns)} latitude-longitude grid",
        np.radians(90 - rows),
        np.radians(columns),
        np.outer(_row_weights(rows), widths),
        (len(gaps) - 1) // 2 if even else None,
        {"kind": "latlon", "latitudes": list(latitudes), "longitudes": list(longitudes)},
    )


def _axis(name: str, values: ArrayLike) -> np.ndarray:
    try:
        axis = np.array(values, float)
    except (TypeError, ValueError) as error:
        raise SphericalError(f"{name} must be numbers, in degrees: {error}") from error
    if axis.ndim != 1 or len(axis) < 2:
        raise SphericalError(
            f"{name} must be a list of at least 2 numbers, not of shape {axis.shape}; "
            "for a curvilinear grid, give the points themselves"
        )
    if not np.isfinite(axis).all():
        raise SphericalError(f"some {name} are missing or infinite")
    return axis


def _centres(count: int, span: float) -> np.ndarray:
    return (np.arange(count) + 0.5) * span / count


def _exact_latitudes(latitudes: np.ndarray) -> np.ndarray:
    from scipy.special import roots_legendre

    rising, count = np.sort(latitudes), len(latitudes)
    steps, extent = np.diff(rising), f"from {rising[0]:g}° to {rising[-1]:g}°"
    if abs(rising).max() > 90 + SAME:
        raise SphericalError(f"latitudes must lie within ±90°, but run {extent}")
    if steps.min() < SAME:
        raise SphericalError(f"the latitude {rising[steps.argmin()]:g}° occurs twice")
    if max(90 - rising[-1], 90 + rising[0]) > 2 * steps.max() + SAME:
        raise _regional(f"latitudes run only {extent}")
    gaussian = np.degrees(np.arcsin(roots_legendre(count)[0]))
    regular = np.stack([np.linspace(-90, 90, count), _centres(count, 180) - 90, gaussian])
    errors = abs(regular - rising).max(axis=1)
    # Steps that are equal as they stand were not rounded.
    if errors.min() > (SAME if np.ptp(steps) < 1e-4 else _rounding(rising, steps.min())):
        return latitudes.clip(-90, 90)
    return regular[errors.argmin()][latitudes.argsort().argsort()]


def _exact_longitudes(longitudes: np.ndarray) -> np.ndarray:
    eastwards, gaps = _eastwards(longitudes)
    if gaps.max() >= min(180, 3 * np.sort(gaps)[-2:][0]):
        start = longitudes[eastwards[gaps.argmax()]]
        raise _regional(f"longitudes leave a gap of {gaps.max():g}° east of {start:g}°")
    step = 360 / len(gaps)
    counted = np.round((longitudes - longitudes[0]) / step)
    offset = np.mean(longitudes - counted * step)
    for first in (np.round(2 * offset / step) * step / 2, longitudes[0], offset):
        error = abs(first + counted * step - longitudes).max()
        if error <= (SAME if np.ptp(gaps) < 1e-4 else _rounding(longitudes, step)):
            return longitudes if error < 1e-10 else first + counted * step
    return longitudes


def _eastwards(longitudes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first column on each meridian, from west to east, and the gap that follows each."""
    around = (longitudes - longitudes[0] + SAME) % 360
    order = np.argsort(around)
    starts = np.flatnonzero(np.diff(around[order], prepend=-1) > SAME)
    columns = np.minimum.reduceat(order, starts)
    return columns, np.diff(around[columns], append=around[0] + 360)


def _rounding(coordinates: np.ndarray, step: float) -> float:
    """How far writing them with so few decimals may have moved the coordinates."""
    for decimals in (1, 2):
        if abs(coordinates - coordinates.round(decimals)).max() < 4e-5:
            return min(10.0**-decimals / 2, step / 20) + SAME
    return SAME


def _regional(cause: str) -> SphericalError:
    return SphericalError(
        f"this grid is regional: its {cause}. Give coordinates in degrees that cover the globe, "
        "with missing values outside the region"
    )


def _row_weights(latitudes: np.ndarray) -> np.ndarray:
    """The rule that is exact for the most polynomials in z, or else the areas of the bands.

    On the usual grids that rule is Gauss's, Clenshaw and Curtis's, or Fejér's. On uneven
    latitudes it swings wildly.
    """
    rising, count = np.radians(np.sort(latitudes)), len(latitudes)
    areas = np.diff(np.sin((rising[1:] + rising[:-1]) / 2), prepend=-1, append=1)
    polynomials = np.polynomial.legendre.legvander(np.sin(rising), count - 1)
    rule = np.linalg.solve(polynomials.T, 2 * np.eye(1, count)[0])
    return (rule if abs(rule / areas - 1).max() < 0.5 else areas)[latitudes.argsort().argsort()]
