"""The terms of the sums over degrees that give the waves on each ring, and their tables.

With x[a, t] the gradient (a = 0) or curl coefficients that go with the cosine (t = 0) or sine,
the wave t of the south (a = 0) or east component is, summed over the degrees::

    U·x[a, t] ± V·x[1 − a, 1 − t],  with + where a = t

U is even about the equator where l + m + spin is even, and V where it is odd. On mirrored rings
the terms therefore fall into two halves, even and odd, each needed on the northern rings alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spherical.geometry.harmonics import harmonic_count
from spherical.geometry.spin_harmonics import profiles

# Orders go in at most this many blocks, and each skips the degrees below its lowest order.
BLOCKS = 16
# Tables are computed about this many entries at a time.
CHUNK_VALUES = 2**20


@dataclass(frozen=True, eq=False)
class Terms:
    """The terms of the sum, ``(orders, halves, terms)``, for a block of rising orders."""

    orders: np.ndarray
    lmax: int
    spin: int
    mirrored: bool

    @cached_property
    def kinds_and_degrees(self) -> tuple[np.ndarray, np.ndarray]:
        """0 for U and 1 for V. Degrees past ``lmax`` are padding."""
        order, half = self.orders[:, None, None], np.arange(1 + self.mirrored)[:, None]
        steps = np.arange(self.lmax + 1 - self.orders[0])
        if self.spin and self.mirrored:
            kind, step = (steps + self.spin + half) % 2, steps
        elif self.spin:
            kind, step = np.repeat([0, 1], len(steps)), np.tile(steps, 2)
        else:
            kind, step = np.array(0), steps[:: len(half)] + half
        kind, degree = np.broadcast_arrays(kind, order + step)
        return kind, degree

    def sources(self) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients and their factors, ``(orders, halves, terms, waves, components, links)``."""
        kind, degree, factor = (part[..., None, None, :] for part in self._links())
        order = self.orders.reshape(-1, 1, 1, 1, 1, 1)
        wave, component = np.arange(2)[:, None, None], np.arange(2 if self.spin else 1)[:, None]
        index = degree * (degree + 1) + np.where(wave ^ kind, -order, order)
        index = index + (component ^ kind) * harmonic_count(self.lmax)
        real = (degree <= self.lmax) & (degree >= self.spin) & ((order > 0) | (wave + kind == 0))
        real = real & (degree >= order) & (factor != 0)
        return index * real, np.where(kind & (wave ^ component), -factor, factor) * real

    def _links(self) -> Sequence[np.ndarray]:
        """The kind, degree and factor of each profile that a term's table stands for."""
        kind, degree = (part[..., None] for part in self.kinds_and_degrees)
        return kind, degree, np.ones(degree.shape)

    def table(
        self, colatitudes: np.ndarray, weights: np.ndarray | None, dtype: type = np.float64
    ) -> np.ndarray:
        """The profiles ``(orders, halves, rings, terms)``; with ``weights``, their duals.

        The duals' products with the waves' weighted sums are the least-squares fit.
        """
        shape = self.kinds_and_degrees[0].shape
        result: np.ndarray = np.zeros((*shape[:2], len(colatitudes), shape[2]), dtype)
        count = int((self.orders <= self.lmax).sum())
        step = max(CHUNK_VALUES // result[0].size, 4)
        for rows in np.array_split(np.arange(count), -(-count // step)):
            values, real = self._profiles(colatitudes, rows)
            values[~real[..., None] | (abs(values) < 1e-30)] = 0
            result[rows] = (values if weights is None else self._duals(values, weights, real)).mT
        return result

    def _profiles(self, colatitudes: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For some of the orders, ``(orders, halves, terms, rings)``; and which terms are real."""
        kind, degree = (part[rows] for part in self.kinds_and_degrees)
        order = self.orders[rows]
        values = profiles(colatitudes, order, self.lmax, self.spin)
        at = kind, np.arange(len(rows))[:, None, None], degree.clip(0, self.lmax) - order[0]
        return values[at], (degree <= self.lmax) & (degree >= self.spin)

    def _duals(self, values: np.ndarray, weights: np.ndarray, real: np.ndarray) -> np.ndarray:
        def solved(rows: np.ndarray, real: np.ndarray, joined: bool) -> np.ndarray:
            scaled = rows * np.sqrt(weights)
            gram = scaled @ scaled.mT
            gram = gram.sum(axis=1, keepdims=True) if joined else gram
            gram = gram + np.eye(gram.shape[-1]) * ~real[..., None, :]
            return np.linalg.inv(gram) @ rows

        if not self.spin:
            return solved(values, real, False)
        if self.mirrored:
            return solved(values, real[:, :1], True)
        u, v = np.split(values, 2, axis=2)
        plus, minus = (solved(rows, real[..., : u.shape[2]], False) for rows in (u + v, u - v))
        return np.concatenate([plus + minus, plus - minus], axis=2) / 2


class VectorTerms(Terms):
    """Spin 1 with half the terms, since U and V both come from Q = ∓P / sin θ::

        V_l = m·Q_l / N_l,  U_l = ((l+1)·c_l·Q_{l−1} − l·c_{l+1}·Q_{l+1}) / N_l

    Here N_l² = l(l+1) and c_l² = (l² − m²) / (4l² − 1). At order 0, Q_l stands for U_{l+1}.
    There are no duals, so it fits only on a quadrature.
    """

    @cached_property
    def kinds_and_degrees(self) -> tuple[np.ndarray, np.ndarray]:
        return Terms(self.orders, self.lmax + 1, 0, self.mirrored).kinds_and_degrees

    def _links(self) -> Sequence[np.ndarray]:
        k, m = self.kinds_and_degrees[1][..., None], self.orders.reshape(-1, 1, 1, 1)
        below, above = (np.sqrt((n**2 - m**2) / (4 * n**2 - 1)) for n in (k, k + 1))
        degree = k + np.arange(-1, 2)
        factor = np.concatenate([(1 - k) * below, m + 0 * k, (k + 2) * above], axis=-1)
        factor = np.where(m > 0, factor / _norm(degree), [0, 0, 1])
        return np.broadcast_arrays([0, 1, 0], degree, factor)

    def _profiles(self, colatitudes: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # By way of V, which needs no division on a pole.
        order = self.orders[rows, None, None]
        degree = self.kinds_and_degrees[1][rows] + (order == 0)
        values = profiles(colatitudes, order.ravel(), self.lmax + 1, 1)
        place = degree.clip(0, self.lmax + 1) - order[0]
        values = values[order.clip(max=1), np.arange(len(rows))[:, None, None], place]
        scale = np.where(order > 0, _norm(degree) / order.clip(min=1), 1)
        return values * scale[..., None], degree <= self.lmax + 1


def _norm(degree: np.ndarray) -> np.ndarray:
    return np.sqrt(degree * (degree + 1)).clip(min=1)


def order_blocks(lmax: int) -> list[np.ndarray]:
    """Whole pairs of an even and an odd order, so the last may be one past ``lmax``."""
    pairs = np.arange(lmax // 2 * 2 + 2).reshape(-1, 2)
    return [block.ravel() for block in np.array_split(pairs, min(BLOCKS, lmax // 16 + 1))]
