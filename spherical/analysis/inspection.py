"""What a file on the sphere holds."""

from bisect import bisect_left
from functools import cache
from math import prod
from typing import Any

import numpy as np
import torch

from spherical.data.fields import FieldFile
from spherical.data.values import slices
from spherical.files import rounded
from spherical.geometry import gaps
from spherical.geometry.grid import Grid
from spherical.geometry.harmonics import degrees
from spherical.geometry.transforms import analysis, highest_degree, synthesis

SHARE = 0.99
# Past so many values, evenly spaced examples stand for the file: in its ranges, and in a degree.
RANGE_VALUES, DEGREE_VALUES = 2**28, 2**19
# Missing values are replaced by the fit, and fitted again, this often at each band.
REFITS = 12
# The first band that is tried on a very fine grid.
FINE_FROM = 127


def inspection(file: FieldFile) -> dict[str, Any]:
    """The file's grid and axes, and each channel's range, missing share and `variance_degree`."""
    size = prod(file.shape[1:])
    rows = _spread(len(file), RANGE_VALUES // size)
    low, high = np.full((2, len(file.names)), np.nan)
    missing = np.zeros(len(file.names))
    for part in slices(len(rows), size):
        for channel, values in enumerate(np.moveaxis(file[rows[part]], -1, 0)):
            low[channel] = np.fmin.reduce(values, axis=None, initial=low[channel])
            high[channel] = np.fmax.reduce(values, axis=None, initial=high[channel])
            missing[channel] += np.isnan(values).sum() / len(rows) / len(file.grid)
    sample = file[_spread(len(file), min(32, DEGREE_VALUES // size))]
    channels = [
        {
            "name": name,
            "units": file.units[channel],
            "min": None if np.isnan(low[channel]) else float(low[channel]),
            "max": None if np.isnan(high[channel]) else float(high[channel]),
            "missing": rounded(missing[channel]),
            **variance_degree(sample[..., channel], file.grid),
        }
        for channel, name in enumerate(file.names)
    ]
    return {
        "file": str(file.path),
        "grid": file.grid.name,
        "points": len(file.grid),
        "examples": len(file),
        "axes": file.axes,
        "times": None if file.times is None else [*map(_date, np.sort(file.times)[[0, -1]])],
        "examples_in_ranges": len(rows),
        "examples_in_degrees": len(sample),
        "channels": channels,
        "unused": file.unused,
    }


def variance_degree(maps: np.ndarray, grid: Grid) -> dict[str, Any]:
    """The ``degree`` up to which harmonics hold 99% of the variance of ``(n, points)`` maps.

    The variance is that of the known values about each map's own mean, weighted by area. ``share``
    is what the degree holds; it is below 99% where the grid resolves no higher degree. Both are
    None if the maps do not vary.
    """
    missing = np.isnan(maps.T, order="C")
    # Any known value takes an offset off exactly, so that a constant map becomes zero.
    values = np.subtract(maps.T, np.fmin.reduce(maps, axis=1), order="C")
    values[missing] = 0
    values /= values.max() or 1
    field, holes = torch.from_numpy(values).float(), torch.from_numpy(missing)
    areas = torch.from_numpy(np.multiply(grid.weights[:, None], ~missing, dtype=np.float32))
    field -= ((areas * field).sum(0) / areas.sum(0)).nan_to_num()
    field.masked_fill_(holes, 0)
    if not (variance := field.square().mul_(areas).sum()):
        return {"degree": None, "share": None}

    @cache
    def share(degree: int) -> float:
        kept = coefficients * torch.tensor(degrees(band) <= degree)[:, None]
        return 1 - float(back(kept).sub_(field).square_().mul_(areas).sum() / variance)

    # Low bands first: they are cheap, often enough, and fill holes smoothly for the next.
    band, top, refits = 0, highest_degree(grid), REFITS * missing.any()
    if len(grid) > gaps.FINE_POINTS:
        # Here every transform is slow, whatever its band.
        band, refits = FINE_FROM // 2, 0
        gaps.fill_gaps(field.numpy(), missing, grid, FINE_FROM)
    while True:
        band = min(2 * band + 1, top)
        fit, back = analysis(grid, band), synthesis(grid, band)
        coefficients = fit(field)
        for _ in range(refits):
            field = torch.where(holes, back(coefficients), field)
            coefficients = fit(field)
        share.cache_clear()
        if (enough := share(band) >= SHARE) or band == top:
            degree = bisect_left(range(band), SHARE, key=share) if enough else band
            return {"degree": degree, "share": rounded(share(degree))}


def _spread(count: int, most: int) -> np.ndarray:
    """Rows at even steps, but for a seeded shift of each: a step could match a day or a level."""
    edges = np.linspace(0, count, np.clip(most, 1, count) + 1).astype(int)
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


def _date(time: Any) -> str:
    return np.datetime_as_string(time, "auto") if isinstance(time, np.datetime64) else str(time)
