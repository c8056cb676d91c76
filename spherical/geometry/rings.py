"""The step of a transform between the waves on each ring and the samples of a `RingGrid`.

A wave's parity in m, and whether it is a cosine or a sine, fix its signs at the four images
φ, π − φ, π + φ and −φ of a longitude. So the sums run over one quadrant, as matrix products:
these export to ONNX and compile, and they serve rings of every length at once.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from spherical.geometry.grid import RingGrid
from spherical.geometry.products import product
from spherical.geometry.recomputed import Fixed, Place
from spherical.geometry.spin_harmonics import waves
from spherical.geometry.terms import order_blocks

# The sign in each quadrant of: even cosines, even sines, odd cosines, odd sines.
QUADRANT_SIGNS = np.array([[1.0, 1, 1, 1], [1, -1, -1, 1], [1, 1, -1, -1], [1, -1, 1, -1]])
# From the even and odd halves to the northern and southern rings, and back.
HEMISPHERE_SIGNS = np.array([[1.0, 1], [1, -1]])


@dataclass(frozen=True, eq=False)
class Layout:
    """A grid's rings, in groups that each take one batch of matrix products."""

    mirrored: bool
    """Whether each southern ring mirrors a northern one, which then stands for both."""
    colatitudes: np.ndarray
    weights: np.ndarray
    """Of each whole ring, with its mirror image."""
    members: list[np.ndarray]
    """The points of each ring, with its mirror image."""
    groups: list[tuple[np.ndarray, int]]
    """Longitudes in the first quadrant ``(patterns, longitudes)``, and the rings that have each."""
    slots: np.ndarray
    """Each point's place among all groups' (quadrants, patterns, longitudes, sides, rings)."""


@lru_cache(maxsize=2)
def ring_layout(grid: RingGrid) -> Layout:
    totals, south = grid.ring_weights, grid.colatitudes > np.pi / 2 + 1e-12
    colatitudes, row_of = _distinct(np.where(south, np.pi - grid.colatitudes, grid.colatitudes))
    excess = np.bincount(row_of, np.where(south, -totals, totals))
    mirrored = bool(abs(excess[colatitudes < np.pi / 2 - 1e-12]).max(initial=0) < 1e-12)
    if not mirrored:
        colatitudes, row_of, south[:] = grid.colatitudes, np.arange(len(totals)), False
    row = row_of[grid.ring_of]
    members = np.split(np.argsort(row, kind="stable"), np.cumsum(np.bincount(row))[:-1])

    quadrant, angle = np.divmod(grid.longitudes, np.pi / 2)
    quadrant = quadrant.astype(int) % 4
    angle = np.where(quadrant % 2, np.pi / 2 - angle, angle)
    column = np.zeros(len(grid), int)
    patterns: dict[bytes, tuple[np.ndarray, list[int]]] = {}
    for number, points in enumerate(members):
        longitudes, column[points] = _distinct(angle[points])
        patterns.setdefault(longitudes.round(10).tobytes(), (longitudes, []))[1].append(number)

    def likeness(pattern: tuple[np.ndarray, list[int]]) -> tuple[int, int]:
        # Lengths within about a third of each other are padded to the longest.
        return len(pattern[1]), int(np.log(len(pattern[0]) + 32) / np.log(4 / 3))

    rows, groups, slots, start = [], [], np.zeros(len(grid), int), 0
    for (count, _), alike in groupby(sorted(patterns.values(), key=likeness), likeness):
        lists, numbers = zip(*alike, strict=True)
        shape = 4, len(lists), max(map(len, lists)), 1 + mirrored, count
        for (pattern, ring), number in np.ndenumerate(np.array(numbers)):
            points = members[number]
            at = quadrant[points], pattern, column[points], south[grid.ring_of[points]], ring
            slots[points] = start + np.ravel_multi_index(at, shape)
            rows.append(number)
        groups.append((np.stack([np.pad(one, (0, shape[2] - len(one))) for one in lists]), count))
        start += int(np.prod(shape))
    weights = np.bincount(row_of, totals)[rows]
    return Layout(mirrored, colatitudes[rows], weights, [members[r] for r in rows], groups, slots)


def _distinct(angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As ``np.unique`` with its inverse, but blind to rounding error."""
    values, inverse = np.unique(angles, return_inverse=True)
    new = np.diff(values, prepend=-1) > 1e-12
    return values[new], (np.cumsum(new) - 1)[inverse]


class RingWaves(Fixed):
    """From a `LegendreStep`'s waves to samples; `adjoint` gives the waves' weighted sums."""

    quadrant_signs: Tensor
    hemisphere_signs: Tensor
    slot_of_sample: Tensor
    sample_of_slot: Tensor
    weight_of_slot: Tensor

    def __init__(self, place: Place, grid: RingGrid, lmax: int, components: int) -> None:
        super().__init__(place)
        layout = ring_layout(grid)
        self.components, self.sides = components, 1 + layout.mirrored
        self.pairs = [len(orders) // 2 for orders in order_blocks(lmax)]
        self.shapes = [(*longitudes.shape, count) for longitudes, count in layout.groups]
        self.rings = [patterns * count for patterns, _, count in self.shapes]
        self.sizes = [4 * p * n * self.sides * count * components for p, n, count in self.shapes]
        for number, (longitudes, _) in enumerate(layout.groups):
            table: np.ndarray = np.zeros(
                (2, 2, *longitudes.shape, sum(self.pairs)), place.precision
            )
            for pattern, angles in enumerate(longitudes):
                values = waves(angles, 2 * sum(self.pairs) - 1).reshape(len(angles), -1, 2, 2)
                table[:, :, pattern] = values.transpose(2, 3, 0, 1)
            self.keep(f"table{number}", table.reshape(-1, *table.shape[3:]))
        slots = (layout.slots * components + np.arange(components)[:, None]).ravel()
        weights = np.tile(grid.weights, components)
        # Spare slots read a sample that counts anyway, so that no other can spoil the sums.
        counted = np.flatnonzero(weights)
        sample_of_slot, weight_of_slot = (
            np.full(sum(self.sizes), counted[0]),
            np.zeros(sum(self.sizes)),
        )
        sample_of_slot[slots[counted]], weight_of_slot[slots[counted]] = counted, weights[counted]
        self.keep("quadrant_signs", QUADRANT_SIGNS)
        self.keep("hemisphere_signs", HEMISPHERE_SIGNS)
        self.keep("slot_of_sample", slots)
        self.keep("sample_of_slot", sample_of_slot)
        self.keep("weight_of_slot", weight_of_slot[:, None])

    def forward(self, blocks: list[Tensor]) -> Tensor:
        columns, result = blocks[0].shape[-1], []
        width = self.components * columns
        by_block = [self._mixed(block).split(self.rings, dim=2) for block in blocks]
        for number, (patterns, length, count) in enumerate(self.shapes):
            parts = [
                block[number]
                .view(pairs, 2, self.sides, patterns, count, 2, width)
                .permute(1, 5, 3, 0, 2, 4, 6)
                for pairs, block in zip(self.pairs, by_block, strict=True)
            ]
            across = self.sides * count * width
            joined = torch.cat(parts, dim=3).reshape(4 * patterns, sum(self.pairs), across)
            sums = product(getattr(self, f"table{number}"), joined)
            images = self.quadrant_signs.mm(sums.view(4, patterns * length * across))
            result.append(images.view(self.sizes[number], columns))
        return _joined(result).index_select(0, self.slot_of_sample)

    def adjoint(self, samples: Tensor) -> list[Tensor]:
        columns, by_group = samples.shape[1], []
        width = self.components * columns
        slots = samples.index_select(0, self.sample_of_slot).mul_(self.weight_of_slot)
        for number, images in enumerate(slots.split(self.sizes)):
            patterns, length, count = self.shapes[number]
            across = self.sides * count * width
            folded = self.quadrant_signs.T.mm(images.view(4, patterns * length * across))
            sums = product(
                getattr(self, f"table{number}").mT, folded.view(4 * patterns, length, across)
            )
            sums = sums.view(2, 2, patterns, sum(self.pairs), self.sides, count, width)
            by_group.append(sums.permute(3, 0, 4, 2, 5, 1, 6).flatten(3, 4).split(self.pairs))
        shape = self.sides, sum(self.rings), 2, self.components, columns
        return [
            self._mixed(torch.cat(parts, dim=3).reshape(2 * pairs, *shape))
            for pairs, parts in zip(self.pairs, zip(*by_group, strict=True), strict=True)
        ]

    def _mixed(self, block: Tensor) -> Tensor:
        if self.sides == 1:
            return block
        signs = self.hemisphere_signs.expand(block.shape[0], 2, 2)
        return signs.bmm(block.flatten(2)).view(block.shape)


def _joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts)
