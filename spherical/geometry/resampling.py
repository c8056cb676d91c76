"""Moving fields from one grid to another."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache, partial
from typing import Literal

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from spherical.errors import SphericalError
from spherical.geometry.averages import local_average
from spherical.geometry.gaps import fill_gaps
from spherical.geometry.grid import PIECE, Grid, in_pieces, pieces
from spherical.geometry.harmonics import harmonic_count
from spherical.geometry.recomputed import built_in
from spherical.geometry.resolution import ceiling
from spherical.geometry.transforms import analysis, highest_degree, synthesis

# Work on about this many values at a time, so that memory does not grow with the input.
CHUNK_VALUES = 2**23


def resample(
    values: ArrayLike,
    source: Grid,
    target: Grid,
    *,
    vectors: Sequence[Sequence[int]] = (),
    method: Literal["smooth", "nearest"] = "smooth",
) -> np.ndarray:
    """Fields on ``source``, as they would be sampled on ``target``.

    ``values`` is ``(points,)``, ``(n, points)`` or ``(n, points, channels)``, with NaN where
    missing. A point of the result is missing where the nearest source point is.

    ``"smooth"`` goes through the harmonics, so it is exact for degrees that both grids resolve,
    and removes those too fine for the target. It may overshoot beside a sharp edge. ``"nearest"``
    copies the nearest value, and keeps its type, as labels need.

    ``vectors`` lists pairs of channels that hold the east and north parts of a tangent vector.

    >>> from spherical.geometry.healpix import healpix
    >>> from spherical.geometry.latlon import panorama
    >>> sky, picture = healpix(4), panorama(8)
    >>> np.allclose(resample(sky.points[:, 2], sky, picture), picture.points[:, 2])
    True
    """
    if method not in ("smooth", "nearest"):
        raise SphericalError(f"method must be smooth or nearest, not {method!r}")
    array = _checked(values, source, floats=method == "smooth" or len(vectors) > 0)
    fields = array[None, :, None] if array.ndim == 1 else np.atleast_3d(array)
    east, north = _channel_pairs(vectors, fields.shape[2])
    route = _route(source, target)
    result = np.empty((len(fields), len(target), fields.shape[2]), fields.dtype)
    step = max(CHUNK_VALUES // (max(len(source), len(target)) * max(fields.shape[2], 1)), 1)
    for start in range(0, len(fields) if fields.size else 0, step):
        chunk = fields[start : start + step]
        if route.reorders and (not len(east) or route.keeps_axes):
            result[start : start + step] = chunk[:, route.nearest]
            continue
        # East and north swing round at the poles, but x, y and z are smooth everywhere.
        chunk = _as_cartesian(chunk, source, east, north)
        copied = method == "nearest" or route.reorders
        moved = chunk[:, route.nearest] if copied else route.smoothly(chunk)
        result[start : start + step] = _as_tangent(moved, target, east, north)
    return result[0, :, 0] if array.ndim == 1 else result[..., 0] if array.ndim == 2 else result


def _checked(values: ArrayLike, source: Grid, floats: bool) -> np.ndarray:
    array = np.asanyarray(values.numpy(force=True) if isinstance(values, Tensor) else values)
    if array.ndim not in (1, 2, 3) or array.shape[min(array.ndim - 1, 1)] != len(source):
        raise SphericalError(
            f"values on the {source} must have shape (points,), (n, points) or "
            f"(n, points, channels), not {array.shape}"
        )
    if not (floats or np.ma.is_masked(array)):
        return np.asarray(array)
    if array.dtype.kind not in "buif":
        raise SphericalError(f"values must be real numbers, not {array.dtype}")
    precision = np.float32 if np.can_cast(array.dtype, np.float32) else np.float64
    return np.asarray(np.ma.filled(array.astype(precision, copy=False), np.nan))


def _channel_pairs(vectors: Sequence[Sequence[int]], channels: int) -> np.ndarray:
    named = [index for pair in vectors if np.shape(pair) == (2,) for index in pair]
    if len(set(named) & set(range(channels))) != 2 * len(vectors):
        raise SphericalError(
            f"vectors must be pairs (east, north) of different channels from 0 to {channels - 1}, "
            f"not {vectors!r}"
        )
    return np.array(named, int).reshape(-1, 2).T


def _as_cartesian(
    fields: np.ndarray, grid: Grid, east: np.ndarray, north: np.ndarray
) -> np.ndarray:
    """The other channels, then x, y and z of each vector."""
    if not len(east):
        return fields
    to_south, to_east = grid.tangent_axes[:, :, None].astype(fields.dtype)
    xyz = fields[..., east, None] * to_east - fields[..., north, None] * to_south
    others = np.delete(fields, [*east, *north], axis=2)
    return np.concatenate([others, xyz.reshape(*fields.shape[:2], -1)], axis=2)


def _as_tangent(fields: np.ndarray, grid: Grid, east: np.ndarray, north: np.ndarray) -> np.ndarray:
    if not len(east):
        return fields
    others, xyz = np.split(fields, [-3 * len(east)], axis=2)
    parts = np.einsum("npvx,apx->anpv", xyz.reshape(*xyz.shape[:2], -1, 3), grid.tangent_axes)
    result = np.empty((*fields.shape[:2], fields.shape[2] - len(east)), fields.dtype)
    result[..., np.delete(np.arange(result.shape[2]), [*east, *north])] = others
    result[..., east], result[..., north] = parts[1], -parts[0]
    return result


class _Route:
    """What resampling between two grids needs, each part made when it is first used."""

    def __init__(self, source: Grid, target: Grid) -> None:
        self.source, self.target = source, target
        self.nearest = in_pieces(
            lambda rows: source.nearest(_told_apart(target, rows)), len(target)
        )
        self.transform = cache(built_in)

    @cached_property
    def reorders(self) -> bool:
        """Whether the target has the source's points, and no others."""
        if len(self.target) < (needed := len(self.source.weighted)):
            return False
        parts = pieces(len(self.target))
        gaps = (self.source.at(self.nearest[rows]) - self.target.at(rows) for rows in parts)
        return all(np.linalg.norm(gap, axis=1).max() < 1e-6 for gap in gaps) and bool(
            np.count_nonzero(np.bincount(self.nearest)) >= needed
        )

    @cached_property
    def keeps_axes(self) -> bool:
        axes = self.source.tangent_axes[:, self.nearest]
        return np.allclose(axes, self.target.tangent_axes, rtol=0, atol=1e-6)

    @cached_property
    def bands(self) -> tuple[int, int]:
        """The degrees that are fitted, well past the target's so that few leak, and those kept."""
        held = highest_degree(self.target)
        fitted = min(highest_degree(self.source), max(2 * held, 64))
        return fitted, min(fitted, held)

    @cached_property
    def local(self) -> Callable[[np.ndarray], np.ndarray] | None:
        """Carries over what the kept degrees leave, unless the target has no room for more."""
        if self.bands[1] == highest_degree(self.target) < ceiling(self.target):
            return None
        return local_average(self.source, self.target)

    @torch.no_grad()
    def smoothly(self, fields: np.ndarray) -> np.ndarray:
        columns = fields.transpose(1, 0, 2).copy().reshape(len(self.source), -1)
        missing, local, (fitted, kept) = ~np.isfinite(columns), self.local, self.bands
        if missing.any():
            fill_gaps(columns, missing, self.source, fitted, self.transform)
        field = torch.from_numpy(columns)
        # Float32 would spend its digits on an offset.
        means = field[:: len(field) // PIECE + 1].double().mean(dim=0).to(field.dtype)
        field -= means
        transform = partial(self.transform, field.dtype)
        coefficients = transform(analysis, self.source, fitted)(field)[: harmonic_count(kept)]
        result = transform(synthesis, self.target, kept)(coefficients).numpy()
        if local is not None:
            field -= transform(synthesis, self.source, kept)(coefficients)
            result += local(field.numpy())
        result += means.numpy()
        result[missing[self.nearest]] = np.nan
        return result.reshape(len(result), len(fields), -1).transpose(1, 0, 2)


_route = lru_cache(maxsize=1)(_Route)


def _told_apart(grid: Grid, rows: slice) -> np.ndarray:
    """The points, nudged along their meridians so that those of a row on a pole differ."""
    points = grid.at(rows).copy()
    if (on_pole := abs(points[:, 2]) == 1).any():
        longitudes = grid.longitudes[rows][on_pole]
        points[on_pole, :2] = 1e-7 * np.stack([np.cos(longitudes), np.sin(longitudes)], axis=-1)
    return points
