"""A ring transform's step in latitude, between a panel's coefficients and its waves.

Each order is a matrix product. It leaves out the corner of the table that is as good as zero,
and fetches what the next order needs while it multiplies.
"""

from typing import Any

from spherical.ops.cpu.loops.fft import PANEL, PANEL_REGISTERS
from spherical.ops.cpu.loops.simd import (
    Pointer,
    inlined,
    jit,
    load,
    load_first,
    prefetch,
    store,
    store_first,
    zeros,
)

# Two registers for each of these rows, two of the other operand and a scalar make 15 registers.
ROWS = 6


@jit
def latitude_step(
    orders: tuple[int, int, int], coefficients: Any, waves: Any, terms: Pointer, tables: Any,
    rings: int, to_samples: int,
) -> None:  # fmt: skip
    """For a range of ``orders``. The ``terms`` of one order pass through scratch space."""
    table, forward, backward, layout = tables
    start, ring_step, _, halves, components = waves
    row = 2 * components * PANEL
    for order in range(*orders):
        about = layout + (rings + (5 + rings) * order)
        offset, padded, count, slot, first = about[0], about[1], about[2], about[3], about[4]
        onset = about + 5
        if to_samples:
            for term in range(count):
                for half in range(halves):
                    local = (half * padded + term) * 2 * components
                    for at in range(local, local + 2 * components):
                        value = _mixed(forward, slot + at, coefficients, 0)
                        store(terms + at * PANEL, value)
        for half in range(halves):
            own = table + (offset + half * rings * padded)
            parts = terms + half * padded * row
            sums = start + (order * halves + half) * row
            ahead = orders[2] * halves * rings * padded
            if to_samples:
                for end in range(rings, first, -ROWS):
                    ring, term = max(end - ROWS, first), onset[end - 1]
                    left = own + (ring * padded + term), padded, 1
                    right, result = (parts + term * row, row), (sums + ring * ring_step, ring_step)
                    _tiles(
                        left,
                        right,
                        result,
                        end - ring,
                        count - term,
                        row,
                        own + (ring * padded + ahead),
                    )
            else:
                ring = first
                for end in range(count, 0, -ROWS):
                    term = max(end - ROWS, 0)
                    while ring < rings and onset[ring] >= end:
                        ring += 1
                    left = own + (ring * padded + term), 1, padded
                    right, result = (sums + ring * ring_step, ring_step), (parts + term * row, row)
                    _tiles(
                        left,
                        right,
                        result,
                        end - term,
                        rings - ring,
                        row,
                        own + (term * rings + ahead),
                    )
        if not to_samples:
            _finish(order, orders[1], components, backward, terms, slot, coefficients)


@inlined
def _mixed(links: Any, number: int, source: Any, first: int) -> Any:
    """The sum of a few of the source's rows, each times a factor."""
    (rows, factors, count), (start, step, width) = links, source
    total = zeros(PANEL_REGISTERS)
    for link in range(number * count, (number + 1) * count):
        if factors[link]:
            total += load_first(total, start + (rows[link] - first) * step, width) * factors[link]
    return total


@jit
def _finish(
    order: int, degrees: int, components: int, links: Any, terms: Pointer, slot: int,
    coefficients: Any,
) -> None:  # fmt: skip
    start, columns, width = coefficients
    for degree in range(order, degrees):
        for part in range(components):
            middle = part * degrees * degrees + degree * (degree + 1)
            for number in range(middle - order, middle + order + 1, max(2 * order, 1)):
                value = _mixed(links, number, (terms, PANEL, PANEL), slot)
                store_first(start + number * columns, value, width)


@inlined
def _tiles(
    left: Any, right: Any, result: Any, rows: int, depth: int, width: int, ahead: Pointer
) -> None:
    """``result = left @ right``, for at most `ROWS` rows. Past the end, the last is done again."""
    zero, last = zeros(2), rows - 1
    r1, r2, r3, r4, r5 = min(1, last), min(2, last), min(3, last), min(4, last), last
    a0, (_, down, across) = left[0], left
    a1, a2, a3, a4, a5 = (
        a0 + r1 * down,
        a0 + r2 * down,
        a0 + r3 * down,
        a0 + r4 * down,
        a0 + r5 * down,
    )
    for lane in range(0, width, len(zero)):
        s0 = s1 = s2 = s3 = s4 = s5 = zero
        for inner in range(depth):
            prefetch(ahead + inner * ROWS)
            b, at = load(zero, right[0] + (inner * right[1] + lane)), inner * across
            s0, s1, s2 = s0 + b * a0[at], s1 + b * a1[at], s2 + b * a2[at]
            s3, s4, s5 = s3 + b * a3[at], s4 + b * a4[at], s5 + b * a5[at]
        target, step = result[0] + lane, result[1]
        store(target, s0)
        store(target + r1 * step, s1)
        store(target + r2 * step, s2)
        store(target + r3 * step, s3)
        store(target + r4 * step, s4)
        store(target + r5 * step, s5)
