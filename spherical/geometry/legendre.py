"""The step of a transform between coefficients and the waves on each ring: a product an order.

With x[a, t] the gradient (a = 0) or curl coefficients that go with the cosine (t = 0) or sine,
the wave t of the south (a = 0) or east component is, summed over the degrees::

    U·x[a, t] ± V·x[1 − a, 1 − t],  with + where a = t

U is even about the equator where l + m + spin is even, and V where it is odd. On mirrored rings
the terms therefore fall into two halves, even and odd, each needed on the northern rings alone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from spherical.geometry.harmonics import harmonic_count
from spherical.geometry.products import product
from spherical.geometry.recomputed import Fixed, Place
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
        """Each term's coefficient and sign, ``(orders, halves, terms, waves, components)``."""
        kind, degree = (part[..., None, None] for part in self.kinds_and_degrees)
        order = self.orders[:, None, None, None, None]
        wave, component = np.arange(2)[:, None], np.arange(2 if self.spin else 1)
        index = degree * (degree + 1) + np.where(wave ^ kind, -order, order)
        index = index + (component ^ kind) * harmonic_count(self.lmax)
        real = (degree <= self.lmax) & (degree >= self.spin) & ((order > 0) | (wave + kind == 0))
        return index * real, np.where(kind & (wave ^ component), -1.0, 1.0) * real

    def table(
        self, colatitudes: np.ndarray, weights: np.ndarray | None, dtype: type = np.float64
    ) -> np.ndarray:
        """The profiles ``(orders, halves, rings, terms)``; with ``weights``, their duals.

        The duals' products with the waves' weighted sums are the least-squares fit.
        """
        kind, degree = self.kinds_and_degrees
        result: np.ndarray = np.zeros((*kind.shape[:2], len(colatitudes), kind.shape[2]), dtype)
        count = int((self.orders <= self.lmax).sum())
        step = max(CHUNK_VALUES // result[0].size, 4)
        for rows in np.array_split(np.arange(count), -(-count // step)):
            order = self.orders[rows]
            real = (degree[rows] <= self.lmax) & (degree[rows] >= self.spin)
            values = profiles(colatitudes, order, self.lmax, self.spin)[
                kind[rows],
                rows[:, None, None] - rows[0],
                degree[rows].clip(0, self.lmax) - order[0],
            ]
            values[~real[..., None] | (abs(values) < 1e-30)] = 0
            result[rows] = (values if weights is None else self._duals(values, weights, real)).mT
        return result

    def _duals(self, values: np.ndarray, weights: np.ndarray, real: np.ndarray) -> np.ndarray:
        def solved(rows: np.ndarray, real: np.ndarray, joined: bool) -> np.ndarray:
            scaled = rows * np.sqrt(weights)
            gram = scaled @ scaled.mT
            gram = gram.sum(axis=1, keepdims=True) if joined else gram
            identity = np.eye(gram.shape[-1])
            gram = gram + identity * ~real[..., None, :]
            # On a quadrature, the profiles are their own duals.
            return rows if abs(gram - identity).max() < 1e-13 else np.linalg.inv(gram) @ rows

        if not self.spin:
            return solved(values, real, False)
        if self.mirrored:
            return solved(values, real[:, :1], True)
        u, v = np.split(values, 2, axis=2)
        plus, minus = (solved(rows, real[..., : u.shape[2]], False) for rows in (u + v, u - v))
        return np.concatenate([plus + minus, plus - minus], axis=2) / 2


def order_blocks(lmax: int) -> list[np.ndarray]:
    """Whole pairs of an even and an odd order, so the last may be one past ``lmax``."""
    pairs = np.arange(lmax // 2 * 2 + 2).reshape(-1, 2)
    return [block.ravel() for block in np.array_split(pairs, min(BLOCKS, lmax // 16 + 1))]


class LegendreStep(Fixed):
    """From coefficients to waves ``(orders, halves, rings, waves, components, columns)``.

    There is one such tensor for each block of orders.
    """

    source: Tensor
    sign: Tensor
    term_of: Tensor
    sign_of: Tensor

    def __init__(
        self, place: Place, blocks: list[Terms], table_of: Callable[[Terms], np.ndarray]
    ) -> None:
        super().__init__(place)
        self.components, self.shapes = 2 if blocks[0].spin else 1, []
        for number, terms in enumerate(blocks):
            table = table_of(terms)
            self.shapes.append(table.shape)
            self.keep(f"table{number}", table.reshape(-1, *table.shape[2:]))
        sources = [terms.sources() for terms in blocks]
        self.sizes = [index.size for index, _ in sources]
        source, sign = (np.concatenate(parts, axis=None) for parts in zip(*sources, strict=True))
        # A coefficient is in at most one term for each component.
        used = np.flatnonzero(sign)
        term_of = np.zeros((self.components, self.components * harmonic_count(blocks[0].lmax)), int)
        sign_of = np.zeros(term_of.shape)
        places = used % self.components, source[used]
        term_of[places], sign_of[places] = used, sign[used]
        self.signed = bool(blocks[0].spin) or not sign_of.all()
        self.keep("source", source)
        self.keep("sign", sign[:, None])
        self.keep("term_of", term_of.ravel())
        self.keep("sign_of", sign_of[..., None])

    @classmethod
    def on_rings(
        cls,
        place: Place,
        colatitudes: np.ndarray,
        lmax: int,
        spin: int,
        mirrored: bool,
        weights: np.ndarray | None = None,
    ) -> "LegendreStep":
        """For every order. With ``weights``, `adjoint` is the fit."""
        blocks = [Terms(orders, lmax, spin, mirrored) for orders in order_blocks(lmax)]
        return cls(place, blocks, lambda terms: terms.table(colatitudes, weights, place.precision))

    def forward(self, coefficients: Tensor) -> list[Tensor]:
        columns, terms = coefficients.shape[1], coefficients.index_select(0, self.source)
        if self.components > 1:
            terms = terms * self.sign
        result = []
        for number, part in enumerate(terms.split(self.sizes)):
            orders, halves, rings, count = self.shapes[number]
            part = part.view(orders * halves, count, 2 * self.components * columns)
            sums = product(getattr(self, f"table{number}"), part)
            result.append(sums.view(orders, halves, rings, 2, self.components, columns))
        return result

    def adjoint(self, blocks: list[Tensor]) -> Tensor:
        columns, parts = blocks[0].shape[-1], []
        for number, block in enumerate(blocks):
            orders, halves, rings, _ = self.shapes[number]
            block = block.reshape(orders * halves, rings, 2 * self.components * columns)
            sums = product(getattr(self, f"table{number}").mT, block)
            parts.append(sums.view(self.sizes[number], columns))
        terms = torch.cat(parts).index_select(0, self.term_of)
        if not self.signed:
            return terms
        return (terms.view(*self.sign_of.shape[:2], columns) * self.sign_of).sum(dim=0)
