"""The products of `neighbours`, as CPU loops.

Indices are unsigned, since a check for negative ones would prevent vectorising.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from torch import Tensor

from spherical.geometry.kernels import Array, Kernel, launch

# Narrower heads are unrolled, and vectorise over the columns; wider ones along themselves.
UNROLL_BELOW = 16


def dots(centres: Tensor, others: Tensor, index: Tensor) -> Tensor:
    result = others.new_empty(*index.shape, others.shape[1])
    _launch(_dots_loop, index, others, centres.flatten(1), result)
    return result


def weighted_sum(weights: Tensor, others: Tensor, index: Tensor) -> Tensor:
    result = others.new_empty(others.shape)
    _launch(_weighted_sum_loop, index, others, weights, result.flatten(1))
    return result


def _launch(
    make: Callable[[int], Kernel], index: Tensor, others: Tensor, operand: Tensor, result: Tensor
) -> None:
    points, _, width = others.shape
    operands = others.flatten(1).contiguous(), operand.contiguous()
    work = others.numel() * index.shape[0] // 4
    launch(
        make(width if width < UNROLL_BELOW else 0), points, work, width, index, *operands, result
    )


@cache
def _dots_loop(unrolled: int) -> Kernel:
    def loop(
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

    return loop


@cache
def _weighted_sum_loop(unrolled: int) -> Kernel:
    def loop(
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

    return loop
