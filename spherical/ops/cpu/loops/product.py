"""The matrix product inside every loop, tiled for operands that are already in cache."""

from spherical.ops.cpu.loops.simd import (
    Lanes,
    Pointer,
    inlined,
    jit,
    load_first,
    store_first,
    zeros,
)
from spherical.ops.cpu.target import REGISTERS

# Six rows of sums, a row of the right operand and one scalar must fit in the registers.
WIDEST = 4 if REGISTERS == 32 else 2

Strided = tuple[Pointer, int, int]
Rows = tuple[Pointer, int]


@jit
def product(
    left: Strided, right: Rows, result: Rows, shape: tuple[int, int, int], add: int
) -> None:
    """``result = left @ right``, or ``+=`` if ``add``, for a shape (rows, depth, columns).

    An operand is a pointer and the step between its rows. The left has a step between its
    columns too, so that it can be transposed.
    """
    rows, depth, columns = shape
    narrow, wide = zeros(1), zeros(WIDEST)
    for at in range(0, columns, len(wide)):
        count = min(columns - at, len(wide))
        source, target = (right[0] + at, right[1]), (result[0] + at, result[1])
        if count <= len(narrow):
            _strip(narrow, left, source, target, rows, depth, count, add)
        elif count <= 2 * len(narrow):
            _strip(zeros(2), left, source, target, rows, depth, count, add)
        else:
            _strip(wide, left, source, target, rows, depth, count, add)


@jit
def _strip(
    zero: Lanes, left: Strided, right: Rows, result: Rows, rows: int, depth: int, count: int,
    add: int,
) -> None:  # fmt: skip
    for row in range(0, rows, 6):
        # Past the end, the last row is done again.
        a0, c0, s0 = _start_row(zero, left, result, row, count, add)
        a1, c1, s1 = _start_row(zero, left, result, min(row + 1, rows - 1), count, add)
        a2, c2, s2 = _start_row(zero, left, result, min(row + 2, rows - 1), count, add)
        a3, c3, s3 = _start_row(zero, left, result, min(row + 3, rows - 1), count, add)
        a4, c4, s4 = _start_row(zero, left, result, min(row + 4, rows - 1), count, add)
        a5, c5, s5 = _start_row(zero, left, result, min(row + 5, rows - 1), count, add)
        for inner in range(depth):
            b, at = load_first(zero, right[0] + inner * right[1], count), inner * left[2]
            s0, s1, s2 = s0 + b * a0[at], s1 + b * a1[at], s2 + b * a2[at]
            s3, s4, s5 = s3 + b * a3[at], s4 + b * a4[at], s5 + b * a5[at]
        store_first(c0, s0, count)
        store_first(c1, s1, count)
        store_first(c2, s2, count)
        store_first(c3, s3, count)
        store_first(c4, s4, count)
        store_first(c5, s5, count)


@inlined
def _start_row(
    zero: Lanes, left: Strided, result: Rows, row: int, count: int, add: int
) -> tuple[Pointer, Pointer, Lanes]:
    target = result[0] + row * result[1]
    return left[0] + row * left[1], target, load_first(zero, target, count) if add else zero


@jit
def copy(source: Pointer, target: Pointer, count: int) -> None:
    zero = zeros(1)
    for at in range(0, count, len(zero)):
        store_first(target + at, load_first(zero, source + at, count - at), count - at)


@jit
def clear(values: Pointer, count: int) -> None:
    for at in range(count):
        values[at] = 0
