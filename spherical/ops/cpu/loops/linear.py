"""`DegreeMap` and the gradient of its weights, as CPU loops."""

from typing import Any

from spherical.ops.cpu.loops.product import clear, product
from spherical.ops.cpu.loops.simd import Pointer, inlined, jit


@jit
def map_loop(
    start: int, stop: int, scratch: Pointer, reals: Any, integers: Any, sizes: Any
) -> None:
    x, y, weights = reals
    degrees, _, inputs, outputs, step = sizes
    for degree in range(degrees):
        first, last = _rows(degree, start, stop, sizes)
        right = weights + degree * inputs * outputs, outputs
        for row in range(first, last, step):
            left, shape = (x + row * inputs, inputs, 1), (min(step, last - row), inputs, outputs)
            product(left, right, (y + row * outputs, outputs), shape, 0)


@jit
def weight_gradient_loop(
    start: int, stop: int, sums: Pointer, reals: Any, integers: Any, sizes: Any
) -> None:
    x, gradient = reals
    degrees, _, inputs, outputs, step = sizes
    clear(sums, degrees * inputs * outputs)
    for degree in range(degrees):
        first, last = _rows(degree, start, stop, sizes)
        result = sums + degree * inputs * outputs, outputs
        for row in range(first, last, step):
            left, shape = (x + row * inputs, 1, inputs), (inputs, min(step, last - row), outputs)
            product(left, (gradient + row * outputs, outputs), result, shape, 1)


@inlined
def _rows(degree: int, start: int, stop: int, sizes: Any) -> tuple[int, int]:
    """Those of a degree that fall to this thread."""
    _, batch, _, _, step = sizes
    following = degree + 1
    return max(degree * degree * batch, start * step), min(
        following * following * batch, stop * step
    )
