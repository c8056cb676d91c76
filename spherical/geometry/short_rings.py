"""Least squares on rings too short to tell all orders apart, as HEALPix has near its poles.

The fit of each order alone gives x₀ = D·g, from the waves' weighted sums g. On a ring of n points,
orders m and m′ overlap where n divides m ± m′. With those overlaps C, and the profiles F,
Woodbury's identity gives the true fit::

    x = x₀ − D·(1 + C·F·D)⁻¹·C·F·x₀

High orders vanish near the poles, so few pairs of an order and a ring take part.
"""

import numpy as np
import torch
from torch import Tensor

from spherical.geometry.grid import RingGrid
from spherical.geometry.legendre import LegendreStep
from spherical.geometry.products import product
from spherical.geometry.recomputed import Fixed, Place
from spherical.geometry.rings import ring_layout
from spherical.geometry.terms import Terms, order_blocks


def overlaps(grid: RingGrid, lmax: int, spin: int, dtype: torch.dtype) -> np.ndarray:
    """Rows of a ring and two orders, wherever their overlap shows in this precision."""
    layout, lengths = ring_layout(grid), _lengths(grid)
    short = np.flatnonzero((lengths <= 2 * lmax) & (layout.weights > 0))
    if not len(short):
        return np.zeros((0, 3), int)
    power = [
        np.square(Terms(orders, lmax, spin, True).table(layout.colatitudes[short], None)).sum(
            (1, 3)
        )
        for orders in order_blocks(lmax)
    ]
    sizes = np.sqrt(np.concatenate(power)[: lmax + 1] * layout.weights[short])
    floor, found = max(torch.finfo(dtype).eps, 1e-12), []
    for ring, size in zip(short, sizes.T, strict=True):
        first, second = np.nonzero(np.outer(size, size) > floor)
        meet = _folds_to_zero(first + second, lengths[ring])
        meet |= _folds_to_zero(first - second, lengths[ring])
        found.append(np.stack([np.full(meet.sum(), ring), first[meet], second[meet]], axis=1))
    return np.concatenate(found)


def _folds_to_zero(order: np.ndarray, length: np.ndarray) -> np.ndarray:
    return (order % length == 0) & (order != 0)


def _lengths(grid: RingGrid) -> np.ndarray:
    counts = np.bincount(grid.ring_of, grid.weights > 0).astype(int)
    return counts[grid.ring_of[[points[0] for points in ring_layout(grid).members]]]


class ShortRings(Fixed):
    """Turns x₀ into x. The rings must be mirrored, and symmetric about longitude 0."""

    taken: Tensor
    returned: Tensor

    def __init__(
        self, place: Place, grid: RingGrid, lmax: int, spin: int, links: np.ndarray
    ) -> None:
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        super().__init__(place)
        layout, components = ring_layout(grid), 2 if spin else 1
        # A node is an order on a ring. Each order lists its rings, padded with the first ring.
        order, ring = np.unique(links[:, [1, 0]], axis=0).T
        orders, row = np.unique(order, return_inverse=True)
        seat = np.arange(len(order)) - np.searchsorted(order, order)
        rings = np.zeros((len(orders), 1, seat.max() + 1, 1), int)
        rings[row, 0, seat, 0] = ring
        terms = Terms(orders, lmax, spin, True)
        profiles, duals = (
            np.take_along_axis(terms.table(layout.colatitudes, weights), rings, axis=2)
            for weights in (None, layout.weights)
        )
        self.profiles = LegendreStep(place, [terms], lambda _: profiles, rings.shape[2])
        self.duals = LegendreStep(place, [terms], lambda _: duals, rings.shape[2])
        self.shape = (*profiles.shape[:3], 2, components)
        # F·D, between any two halves and seats of one order.
        echoes = profiles[:, :, None] @ duals[:, None].mT

        # Orders that overlap, even through others, are solved together.
        linked = coo_array((np.ones(len(links)), links[:, 1:].T), (lmax + 1,) * 2)
        family = connected_components(linked)[1][order]
        taken, self.sizes = [], []
        for number, label in enumerate(np.unique(family)):
            nodes = np.flatnonzero(family == label)
            rows, seats = row[nodes], seat[nodes]
            overlap = _overlap_matrices(grid, order[nodes], ring[nodes])
            echo = echoes[rows[:, None], :, :, seats[:, None], seats].transpose(2, 3, 0, 1)
            echo *= rows[:, None] == rows
            solutions = np.zeros((4, components * len(nodes), components * len(nodes)))
            for chain, (wave, half) in enumerate(np.ndindex(2, 2)):
                # The east component's other wave and other half share the south's coefficients.
                parts = [(half ^ a, wave ^ a, a) for a in range(components)]
                solutions[chain] = _solution(parts, overlap, echo)
                for h, t, a in parts:
                    taken.append(np.ravel_multi_index((rows, h, seats, t, a), self.shape))
            self.keep(f"solution{number}", solutions)
            self.sizes.append(4 * solutions.shape[1])
        returned = np.full(np.prod(self.shape), sum(self.sizes))
        returned[np.concatenate(taken)] = np.arange(sum(self.sizes))
        self.keep("taken", np.concatenate(taken))
        self.keep("returned", returned)

    def forward(self, coefficients: Tensor) -> Tensor:
        columns, parts = coefficients.shape[1], []
        nodes = self.profiles(coefficients)[0].flatten(0, 4).index_select(0, self.taken)
        for number, part in enumerate(nodes.split(self.sizes)):
            part = part.view(4, self.sizes[number] // 4, columns)
            parts.append(product(getattr(self, f"solution{number}"), part).flatten(0, 1))
        excess = torch.cat([*parts, nodes.new_zeros(1, columns)]).index_select(0, self.returned)
        return coefficients - self.duals.adjoint([excess.view(*self.shape, columns)])


def _solution(parts: list[tuple[int, int, int]], overlap: list, echo: np.ndarray) -> np.ndarray:
    """(1 + C·F·D)⁻¹·C, for the nodes of these halves, waves and components."""
    from scipy.linalg import block_diag

    sign = -1 if parts[0][1] else 1
    system = np.block(
        [[overlap[t] @ echo[h, i] * sign ** (a ^ b) for i, _, b in parts] for h, t, a in parts]
    )
    system[np.diag_indices(len(system))] += 1
    return np.linalg.solve(system, block_diag(*(overlap[t].toarray() for _, t, _ in parts)))


def _overlap_matrices(grid: RingGrid, order: np.ndarray, ring: np.ndarray) -> list:
    """C for the cosines and for the sines, as sparse matrices between the nodes."""
    from scipy.sparse import csr_array

    layout = ring_layout(grid)
    i, j = np.nonzero(ring[:, None] == ring)
    length = _lengths(grid)[ring[i]]
    start = grid.longitudes[[points[0] for points in layout.members]][ring[i]]
    apart, together = (
        np.cos(step * start) * _folds_to_zero(step, length)
        for step in (order[i] - order[j], order[i] + order[j])
    )
    scale = layout.weights[ring[i]] * np.where(order[i] * order[j] > 0, 1, 0.5**0.5)
    return [csr_array((scale * (apart + sign * together), (i, j))) for sign in (1, -1)]
