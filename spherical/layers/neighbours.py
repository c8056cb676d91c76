"""The two sparse products of local attention. Each is the other's gradient.

Operands are ``(points, columns, width)`` and pair values ``(slots, points, columns)``, where the
columns are the batch and the heads. On a CPU, neighbours are read in place and never copied.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from spherical.geometry.kernels import has_kernels
from spherical.geometry.neighbourhoods import Neighbourhood
from spherical.geometry.tables import TableModule
from spherical.layers import neighbour_loops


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
        return neighbour_loops.dots(centres, others, index)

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
        return neighbour_loops.weighted_sum(weights, others, index)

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
