"""`gelu`, `Standardise` and their gradients as CPU loops."""

import math
from typing import Any

from numba import float32

from spherical.ops.cpu.loops.simd import (
    Pointer,
    exp,
    inlined,
    load_first,
    maximum,
    minimum,
    sqrt,
    store_first,
    zeros,
)

# Beyond this the tail is under 1e-10. Left to fall, it would make denormals, which are very slow.
FLAT_FROM = 6.5


@inlined
def gelu_loop(
    start: int, stop: int, scratch: Pointer, reals: Any, integers: Any, sizes: Any
) -> None:
    values, gradient, result = reals
    count, step, back = sizes
    zero = zeros(4)
    for at in range(start * step, min(stop * step, count), len(zero)):
        x = load_first(zero, values + at, count - at)
        size = minimum(maximum(x, zero - x), FLAT_FROM)
        bell = exp(size * size * -0.5)
        # Φ(−|x|) to 1e-7: Abramowitz and Stegun's formula 7.1.26.
        t = 1.0 / (size * (0.3275911 / 2**0.5) + 1.0)
        series = ((t * 1.061405429 - 1.453152027) * t + 1.421413741) * t - 0.284496736
        tail = (series * t + 0.254829592) * t * 0.5 * bell
        if back:
            sign = minimum(maximum(x * 1e30, -1.0), 1.0)
            slope = sign * (0.5 - tail + size * bell * (2 * math.pi) ** -0.5) + 0.5
            made = slope * load_first(zero, gradient + at, count - at)
        else:
            made = maximum(x, 0.0) - size * tail
        store_first(result + at, made, count - at)


@inlined
def standardise_loop(
    start: int, stop: int, scratch: Pointer, reals: Any, integers: Any, sizes: Any
) -> None:
    """The moments are each column's mean, then its scale, which holds the floor at first."""
    field, gradient, moments, shares, result = reals
    points, columns, step, back = sizes
    for first in range(start * step, min(stop * step, columns), step):
        ends = field + first, gradient + first, result + first
        own = moments + first, moments + (columns + first)
        shape = points, columns, min(step, columns - first)
        if back:
            _standardise_back(ends, own, shares, (scratch, scratch + step), shape)
        else:
            _standardise(ends, own, shares, shape)


@inlined
def _standardise(ends: Any, moments: Any, shares: Pointer, shape: Any) -> None:
    (field, _, result), (mean, scale), (points, apart, count) = ends, moments, shape
    zero = zeros(1)
    for at in range(count):
        mean[at] = 0
    for point in range(points):
        row, share = field + point * apart, shares[point]
        for at in range(count):
            mean[at] += row[at] * share
    for point in range(points):
        row, share = field + point * apart, shares[point]
        for at in range(count):
            scale[at] += (row[at] - mean[at]) * (row[at] - mean[at]) * share
    for at in range(0, count, len(zero)):
        store_first(scale + at, 1.0 / sqrt(load_first(zero, scale + at, count - at)), count - at)
    for point in range(points):
        row, made = field + point * apart, result + point * apart
        for at in range(count):
            made[at] = (row[at] - mean[at]) * scale[at]


@inlined
def _standardise_back(ends: Any, moments: Any, shares: Pointer, sums: Any, shape: Any) -> None:
    (field, gradient, result), (mean, scale), (points, apart, count) = ends, moments, shape
    total, along = sums
    for at in range(count):
        total[at] = along[at] = float32(0)
    for point in range(points):
        row, given = field + point * apart, gradient + point * apart
        for at in range(count):
            total[at] += given[at]
            along[at] += given[at] * (row[at] - mean[at])
    for at in range(count):
        along[at] *= scale[at] * scale[at]
    for point in range(points):
        row, given, made = field + point * apart, gradient + point * apart, result + point * apart
        share = shares[point]
        for at in range(count):
            shared = total[at] + along[at] * (row[at] - mean[at])
            made[at] = (given[at] - shared * share) * scale[at]
