"""The step of a transform between waves on rings and the samples at any set of points.

The points are sorted by colatitude into narrow tiles. Across a tile, each order's profile is a
polynomial to rounding error, so it is interpolated from a few rings. A point then needs one row
of waves, where a dense matrix would need a row of all the harmonics.
"""

from math import ceil

import numpy as np
import torch
from numpy.polynomial.chebyshev import chebpts1, chebvander
from torch import Tensor

from spherical.geometry.grid import Grid
from spherical.geometry.products import product
from spherical.geometry.recomputed import Fixed, Place
from spherical.geometry.spin_harmonics import colatitudes_of, waves
from spherical.geometry.terms import order_blocks
from spherical.limits import MAX_TABLE_BYTES, require_bytes


class ScatteredWaves(Fixed):
    """From a `LegendreStep`'s waves on ``colatitudes`` to samples; `adjoint` sums by weight."""

    table: Tensor
    shares: Tensor
    slot_of_sample: Tensor
    sample_of_slot: Tensor
    weight_of_slot: Tensor

    def __init__(self, place: Place, grid: Grid, lmax: int, components: int) -> None:
        super().__init__(place)
        # A wave's phase moves by at most 1 from a tile's middle, so the error is 2 / (2ⁿ·n!).
        nodes, reach = chebpts1(14 if place.dtype == torch.float64 else 9), 1 / max(lmax, 1)
        self.components, self.orders = components, [len(block) for block in order_blocks(lmax)]
        colatitudes = colatitudes_of(grid.points)
        order, size = np.argsort(colatitudes), ceil(len(grid) * 2 * reach / np.pi)
        rising, starts = colatitudes[order], [0]
        while starts[-1] < len(grid):
            end = int(np.searchsorted(rising, rising[starts[-1]] + 2 * reach, "right"))
            starts.append(min(end, starts[-1] + size))
        places = np.array(starts[:-1])[:, None] + np.arange(size)
        filled = places < np.array(starts[1:])[:, None]
        points = order[np.where(filled, places, places[:, :1])]
        entries = 2 * (lmax + 1) * points.size + components * len(points) * len(nodes) * lmax**2
        require_bytes(f"degree {lmax} on the {grid}", 8 * entries, MAX_TABLE_BYTES)

        middles = colatitudes[points[:, :1]] + reach
        self.colatitudes = (middles + reach * nodes[:, None, None]).ravel()
        polynomials = chebvander((colatitudes[points] - middles) / reach, len(nodes) - 1)
        shares = polynomials @ np.linalg.inv(chebvander(nodes, len(nodes) - 1))
        self.keep("shares", shares.transpose(2, 0, 1)[..., None])
        table = np.zeros((*points.shape, sum(self.orders), 2), place.precision)
        for tile, longitudes in enumerate(grid.longitudes[points]):
            table[tile] = waves(longitudes, sum(self.orders) - 1)
        self.keep("table", table.reshape(*points.shape, -1))
        slot_of_point, component = np.zeros(len(grid), int), np.arange(components)
        slot_of_point[points[filled]] = np.flatnonzero(filled)
        weights = grid.weights[points] * filled
        # Spare slots read a sample that counts anyway, so that no other can spoil the sums.
        read = np.where(weights > 0, points, grid.weights.argmax())
        self.keep("slot_of_sample", (slot_of_point * components + component[:, None]).ravel())
        self.keep("sample_of_slot", (read[..., None] + len(grid) * component).ravel())
        self.keep("weight_of_slot", weights[..., None])

    def forward(self, blocks: list[Tensor]) -> Tensor:
        columns, (nodes, tiles, size, _) = blocks[0].shape[-1], self.shares.shape
        width = self.components * columns
        parts = [
            block.view(orders, nodes, tiles, 2, width).permute(1, 2, 0, 3, 4)
            for orders, block in zip(self.orders, blocks, strict=True)
        ]
        rings = torch.cat(parts, dim=2).flatten(2, 3).unbind()
        # A node at a time, which holds one field where all at once would hold a dozen.
        total = self.shares[0] * product(self.table, rings[0])
        for node in range(1, nodes):
            total = torch.addcmul(total, self.shares[node], product(self.table, rings[node]))
        slots = total.view(tiles * size * self.components, columns)
        return slots.index_select(0, self.slot_of_sample)

    def adjoint(self, samples: Tensor) -> list[Tensor]:
        columns, (nodes, tiles, size, _) = samples.shape[1], self.shares.shape
        width = self.components * columns
        slots = samples.index_select(0, self.sample_of_slot).view(tiles, size, width)
        slots = slots * self.weight_of_slot
        sums = torch.stack(
            [product(self.table.mT, slots * share) for share in self.shares.unbind()]
        )
        sums = sums.view(1, nodes * tiles, sum(self.orders), 2, self.components, columns)
        return [*sums.permute(2, 0, 1, 3, 4, 5).split(self.orders)]
