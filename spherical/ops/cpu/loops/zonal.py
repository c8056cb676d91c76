"""A chain's `ZonalStep` and its gradient, on one task's stages."""

from typing import Any

from spherical.ops.cpu.loops.addresses import reals_at
from spherical.ops.cpu.loops.product import clear, product
from spherical.ops.cpu.loops.simd import (
    Lanes,
    Pointer,
    inlined,
    jit,
    load_first,
    store_first,
    zeros,
)
from spherical.ops.cpu.loops.transpose import transpose


@inlined
def apply_filter(step: Pointer, given: Pointer, made: Pointer, matrix: Pointer, items: int) -> None:
    inputs, outputs, apart = step[2], step[4], step[1] * items
    for degree in range(step[6]):
        first, count = degree * degree * items, (2 * degree + 1) * items
        _matrix(step, degree, matrix)
        shape = outputs, inputs, count
        product((matrix, 1, outputs), (given + first, apart), (made + first, apart), shape, 0)


@inlined
def filter_back(step: Pointer, ends: Any, sums: Pointer, matrix: Pointer, items: int) -> None:
    given, _, d_given, d_made = ends
    inputs, outputs, apart = step[2], step[4], step[1] * items
    turned = matrix + inputs * outputs
    for degree in range(step[6]):
        first, count = degree * degree * items, (2 * degree + 1) * items
        _matrix(step, degree, matrix)
        shape = inputs, outputs, count
        product((matrix, outputs, 1), (d_made + first, apart), (d_given + first, apart), shape, 0)
        transpose((d_made + first, apart), (turned, outputs), outputs, count)
        shape = inputs, count, outputs
        product((given + first, apart, 1), (turned, outputs), (matrix, outputs), shape, 0)
        _matrix_back(step, degree, matrix, sums)


@inlined
def _matrix(step: Pointer, degree: int, matrix: Pointer) -> None:
    """One degree of the spectrum. Each knot has a matrix, or else gains for the one matrix."""
    outputs, size, knots = step[4], step[2] * step[4], step[7]
    weight, shares = reals_at(step[8]), reals_at(step[10]) + degree * knots
    if step[9]:
        zero = zeros(1)
        for at in range(0, outputs, len(zero)):
            gain, count = _gain(zero, step, shares, at), outputs - at
            for own in range(at, size, outputs):
                store_first(matrix + own, load_first(zero, weight + own, count) * gain, count)
        return
    clear(matrix, size)
    for knot in range(knots):
        _add_scaled(weight + knot * size, shares[knot], matrix, size)


@inlined
def _matrix_back(step: Pointer, degree: int, d_matrix: Pointer, sums: Pointer) -> None:
    outputs, size, knots = step[4], step[2] * step[4], step[7]
    weight, shares, zero = reals_at(step[8]), reals_at(step[10]) + degree * knots, zeros(1)
    if not step[9]:
        for knot in range(knots):
            _add_scaled(d_matrix, shares[knot], sums + knot * size, size)
        return
    for at in range(0, outputs, len(zero)):
        gain, count, d_gain = _gain(zero, step, shares, at), outputs - at, zero
        for own in range(at, size, outputs):
            given = load_first(zero, d_matrix + own, count)
            d_gain += given * load_first(zero, weight + own, count)
            store_first(sums + own, load_first(zero, sums + own, count) + given * gain, count)
        for knot in range(knots):
            total = sums + (size + knot * outputs + at)
            store_first(total, load_first(zero, total, count) + d_gain * shares[knot], count)


@inlined
def _gain(zero: Lanes, step: Pointer, shares: Pointer, at: int) -> Lanes:
    gain, outputs = zero, step[4]
    for knot in range(step[7]):
        own = reals_at(step[9]) + (knot * outputs + at)
        gain += load_first(zero, own, outputs - at) * shares[knot]
    return gain


@jit
def _add_scaled(source: Pointer, share: float, target: Pointer, count: int) -> None:
    for at in range(count if share else 0):
        target[at] += source[at] * share
