"""The two sparse products of local attention. Each is the other's gradient.

Operands are ``(points, columns, width)`` and pair values ``(slots, points, columns)``, where the
columns are the batch and the heads. On a CPU, neighbours are read in place and never copied.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from spherical.geometry.kernels import Array, Kernel, has_kernels, launch
from spherical.geometry.neighbourhoods import Neighbourhood
from spherical.geometry.tables import TableModule

# Narrower heads are unrolled, and vectorise over the columns; wider ones along themselves.
UNROLL_BELOW = 16


class Neighbours(TableModule):
    """Gives each point as many slots as the largest neighbourhood; spare slots name the point."""

    index: Tensor
    reverse: Tensor

    def __init__(self, neighbourhood: Neighbourhood) -> None:
        super().__init__()
        self._points = points = len(neighbourhood.grid)
        self._centre, self._neighbour = centre, neighbour = neighbourhood.pairs.T
        self._slot = np.arange(len(centre)) - np.searchsorted(centre, centre)
        index = np.tile(np.arange(points), (self._slot.max() + 1, 1))
        index[self._slot, centre] = neighbour
        # Where the value of pair (j, i) lies, for each pair (i, j).
        opposite = np.searchsorted(centre * points + neighbour, neighbour * points + centre)
        reverse = np.arange(index.size).reshape(index.shape)
        reverse[self._slot, centre] = self._slot[opposite] * points + neighbour
        self.register_table("index", index)
        self.register_table("reverse", reverse.ravel())

    def as_slots(self, pair_values: np.ndarray) -> np.ndarray:
        table = np.zeros((*self.index.shape, 1))
        table[self._slot, self._centre, 0] = pair_values
        return table

    def as_matrix(self, pair_values: np.ndarray) -> np.ndarray:
        table = np.zeros((self._points, self._points))
        table[self._centre, self._neighbour] = pair_values
        return table

    def dots(self, centres: Tensor, others: Tensor) -> Tensor:
        """⟨centres_i, others_j⟩ for each pair."""
        return _Dots.apply(centres, others, self.index, self.reverse)

    def weighted_sum(self, pair_values: Tensor, others: Tensor) -> Tensor:
        """Σ_j pair_values_ij · others_j for each point."""
        return _WeightedSum.apply(pair_values, others, self.index, self.reverse)


class _Dots(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, centres: Tensor, others: Tensor, index: Tensor, reverse: Tensor
    ) -> Tensor:
        ctx.save_for_backward(centres, others, index, reverse)
        if not has_kernels(others):
            return (others[index] * centres).sum(dim=-1)
        result = others.new_empty(*index.shape, others.shape[1])
        _launch(0, index, others, centres.flatten(1).contiguous(), result)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        centres, others, index, reverse = ctx.saved_tensors
        return (
            _WeightedSum.apply(gradient, others, index, reverse),
            _WeightedSum.apply(_transposed(gradient, reverse), centres, index, reverse),
            None,
            None,
        )


class _WeightedSum(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, weights: Tensor, others: Tensor, index: Tensor, reverse: Tensor
    ) -> Tensor:
        ctx.save_for_backward(weights, others, index, reverse)
        if not has_kernels(others):
            return (others[index] * weights[..., None]).sum(dim=0)
        result = others.new_empty(others.shape)
        _launch(1, index, others, weights.contiguous(), result.flatten(1))
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        weights, others, index, reverse = ctx.saved_tensors
        gradient = gradient.contiguous()
        return (
            _Dots.apply(gradient, others, index, reverse),
            _WeightedSum.apply(_transposed(weights, reverse), gradient, index, reverse),
            None,
            None,
        )


def _transposed(pair_values: Tensor, reverse: Tensor) -> Tensor:
    return pair_values.flatten(0, 1).index_select(0, reverse).view(pair_values.shape)


def _launch(which: int, index: Tensor, others: Tensor, operand: Tensor, result: Tensor) -> None:
    points, _, width = others.shape
    loop = _loops(width if width < UNROLL_BELOW else 0)[which]
    work = others.numel() * len(index) // 4
    launch(loop, points, work, width, index, others.flatten(1).contiguous(), operand, result)


@cache
def _loops(unrolled: int) -> tuple[Kernel, Kernel]:
    """Indices are unsigned, since a check for negative ones would prevent vectorising."""

    def dots(
        start: int,
        stop: int,
        given: int,
        index: Array,
        others: Array,
        centres: Array,
        result: Array,
    ) -> None:
        width = unrolled if unrolled else given
        for point in range(start, stop):
            centre = centres[point]
            for slot in range(len(index)):
                other, products = others[index[slot, point]], result[slot, point]
                for column in range(len(products)):
                    total = np.float32(0)
                    for step in range(width):
                        at = np.uint64(column * width + step)
                        total += centre[at] * other[at]
                    products[column] = total

    def weighted_sum(
        start: int,
        stop: int,
        given: int,
        index: Array,
        others: Array,
        weights: Array,
        result: Array,
    ) -> None:
        width = unrolled if unrolled else given
        for point in range(start, stop):
            total = result[point]
            total[:] = 0
            for slot in range(len(index)):
                other, factors = others[index[slot, point]], weights[slot, point]
                for column in range(len(factors)):
                    factor = factors[column]
                    for step in range(width):
                        at = np.uint64(column * width + step)
                        total[at] += factor * other[at]

    return dots, weighted_sum
