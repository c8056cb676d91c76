"""The step of a transform between coefficients and the waves on each ring: a product an order."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from spherical.geometry.harmonics import harmonic_count
from spherical.geometry.products import product
from spherical.geometry.recomputed import Fixed, Place
from spherical.geometry.terms import Terms, VectorTerms, order_blocks

# The CPU loop skips entries below this, which float32's rounding would hide.
NEGLIGIBLE = 2e-8


class LegendreStep(Fixed):
    """From coefficients to waves ``(orders, halves, rings, waves, components, columns)``.

    There is one such tensor for each block of orders.
    """

    table: Tensor
    """Each block's ``(orders, halves, rings, terms)``, in a row."""
    source: Tensor
    """``(terms, links)``: a term is a sum of these coefficients, each times its ``factor``."""
    factor: Tensor
    term_of: Tensor
    """``(coefficients, links)``: the same links the other way, with ``factor_of``."""
    factor_of: Tensor
    layout: Tensor
    """For the CPU loop: how many orders reach each ring. Then, for each order: where its table
    starts, its terms with and without padding, its first term's place among all, the first ring
    that it reaches, and on each ring the first term that counts."""

    def __init__(
        self, place: Place, blocks: list[Terms], table_of: Callable[[Terms], np.ndarray], rings: int
    ) -> None:
        super().__init__(place)
        self.components, lmax = 2 if blocks[0].spin else 1, blocks[0].lmax
        sources = [terms.sources() for terms in blocks]
        self.shapes = [(*index.shape[:2], rings, index.shape[2]) for index, _ in sources]
        self.sizes = [math.prod(index.shape[:-1]) for index, _ in sources]
        self.entries = [math.prod(shape) for shape in self.shapes]
        table: np.ndarray = np.empty(sum(self.entries), place.precision)
        start, slot, about = 0, 0, []
        for terms, (_, factor), size in zip(blocks, sources, self.sizes, strict=True):
            own = table_of(terms)
            table[start : start + own.size] = own.ravel()
            about.append(_about_orders(own, factor, start, slot))
            start, slot = start + own.size, slot + size
        self.keep("table", table)
        self.keep("layout", _layout(np.concatenate(about)[: lmax + 1]))

        links = sources[0][0].shape[-1]
        source, factor = (np.concatenate(parts, axis=None) for parts in zip(*sources, strict=True))
        used = np.flatnonzero(factor)
        used = used[np.argsort(source[used], kind="stable")]
        seat = np.arange(len(used)) - np.searchsorted(source[used], source[used])
        shape = self.components * harmonic_count(lmax), seat.max(initial=0) + 1
        term_of, factor_of = np.zeros(shape, int), np.zeros(shape)
        term_of[source[used], seat], factor_of[source[used], seat] = used // links, factor[used]
        self.plain = not blocks[0].spin and bool(factor_of.all())
        self.keep("source", source.reshape(-1, links))
        self.keep("factor", factor.reshape(-1, links))
        self.keep("term_of", term_of)
        self.keep("factor_of", factor_of)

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
        kind = VectorTerms if spin == 1 and weights is None else Terms
        blocks = [kind(orders, lmax, spin, mirrored) for orders in order_blocks(lmax)]
        return cls(
            place,
            blocks,
            lambda terms: terms.table(colatitudes, weights, place.precision),
            len(colatitudes),
        )

    def forward(self, coefficients: Tensor) -> list[Tensor]:
        columns, result = coefficients.shape[1], []
        terms = self._linked(coefficients, self.source, self.factor).split(self.sizes)
        for table, part, shape in zip(self._tables(), terms, self.shapes, strict=True):
            part = part.view(table.shape[0], shape[3], 2 * self.components * columns)
            result.append(product(table, part).view(*shape[:3], 2, self.components, columns))
        return result

    def adjoint(self, blocks: list[Tensor]) -> Tensor:
        columns, parts = blocks[0].shape[-1], []
        for table, block, size in zip(self._tables(), blocks, self.sizes, strict=True):
            block = block.reshape(*table.shape[:2], 2 * self.components * columns)
            parts.append(product(table.mT, block).view(size, columns))
        return self._linked(torch.cat(parts), self.term_of, self.factor_of)

    def loop_tables(self) -> tuple[list[Tensor], list[Tensor]]:
        """The real and the whole-numbered ones. The links back go by order, then by degree."""
        order, degree = np.triu_indices(math.isqrt(len(self.term_of) // self.components))
        rows = (degree * (degree + 1))[:, None] + order[:, None] * [1, -1]
        rows = np.add.outer(np.arange(self.components) * (rows.max() + 1), rows).ravel()
        reals = [self.table, self.factor, self.factor_of[rows]]
        return reals, [self.source, self.term_of[rows], self.layout]

    def _tables(self) -> list[Tensor]:
        tables = zip(self.table.split(self.entries), self.shapes, strict=True)
        return [table.view(-1, *shape[2:]) for table, shape in tables]

    def _linked(self, values: Tensor, rows: Tensor, factors: Tensor) -> Tensor:
        total = values.index_select(0, rows[:, 0])
        if self.plain:
            return total
        total = total * factors[:, :1]
        for link in range(1, rows.shape[1]):
            total = total.addcmul(values.index_select(0, rows[:, link]), factors[:, link, None])
        return total


def _about_orders(table: np.ndarray, factor: np.ndarray, start: int, slot: int) -> np.ndarray:
    """A block's rows of `LegendreStep.layout`, less the first ring."""
    orders, padded = np.arange(len(table)), table.shape[3]
    count = ((factor != 0).any(axis=(1, 3, 4, 5)) * np.arange(1, padded + 1)).max(axis=1)
    counts = np.asarray((abs(table) > NEGLIGIBLE).any(axis=1))
    onset = np.where(counts.any(axis=2), counts.argmax(axis=2), padded)
    # The rings start at a pole, where the fewest terms count.
    onset = np.minimum.accumulate(np.minimum(onset, count[:, None]), axis=1)
    places = start + orders * table[0].size, slot + orders * factor[0, ..., 0].size
    return np.column_stack([places[0], 0 * orders + padded, count, places[1], 0 * orders, onset])


def _layout(about: np.ndarray) -> np.ndarray:
    reached = about[:, 5:] < about[:, 2:3]
    reached = np.logical_or.accumulate(reached[::-1])[::-1]
    about[:, 4] = (~reached).sum(axis=1)
    return np.concatenate([reached.sum(axis=0), about.ravel()])
