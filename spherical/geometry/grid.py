"""Points on the sphere with the weights that integrate over it."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Hashable
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Self, TypeVar
from weakref import WeakValueDictionary

import numpy as np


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

    @classmethod
    def from_angles(
        cls,
        name: str,
        colatitudes: np.ndarray,
        ring_of: np.ndarray,
        longitudes: np.ndarray,
        weights: np.ndarray,
        highest_order: int | None,
        recipe: dict[str, Any],
    ) -> Self:
        radius, z = np.sin(colatitudes)[ring_of], np.cos(colatitudes)[ring_of]
        points = np.stack([radius * np.cos(longitudes), radius * np.sin(longitudes), z], axis=-1)
        return cls(
            name, points, weights, colatitudes, ring_of, longitudes, highest_order, recipe=recipe
        )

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
        """Every longitude on every ring, row by row; ``weights`` broadcast to that shape."""
        shape = len(colatitudes), len(longitudes)
        return cls.from_angles(
            name,
            colatitudes,
            np.repeat(np.arange(shape[0]), shape[1]),
            np.tile(longitudes, shape[0]),
            np.broadcast_to(weights, shape).flatten(),
            highest_order,
            recipe,
        )

    @property
    def longitudes(self) -> np.ndarray:
        return self.meridians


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
