"""The scalar and tangent harmonics on one octant of a Gauss grid, factored for a CPU loop.

A harmonic is a profile in colatitude times a wave in longitude. It falls into one of eight
classes, by three bits: whether the wave is a sine, whether the order is odd, and whether the
profile is odd about the equator. A group has the harmonics of one class and one order.
"""

import numpy as np
from torch import Tensor

from spherical.geometry.grid import RingGrid
from spherical.geometry.harmonics import degrees, orders
from spherical.geometry.spin_harmonics import factors, waves
from spherical.geometry.tables import TableModule


class RingFactors(TableModule):
    """The tables for degrees up to ``lmax`` on ``grid``, which `gauss` made."""

    weights: Tensor
    """``(rings, steps)``: each point's area, shared among those of its images that coincide."""
    profiles: Tensor
    """Group by group, ``(harmonics, rings)``; then the vectors' ``(2·harmonics, 2, rings)``."""
    waves: Tensor
    """``(4, steps, pairs of orders)``, by a class's first two bits."""
    layout: Tensor
    """The number of pairs. Then, for each spin, the groups' bounds and their members."""

    def __init__(self, grid: RingGrid, lmax: int) -> None:
        super().__init__()
        count, pairs = len(grid.colatitudes), lmax // 2 + 1
        ring, step = np.arange((count + 1) // 2), np.arange(count // 2 + 1)
        copies = np.outer(1 + (2 * ring + 1 == count), 1 + (2 * step % count == 0))
        self.register_table("weights", grid.weights[2 * count * ring, None] / copies)
        along = waves(grid.longitudes[step], 2 * pairs - 1).reshape(len(step), pairs, 4)
        self.register_table("waves", along.transpose(2, 0, 1))
        profiles, layout = [], [np.array([pairs])]
        for spin in 0, 1:
            rows, group = _rows(grid.colatitudes[ring], lmax, spin)
            members = np.argsort(group, kind="stable")
            profiles.append(rows[members])
            # A member is twice its harmonic, plus one for a curl part.
            layout += [np.searchsorted(group[members], np.arange(8 * pairs + 1))]
            layout += [members * (2 - spin)]
        self.register_table("profiles", np.concatenate(profiles, axis=None))
        self.register_table("layout", np.concatenate(layout))

    @property
    def tables(self) -> list[Tensor]:
        return [self.weights, self.profiles, self.waves, self.layout]


def _rows(colatitudes: np.ndarray, lmax: int, spin: int) -> tuple[np.ndarray, np.ndarray]:
    """Each coefficient's profiles and group. A vector's class is that of its south component."""
    (u, wave), *rest = factors(colatitudes, lmax, spin)
    order, pairs = abs(orders(lmax)), lmax // 2 + 1
    kind = wave % 4 + 4 * ((degrees(lmax) + order + spin) % 2)
    if not spin:
        return u, kind * pairs + order // 2
    v = rest[0][0]
    gradient_then_curl = np.stack([np.hstack([u, v]), np.hstack([-v, u])], axis=1)
    groups = np.stack([kind, kind ^ 0b101], axis=1) * pairs + order[:, None] // 2
    return gradient_then_curl.reshape(2 * len(u), -1), groups.ravel()
