"""A ring transform's step in latitude, between a panel's coefficients and its waves.

Each order is a matrix product. It leaves out the corner of the table that is as good as zero,
and fetches what the next order needs while it multiplies.
"""

from typing import Any

from spherical.ops.cpu.loops.fft import PANEL, PANEL_REGISTERS
from spherical.ops.cpu.loops.simd import (
    Lanes,
    Pointer,
    inlined,
    jit,
    load,
    load_first,
    prefetch,
    separate,
    store,
    store_first,
    zeros,
)
from spherical.ops.cpu.target import LANES

# Two registers for each of these rows, two of the other operand and a scalar make 15 registers.
ROWS, STRIP = 6, 2 * LANES
UNPACKED_RINGS = 48


@jit
def latitude_step(
    orders: tuple[int, int], coefficients: Any, waves: Any, terms: Pointer, tables: Any,
    rings: int, to_samples: int,
) -> None:  # fmt: skip
    """For a range of ``orders``. The ``terms`` of one order pass through scratch space."""
    table, forward, backward, layout = tables
    start, ring_step, degrees, halves, components = waves
    row = 2 * components * PANEL
    for order in range(*orders):
        about = layout + (rings + (5 + rings) * order)
        padded, count, slot, first = about[1], about[2], about[3], about[4]
        for half in range(halves):
            own, parts = table + (about[0] + half * rings * padded), terms + half * padded * row
            sums = start + (order * halves + half) * row, ring_step, halves * row
            shape = first, rings, count, padded, row
            # Each half fetches every other degree of the next order.
            degree = order + 1 + half
            following = coefficients, order + 1, degree, halves, degrees, components
            ahead = own + (halves * rings + first) * padded, following
            if to_samples:
                at = slot + half * padded * 2 * components
                _gather_terms(parts, at, count * 2 * components, forward, coefficients)
                _sum_terms(own, about + 5, parts, sums, shape, ahead)
            else:
                # Rings lie pages apart, which would cost every tile their addresses' translation.
                packed = sums[:2]
                if rings > UNPACKED_RINGS:
                    packed = terms + halves * padded * row, row
                    for at in range(0, row, PANEL):
                        _pack(sums[0] + at, ring_step, packed[0] + at, row, first, rings)
                _sum_rings(own, about + 5, parts, packed, sums, shape, ahead)
        if not to_samples:
            for part in range(components):
                _scatter_terms(terms, slot, order, degrees, part, backward, coefficients)


@separate
def _pack(source: Pointer, apart: int, target: Pointer, row: int, first: int, rings: int) -> None:
    for ring in range(first, rings):
        store(target + ring * row, load(zeros(PANEL_REGISTERS), source + ring * apart))


@separate
def _gather_terms(terms: Pointer, first: int, count: int, links: Any, coefficients: Any) -> None:
    for at in range(count):
        store(terms + at * PANEL, _mixed(links, first + at, coefficients, 0))


@separate
def _scatter_terms(
    terms: Pointer, slot: int, order: int, degrees: int, part: int, links: Any, coefficients: Any
) -> None:
    (start, columns, width), source = coefficients, (terms, PANEL, PANEL)
    # The links are in the order of this loop, which is not that of the coefficients.
    number = part * degrees * (degrees + 1) + order * (2 * degrees + 1 - order)
    for degree in range(order, degrees):
        middle = part * degrees * degrees + degree * (degree + 1)
        cosine, sine = start + (middle + order) * columns, start + (middle - order) * columns
        store_first(cosine, _mixed(links, number, source, slot), width)
        store_first(sine, _mixed(links, number + 1, source, slot), width)
        number += 2


@inlined
def _mixed(links: Any, number: int, source: Any, first: int) -> Lanes:
    """The sum of at most three of the source's rows, each times a factor."""
    count = links[2]
    total = _linked(links, number * count, source, first)
    if count > 1:
        total += _linked(links, number * count + 1, source, first)
    if count > 2:
        total += _linked(links, number * count + 2, source, first)
    return total


@inlined
def _linked(links: Any, link: int, source: Any, first: int) -> Lanes:
    # A spare link has row 0 and factor 0.
    (rows, factors, _), (start, step, width) = links, source
    at = start + max(rows[link] - first, 0) * step
    return load_first(zeros(PANEL_REGISTERS), at, width) * factors[link]


@separate
def _sum_terms(
    table: Pointer, onset: Pointer, terms: Pointer, sums: Any, shape: Any, ahead: Any
) -> None:
    """The tile that is not full comes last, at the pole, where the fewest terms count."""
    first, rings, count, padded, row = shape
    pace = ROWS * STRIP // row + 1
    for end in range(rings, first, -ROWS):
        ring, term = max(end - ROWS, first), onset[end - 1]
        left, depth = (table + (ring * padded + term), padded, 1), count - term
        _fetch_coefficients(ahead[1], rings - end)
        for lane in range(0, row, STRIP):
            right = terms + (term * row + lane), row
            result = sums[0] + (ring * sums[1] + lane), sums[1], sums[2]
            fetched = ahead[0] + ((ring - first) * padded + lane * ROWS * padded // row), pace
            _tile(left, right, result, end - ring, depth, fetched)


@separate
def _sum_rings(
    table: Pointer, onset: Pointer, terms: Pointer, packed: Any, sums: Any, shape: Any,
    ahead: Any,
) -> None:  # fmt: skip
    first, rings, count, padded, row = shape
    ring, pace, fetched, done = first, ROWS * STRIP // row + 1, ahead[0], 0
    share = (rings - first) * ROWS // max(count, 1) + 1
    for end in range(count, 0, -ROWS):
        term = max(end - ROWS, 0)
        while ring < rings and onset[ring] >= end:
            ring += 1
        left, depth = (table + (ring * padded + term), 1, padded), rings - ring
        _fetch_coefficients(ahead[1], count - end)
        for lane in range(0, row, STRIP):
            # Each tile fetches the next order's waves on a few more rings.
            following = sums[0] + (sums[2] + lane), sums[1]
            for at in range(first + done, min(first + done + share, rings)):
                prefetch(following[0] + at * following[1])
            right, result = (
                (packed[0] + (ring * packed[1] + lane), packed[1]),
                (terms + (term * row + lane), row, 0),
            )
            _tile(left, right, result, end - term, depth, (fetched, pace))
            fetched = fetched + depth * pace
        done += share


@inlined
def _fetch_coefficients(following: Any, done: int) -> None:
    """`ROWS` more degrees."""
    (start, columns, _), order, lowest, step, degrees, components = following
    for row in range(ROWS):
        degree = lowest + (done + row) * step
        if degree < degrees:
            middle = start + degree * (degree + 1) * columns
            prefetch(middle + order * columns)
            prefetch(middle + -order * columns)
            if components == 2:
                prefetch(middle + (degrees * degrees + order) * columns)
                prefetch(middle + (degrees * degrees - order) * columns)


@inlined
def _tile(left: Any, right: Any, result: Any, rows: int, depth: int, fetched: Any) -> None:
    """A strip of ``left @ right``, for at most `ROWS` rows. Past the end, the last is done again.

    The other two operands are a pointer, the step between rows, and how far ahead to fetch.
    """
    zero, last, (a0, down, across) = zeros(2), rows - 1, left
    r1, r2, r3, r4 = min(1, last), min(2, last), min(3, last), min(4, last)
    a1, a2, a3 = a0 + r1 * down, a0 + r2 * down, a0 + r3 * down
    a4, a5 = a0 + r4 * down, a0 + last * down
    s0 = s1 = s2 = s3 = s4 = s5 = zero
    for inner in range(depth):
        source, at = right[0] + inner * right[1], inner * across
        prefetch(fetched[0] + inner * fetched[1])
        b = load(zero, source)
        s0, s1, s2 = s0 + b * a0[at], s1 + b * a1[at], s2 + b * a2[at]
        s3, s4, s5 = s3 + b * a3[at], s4 + b * a4[at], s5 + b * a5[at]
    _put(result, 0, s0)
    _put(result, r1, s1)
    _put(result, r2, s2)
    _put(result, r3, s3)
    _put(result, r4, s4)
    _put(result, last, s5)


@inlined
def _put(result: Any, row: int, value: Lanes) -> None:
    target = result[0] + row * result[1]
    store(target, value)
    if result[2]:
        prefetch(target + result[2])
