"""A field's value in any direction, as a picture needs it."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from spherical.geometry.angles import angles, direction
from spherical.geometry.grid import Grid
from spherical.geometry.latlon import latlon

# Harmonics are worked out on a grid with at least this many steps from pole to pole.
CANVAS_STEPS = 90


def linear(values: np.ndarray, grid: Grid, directions: np.ndarray) -> np.ndarray:
    """Interpolated within the triangles between the points, so it never overshoots."""
    from scipy.interpolate import LinearNDInterpolator

    # With the origin, each triangle is the base of a cone. Dividing takes the origin's share out.
    corners = np.vstack([grid.points, np.zeros(3)])
    amounts = np.vstack([np.stack([values, np.ones(len(grid))], axis=-1), np.zeros(2)])
    total, share = LinearNDInterpolator(corners, amounts)(0.1 * directions).T
    return total / share


def harmonic(values: np.ndarray, grid: Grid, directions: np.ndarray, band: int) -> np.ndarray:
    """The harmonics up to ``band`` that fit best, with the mean in place of missing values."""
    import torch
    from scipy.ndimage import map_coordinates

    steps, mean = max(CANVAS_STEPS, 4 * band), np.nanmean(values)
    centred = torch.tensor(np.nan_to_num(values - mean)[:, None], dtype=torch.float32)
    fine = _upsampler(grid, band, steps)(centred).double().numpy().reshape(steps + 1, -1)
    latitudes, longitudes = angles(directions)
    places = np.stack([90 - latitudes, longitudes]) * steps / 180
    return mean + map_coordinates(fine, places, order=1, mode="grid-wrap")


def middle(values: np.ndarray, grid: Grid) -> tuple[float, float]:
    """The latitude and longitude about which all that stands out from the background lies."""
    known = np.flatnonzero(~np.isnan(values))
    sample = np.random.default_rng(0).choice(known, min(len(known), 2000), replace=False)
    if not len(sample):
        return 0.0, 0.0
    ink = grid.weights[sample] * (values[sample] - np.median(values[sample])) ** 2
    turns = np.arange(1000) + 0.5
    candidates = direction(np.degrees(np.arcsin(turns / 500 - 1)), turns * 137.508)
    # A high power keeps ink off the rim, and finds the middle of a ring, where a mean is unstable.
    cosines = candidates.astype(np.float32) @ grid.at(sample).T.astype(np.float32)
    powers = np.square(np.square(np.arccos(cosines.clip(-1, 1))))
    shares = (ink / (ink.sum() or 1)).astype(np.float32)
    latitude, longitude = angles(candidates[(powers @ shares).argmin()])
    return float(latitude), float(longitude)


@lru_cache(maxsize=1)
def _upsampler(grid: Grid, band: int, steps: int) -> Callable:
    from torch.nn import Sequential

    from spherical.geometry.transforms import analysis, synthesis

    canvas = latlon(np.linspace(90, -90, steps + 1), np.arange(2 * steps) * 180 / steps)
    return Sequential(analysis(grid, band), synthesis(canvas, band))
