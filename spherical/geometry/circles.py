"""The tables with which the CPU loop takes an FFT along each ring."""

from itertools import accumulate

import numpy as np
from torch import Tensor

from spherical.geometry.grid import RingGrid
from spherical.geometry.recomputed import Fixed, Place
from spherical.geometry.rings import ring_layout
from spherical.geometry.spin_harmonics import waves


class Circles(Fixed):
    """For a grid that `has_equal_steps`. Its rings are in the order of `ring_layout`."""

    roots: Tensor
    """The roots of unity of each length, as cosine and sine."""
    phases: Tensor
    """``(rings, orders, 2)``: half the `waves` at each ring's first point."""
    factors: Tensor
    """``(rings, 3)``: a point's weight; −1 for a southern ring, else 1; 1 if it has an image."""
    layout: Tensor
    """The number of points. For each ring: its length, and where its points, its image's points
    and its plan start. Then all the points, eastwards, and the plans. A plan is each frequency's
    place and then the radices, and just before it is where its roots start."""

    def __init__(self, place: Place, grid: RingGrid, lmax: int) -> None:
        super().__init__(place)
        layout, counts = ring_layout(grid), np.bincount(grid.ring_of)
        firsts = np.array([points[0] for points in layout.members])
        # A pair's points are in the grid's order, which may mix the two rings.
        pairs = [
            sorted(np.unique(grid.ring_of[one]), key=grid.colatitudes.item)
            for one in layout.members
        ]
        own, image = (np.array([pair[end] for pair in pairs]) for end in (0, -1))
        lengths, origin = counts[own], np.zeros(len(counts))
        origin[own] = origin[image] = grid.longitudes[firsts]
        starts = np.cumsum(counts) - counts
        members = np.zeros(len(grid), int)
        members[starts[grid.ring_of] + _steps(grid, origin)] = np.arange(len(grid))

        distinct, plan_of = np.unique(lengths, return_inverse=True)
        roots_at = np.cumsum(distinct) - distinct
        plans = [[at, *_plan(length)] for at, length in zip(roots_at, distinct, strict=True)]
        head = 1 + 4 * len(own)
        plans_at = np.array([*accumulate(map(len, plans), initial=head + len(grid) + 1)])
        about = np.stack([lengths, head + starts[own], head + starts[image], plans_at[plan_of]], 1)
        self.keep("layout", np.concatenate([[len(grid)], about.ravel(), members, *plans]))
        angles = np.concatenate([np.arange(length) * 2 * np.pi / length for length in distinct])
        self.keep("roots", np.stack([np.cos(angles), np.sin(angles)], axis=1))
        self.keep("phases", waves(origin[own], lmax) / 2)
        southern = layout.mirrored & (grid.colatitudes[own] > np.pi / 2 + 1e-12)
        self.keep("factors", np.stack([grid.weights[firsts], 1 - 2 * southern, own != image], 1))
        self.longest = int(lengths.max())


def has_equal_steps(grid: RingGrid) -> bool:
    """Whether each ring has equal steps in longitude, with no point given twice."""
    repeated = grid.ring_weights[grid.ring_of[grid.weights == 0]].any()
    return grid.highest_order is not None and not repeated


def _steps(grid: RingGrid, origin: np.ndarray) -> np.ndarray:
    lengths = np.bincount(grid.ring_of)[grid.ring_of]
    turns = (grid.longitudes - origin[grid.ring_of]) / (2 * np.pi)
    return np.round(turns * lengths).astype(int) % lengths


def _plan(length: int) -> np.ndarray:
    """Where the FFT leaves each frequency, and then its radices."""
    last, rest = ([], length) if length % 8 else ([8], length // 8)
    radices = []
    for radix in (4, 2, *range(3, length + 1, 2)):
        while rest % radix == 0:
            radices.append(radix)
            rest //= radix
    radices += last
    return np.concatenate([np.arange(length).reshape(radices).T.ravel(), radices]).astype(int)
