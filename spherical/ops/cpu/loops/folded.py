"""`FoldedProduct` as one CPU loop: a panel of columns goes through every step while in cache."""

from typing import Any

from spherical.ops.cpu.loops.product import copy, product
from spherical.ops.cpu.loops.simd import (
    Lanes,
    Pointer,
    inlined,
    jit,
    load_first,
    store,
    store_first,
    zeros,
)


@jit
def folded_loop(
    start: int, stop: int, scratch: Pointer, reals: Any, integers: Any, sizes: Any
) -> None:
    source, target, blocks, factors = reals
    counts = integers[0]
    columns, panel, chunk, transpose = sizes
    points, slots = counts[8], counts[9]
    images, members = counts + 10, counts + (10 + 8 * points)
    samples, coefficients = (source, target) if transpose else (target, source)
    for task in range(start, stop):
        first = task * panel
        width = min(panel, columns - first)
        step = -(-width // 16) * 16
        packed, parts = scratch, scratch + 8 * slots * step
        if not transpose:
            _pack(coefficients + first, columns, packed, step, members, counts, slots, width, False)
        for point in range(0, points, chunk):
            size = min(chunk, points - point)
            rows = samples + first, columns, images + point, factors + point, points
            if transpose:
                fold(rows, parts, size, step, width)
            for parity in range(8):
                block, count = blocks + (parity * points + point) * slots, counts[parity]
                own, part = packed + parity * slots * step, parts + parity * size * step
                if transpose:
                    product(
                        (block, 1, slots), (part, step), (own, step), (count, size, width), point
                    )
                else:
                    product((block, slots, 1), (own, step), (part, step), (size, count, width), 0)
            if not transpose:
                unfold(rows, parts, size, step, width)
        if transpose:
            _pack(coefficients + first, columns, packed, step, members, counts, slots, width, True)


@jit
def _pack(
    coefficients: Pointer, columns: int, packed: Pointer, step: int, members: Pointer,
    counts: Pointer, slots: int, width: int, back: bool,
) -> None:  # fmt: skip
    """Sort the coefficients by class, or put them ``back``."""
    for parity in range(8):
        for slot in range(parity * slots, parity * slots + counts[parity]):
            row, own = coefficients + members[slot] * columns, packed + slot * step
            if back:
                copy(own, row, width)
            else:
                copy(row, own, width)


@jit
def fold(rows: Any, parts: Pointer, size: int, step: int, width: int) -> None:
    """From the images of ``size`` points to ``parts``, which is ``(classes, size, step)``."""
    zero = zeros(1)
    for point in range(size):
        images, signs = _images(rows, point)
        for at in range(0, width, len(zero)):
            count = width - at
            sums = hadamard(
                load_first(zero, images[0] + at, count) * signs[0],
                load_first(zero, images[1] + at, count) * signs[1],
                load_first(zero, images[2] + at, count) * signs[2],
                load_first(zero, images[3] + at, count) * signs[3],
                load_first(zero, images[4] + at, count) * signs[4],
                load_first(zero, images[5] + at, count) * signs[5],
                load_first(zero, images[6] + at, count) * signs[6],
                load_first(zero, images[7] + at, count) * signs[7],
            )
            for parity in range(8):
                store(parts + (parity * size + point) * step + at, sums[parity])


@jit
def unfold(rows: Any, parts: Pointer, size: int, step: int, width: int) -> None:
    zero, apart = zeros(1), size * step
    for point in range(size):
        images, signs = _images(rows, point)
        for at in range(0, width, len(zero)):
            part, count = parts + point * step + at, width - at
            sums = hadamard(
                load_first(zero, part, count),
                load_first(zero, part + apart, count),
                load_first(zero, part + 2 * apart, count),
                load_first(zero, part + 3 * apart, count),
                load_first(zero, part + 4 * apart, count),
                load_first(zero, part + 5 * apart, count),
                load_first(zero, part + 6 * apart, count),
                load_first(zero, part + 7 * apart, count),
            )
            for flip in range(8):
                if signs[flip]:
                    store_first(images[flip] + at, sums[flip] * signs[flip], count)


@inlined
def _images(rows: Any, point: int) -> Any:
    """Where the point's eight images start, and their signs."""
    start, step, images, signs, points = rows
    a, b, c, d, e, f, g, h = _eight(images + point, points)
    low = start + a * step, start + b * step, start + c * step, start + d * step
    high = start + e * step, start + f * step, start + g * step, start + h * step
    return low + high, _eight(signs + point, points)


@inlined
def _eight(at: Pointer, n: int) -> Any:
    return at[0], at[n], at[2 * n], at[3 * n], at[4 * n], at[5 * n], at[6 * n], at[7 * n]


@inlined
def hadamard(a: Lanes, b: Lanes, c: Lanes, d: Lanes, e: Lanes, f: Lanes, g: Lanes, h: Lanes) -> Any:
    """Multiply by `CHARACTERS`: the flip of x, then of y, then of z."""
    a, b, c, d, e, f, g, h = a + b, a - b, c + d, c - d, e + f, e - f, g + h, g - h
    a, b, c, d, e, f, g, h = a + c, b + d, a - c, b - d, e + g, f + h, e - g, f - h
    return a + e, b + f, c + g, d + h, a - e, b - f, c - g, d - h
