"""Points on the sphere with the weights that integrate over it."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Hashable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Self, TypeVar
from weakref import WeakValueDictionary

import numpy as np

if TYPE_CHECKING:
    from scipy.spatial import KDTree

Rows = slice | np.ndarray
# Work on so many points at a time, which stay in the processor's cache.
PIECE = 2**14


@dataclass(frozen=True, eq=False, repr=False)
class Grid:
    """Unit vectors ``(points, 3)`` and weights ``(points,)``, none negative, that sum to 4π.

    The north pole is +z, and longitude runs east from +x towards +y.
    """

    name: str
    points: np.ndarray
    weights: np.ndarray
    recipe: dict[str, Any] | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.points)

    def __repr__(self) -> str:
        return f"{self.name} ({len(self)} points)"

    def __deepcopy__(self, memo: dict) -> Self:
        # Grids never change, and tables are cached by a grid's identity.
        return self

    @property
    def spec(self) -> dict[str, Any]:
        """What `grid_from_spec` needs to rebuild this grid, as a dict that JSON can hold."""
        if self.recipe is None:
            return {"kind": "points", "xyz": packed(self.points), "weights": packed(self.weights)}
        return deepcopy(self.recipe)

    def matches(self, other: "Grid") -> bool:
        """Whether ``other`` has the same points in the same order, to float32's precision."""
        return self is other or (
            len(self) == len(other) and bool(abs(self.points - other.points).max() < 1e-6)
        )

    def at(self, rows: Rows) -> np.ndarray:
        """``points[rows]``. A HEALPix grid gives them without making the others."""
        return self.points[rows]

    def nearest(self, directions: np.ndarray) -> np.ndarray:
        """The number of the point that is nearest to each of the unit vectors ``(..., 3)``."""
        flat = np.asarray(directions, float).reshape(-1, 3)
        found = in_pieces(lambda rows: self._nearest(flat[rows]), len(flat))
        return found.reshape(np.shape(directions)[:-1])

    def _nearest(self, directions: np.ndarray) -> np.ndarray:
        return search_tree(self).query(directions)[1]

    @cached_property
    def weighted(self) -> "Grid":
        """Without the points that have no weight, which no fit sees."""
        kept = self.weights > 0
        return self if kept.all() else Grid(self.name, self.points[kept], self.weights[kept])

    @property
    def longitudes(self) -> np.ndarray:
        """Of each point, in radians."""
        return np.arctan2(self.points[:, 1], self.points[:, 0])

    @cached_property
    def tangent_axes(self) -> np.ndarray:
        """South and east at each point, ``(2, points, 3)``; on a pole, as on its meridian."""
        longitude = self.longitudes
        east = np.stack([-np.sin(longitude), np.cos(longitude), np.zeros(len(self))], axis=-1)
        return np.stack([np.cross(east, self.points), east])


@dataclass(frozen=True, eq=False, repr=False)
class RingGrid(Grid):
    """A grid whose points lie on circles of latitude, in any order.

    A ring on a pole is one point many times over, each time with a longitude of its own.
    """

    colatitudes: np.ndarray
    """Of each ring, in radians."""
    ring_of: np.ndarray
    """Each point's ring."""
    meridians: np.ndarray
    """Each point's longitude, in radians."""
    highest_order: int | None
    """The highest order that the rings resolve, if each has equal steps in longitude."""

    @property
    def longitudes(self) -> np.ndarray:
        return self.meridians

    @cached_property
    def ring_weights(self) -> np.ndarray:
        """The sum of each ring's weights."""
        return np.bincount(self.ring_of, self.weights)


class RowGrid(RingGrid):
    """Every longitude on every ring, row by row."""

    @classmethod
    def from_axes(
        cls,
        name: str,
        colatitudes: np.ndarray,
        longitudes: np.ndarray,
        weights: np.ndarray,
        highest_order: int | None,
        recipe: dict[str, Any],
    ) -> Self:
        """``weights`` broadcast to ``(colatitudes, longitudes)``."""
        shape = len(colatitudes), len(longitudes)
        return cls(
            name,
            on_rings(colatitudes, np.arange(shape[0])[:, None], longitudes).reshape(-1, 3),
            np.broadcast_to(weights, shape).flatten(),
            colatitudes,
            np.repeat(np.arange(shape[0]), shape[1]),
            np.tile(longitudes, shape[0]),
            highest_order,
            recipe=recipe,
        )

    @property
    def columns(self) -> np.ndarray:
        """The longitudes of one row."""
        return self.meridians[: len(self) // len(self.colatitudes)]

    def _nearest(self, directions: np.ndarray) -> np.ndarray:
        """On the nearest meridian, the row that is nearest to the foot of the perpendicular."""
        (x, y, z), columns = directions.T, self.columns
        column = _nearest_angle(columns, np.arctan2(y, x))
        along = x * np.cos(columns)[column] + y * np.sin(columns)[column]
        return _nearest_angle(self.colatitudes, np.arctan2(along, z)) * len(columns) + column


def _nearest_angle(known: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """For ``angles`` from −π to π, the first of the ``known`` ones that is nearest."""
    around, first = np.unique(np.round(known % (2 * np.pi), 12), return_index=True)
    around = np.concatenate(
        [around[-1:] - 4 * np.pi, around - 2 * np.pi, around, around[:1] + 2 * np.pi]
    )
    numbers = np.concatenate([first[-1:], first, first, first[:1]])
    return numbers[np.searchsorted((around[1:] + around[:-1]) / 2, angles)]


def on_rings(colatitudes: np.ndarray, ring: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
    """Unit vectors ``(..., 3)`` on the rings of these numbers, which broadcast with longitudes."""
    radius, z = np.sin(colatitudes)[ring], np.cos(colatitudes)[ring]
    xyz = np.broadcast_arrays(radius * np.cos(longitudes), radius * np.sin(longitudes), z)
    return np.stack(xyz, axis=-1)


def pieces(count: int, size: int = PIECE) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))


def in_pieces(make: Callable[[slice], np.ndarray], count: int) -> np.ndarray:
    """``make(slice(0, count))``, without the scratch space of making it all at once."""
    first = make(slice(0, PIECE))
    whole = np.empty((count, *first.shape[1:]), first.dtype)
    for rows in pieces(count):
        whole[rows] = make(rows) if rows.start else first
    return whole


@lru_cache(maxsize=2)
def search_tree(grid: Grid) -> "KDTree":
    from scipy.spatial import KDTree

    return KDTree(grid.points, balanced_tree=False)


Made = TypeVar("Made", bound=Grid)


def interned(make: Callable[..., Made]) -> Callable[..., Made]:
    """Equal arguments give the same grid while it is in use, since tables are cached by grid."""
    in_use: WeakValueDictionary[tuple, Made] = WeakValueDictionary()

    @lru_cache(maxsize=4)
    def find(*arguments: Hashable) -> Made:
        if (grid := in_use.get(arguments)) is None:
            grid = in_use[arguments] = make(*arguments)
        return grid

    return find


def packed(values: np.ndarray) -> str:
    """Numbers as compact text, with no loss: their type, a colon, and their bytes in base 64."""
    kind = "<f4" if np.array_equal(values.astype(np.float32), values) else "<f8"
    return f"{kind}:{b64encode(values.astype(kind).tobytes()).decode()}"


def unpacked(text: str) -> np.ndarray:
    """The flat float64 array that `packed` was given."""
    kind, _, content = text.partition(":")
    return np.frombuffer(b64decode(content, validate=True), kind).astype(float)
