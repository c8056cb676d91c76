"""`SoapDirections` as one CPU loop. A task is one matrix."""

from typing import Any

from numba import float32

from spherical.ops.cpu.loops.product import product
from spherical.ops.cpu.loops.simd import Pointer, inlined, jit, load_first, sqrt, store_first, zeros
from spherical.ops.cpu.loops.transpose import transpose


@inlined
def soap_loop(
    start: int, stop: int, scratch: Pointer, reals: Any, integers: Any, sizes: Any
) -> None:
    gradients, directions, state, rates = reals
    for_mean, for_square, epsilon = rates[0], rates[1], rates[2]
    zero, turned, spare = zeros(1), scratch, scratch + sizes[0]
    for task in range(start, stop):
        # The shape, the size of each side's basis, and where the gradient and the state start.
        own = integers[0] + 6 * task
        count, gradient, direction = own[0] * own[1], gradients + own[4], directions + own[4]
        mean = state + own[5]
        square, sides = mean + count, mean + 2 * count
        transpose((gradient, own[1]), (spare, own[0]), own[0], own[1])
        for axis in range(2):
            size, depth = own[2 + axis], own[1 - axis]
            covariance, rows = sides + axis * 2 * own[2] * own[2], gradient if axis else spare
            for at in range(size * size):
                covariance[at] *= float32(1) - for_square
            product((rows, 1, size), (rows, size), (covariance, size), (size, depth, size), 1)
        for at in range(count):
            mean[at] += (gradient[at] - mean[at]) * for_mean
        _turn(gradient, turned, spare, sides, own, 0)
        _turn(mean, direction, spare, sides, own, 0)
        for at in range(count):
            square[at] += (turned[at] * turned[at] - square[at]) * for_square
        for at in range(0, count, len(zero)):
            rms = sqrt(load_first(zero, square + at, count - at)) + epsilon
            store_first(
                direction + at, load_first(zero, direction + at, count - at) / rms, count - at
            )
        _turn(direction, direction, spare, sides, own, 1)


@jit
def _turn(
    source: Pointer, target: Pointer, spare: Pointer, sides: Pointer, own: Pointer, back: int
) -> None:
    """Twice: take the rows into their basis, or ``back`` out of it, and transpose."""
    for axis in range(2):
        rows, columns, size = own[axis], own[1 - axis], own[2 + axis]
        if size:
            basis = sides + (axis * 2 * own[2] * own[2] + size * size)
            left = (basis, size if back else 1, 1 if back else size)
            product(left, (source, columns), (spare, columns), (rows, rows, columns), 0)
        else:
            for at in range(rows * columns):
                spare[at] = source[at]
        transpose((spare, columns), (target, rows), rows, columns)
        source = target
