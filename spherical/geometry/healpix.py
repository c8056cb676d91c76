"""HEALPix (Górski et al., arXiv:astro-ph/0409513): pixels of equal area, on rings."""

from functools import cached_property

import numpy as np

from spherical.errors import SphericalError
from spherical.geometry.grid import Grid, RingGrid, Rows, in_pieces, interned, on_rings
from spherical.limits import MAX_NSIDE, require_range


def healpix(nside: int, order: str = "ring") -> "Healpix":
    """The centres of the ``12·nside²`` HEALPix pixels, in ``"ring"`` or ``"nested"`` order.

    It resolves degrees up to ``2·nside``. Nested order needs an ``nside`` that is a power of 2.

    >>> healpix(4, order="nested")
    nside-4 nested HEALPix grid (192 points)
    """
    require_range("nside", nside, 1, MAX_NSIDE)
    if str(order).lower() not in ("ring", "nested"):
        raise SphericalError(f"a HEALPix order is ring or nested, not {order!r}")
    if order.lower() == "nested" and nside & (nside - 1):
        raise SphericalError(f"nested order needs an nside that is a power of 2, not {nside}")
    return _healpix(int(nside), order.lower())


class Healpix(RingGrid):
    """Whatever has an entry for each point is made on first use, as it is many times a map."""

    def __init__(self, nside: int, order: str) -> None:
        number = np.arange(1, 4 * nside)
        from_pole = np.minimum(number, 4 * nside - number)
        in_cap = from_pole < nside
        northern = np.where(
            in_cap,
            2 * np.arcsin(from_pole / (6**0.5 * nside)),
            np.arccos((2 * nside - np.maximum(from_pole, nside)) * 2 / (3 * nside)),
        )
        self.nside, self.nested = nside, order == "nested"
        self.counts = 4 * np.minimum(from_pole, nside)
        self.starts = np.cumsum(self.counts) - self.counts
        # In half steps: every other ring of the belt starts at longitude 0.
        self.shifts = np.where(in_cap, 1, (number - nside + 1) % 2)
        vars(self).update(
            name=f"nside-{nside} {'nested ' * self.nested}HEALPix grid",
            colatitudes=np.where(number > 2 * nside, np.pi - northern, northern),
            highest_order=2 * nside,
            recipe={"kind": "healpix", "nside": nside, "order": order},
        )

    def __len__(self) -> int:
        return 12 * self.nside**2

    @cached_property
    def points(self) -> np.ndarray:  # type: ignore[override]
        return in_pieces(self.at, len(self))

    @cached_property
    def weights(self) -> np.ndarray:  # type: ignore[override]
        return np.full(len(self), np.pi / (3 * self.nside**2))

    @cached_property
    def ring_of(self) -> np.ndarray:  # type: ignore[override]
        return in_pieces(lambda rows: self._places(rows)[0], len(self))

    @cached_property
    def meridians(self) -> np.ndarray:  # type: ignore[override]
        return in_pieces(lambda rows: self._places(rows)[1], len(self))

    @cached_property
    def weighted(self) -> Grid:
        return self

    @cached_property
    def ring_weights(self) -> np.ndarray:
        return self.counts * np.pi / (3 * self.nside**2)

    @cached_property
    def ring_numbers(self) -> np.ndarray:
        """In nested order, each pixel's number in ring order.

        A pixel's number within its face interleaves the bits of its steps north-east and north-west
        from the face's southern corner.
        """
        north_east = north_west = np.zeros(1, np.int32)
        while len(north_east) < self.nside**2:
            north_east = (2 * north_east[:, None] + np.array([0, 1, 0, 1], np.int32)).ravel()
            north_west = (2 * north_west[:, None] + np.array([0, 0, 1, 1], np.int32)).ravel()
        northwards, eastwards = north_east + north_west, north_east - north_west
        numbers = np.empty((3, 4, len(northwards)), np.int32)
        for row, faces in enumerate(numbers):
            ring = (row + 2) * self.nside - northwards - 2
            counts, starts = (table.astype(np.int32)[ring] for table in (self.counts, self.starts))
            for column, face in enumerate(faces):
                half_steps = (2 * column + (row != 1)) * (counts // 4) + eastwards
                face[:] = starts + half_steps // 2 % counts
        return numbers.ravel()

    @cached_property
    def nested_numbers(self) -> np.ndarray:
        """The inverse of `ring_numbers`."""
        numbers = np.empty_like(self.ring_numbers)
        numbers[self.ring_numbers] = np.arange(len(self), dtype=np.int32)
        return numbers

    def matches(self, other: Grid) -> bool:
        if isinstance(other, Healpix):
            # At nside 1, the two orders are one.
            return self.nside == other.nside and (self.nested == other.nested or self.nside == 1)
        return super().matches(other)

    def at(self, rows: Rows) -> np.ndarray:
        return on_rings(self.colatitudes, *self._places(rows))

    def _places(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """These pixels' rings and longitudes."""
        numbers = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        numbers = self.ring_numbers[numbers] if self.nested else numbers
        ring = np.searchsorted(self.starts, numbers, side="right") - 1
        half_steps = 2 * (numbers - self.starts[ring]) + self.shifts[ring]
        return ring, half_steps * (np.pi / self.counts)[ring]

    def _nearest(self, directions: np.ndarray) -> np.ndarray:
        """The best of the nearest points on the three nearest rings."""
        (x, y, z), nside = directions.T, self.nside
        radius, turns = np.sqrt(x * x + y * y), np.arctan2(y, x) / (2 * np.pi)
        in_cap = np.copysign(2 - np.sqrt(3 * abs(1 - abs(z))), z)
        middle = np.rint(nside * (2 - np.where(abs(z) > 2 / 3, in_cap, 1.5 * z))).astype(int) - 1
        ring = middle.clip(1, len(self.counts) - 2) + np.arange(-1, 2)[:, None]
        counts = self.counts[ring]
        place = turns * counts - (self.shifts / 2)[ring]
        step = np.rint(place)
        across = np.cos((place - step) * (2 * np.pi / self.counts)[ring])
        sines, heights = self._sines_and_heights
        best = (radius * sines[ring] * across + z * heights[ring]).argmax(axis=0)
        chosen = best * len(z) + np.arange(len(z))
        ring, step = ring.take(chosen), step.take(chosen).astype(int)
        numbers = self.starts[ring] + step % self.counts[ring]
        return self.nested_numbers[numbers] if self.nested else numbers

    @cached_property
    def _sines_and_heights(self) -> tuple[np.ndarray, np.ndarray]:
        return np.sin(self.colatitudes), np.cos(self.colatitudes)


_healpix = interned(Healpix)
