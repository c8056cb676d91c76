"""A ring transform's step in longitude, between a panel's waves and its samples.

The even and the odd half of a pair of rings are the real and the imaginary part of one FFT.
"""

from typing import Any

from spherical.ops.cpu.loops.fft import ENTRY, PANEL, PANEL_REGISTERS, both, fft, read, times, write
from spherical.ops.cpu.loops.simd import (
    Lanes,
    Pointer,
    inlined,
    jit,
    load_first,
    prefetch,
    separate,
    store,
    store_first,
    zeros,
)
from spherical.ops.cpu.target import LANES

# Samples are fetched this many points before they are used.
AHEAD = 24


@jit
def longitude_step(
    rings: tuple[int, int], samples: Any, waves: Any, scratch: Pointer, tables: Any,
    to_samples: int, weighted: int,
) -> None:  # fmt: skip
    """For a range of ``rings``, and on each as many orders as ``reach`` says."""
    roots, phases, factors, layout, reach = tables
    start, columns, width = samples
    _, ring_step, orders, halves, components = waves
    for ring in range(*rings):
        about, own = layout + (1 + 4 * ring), factors + 3 * ring
        length, places = about[0], layout + about[3]
        members, signs = (layout + about[1], layout + about[2]), (own[1], own[2])
        weight = own[0] if weighted else own[1] * own[1]
        circle = scratch, length, places
        turns = phases + 2 * orders * ring, weight, reach[ring]
        for component in range(components):
            rows = start + component * layout[0] * columns, columns, width
            sums = waves[0] + (ring * ring_step + component * PANEL), halves, components * PANEL
            if to_samples:
                _spread_waves(sums, circle, turns)
            elif weight:
                _gather(rows, members, signs, circle)
            else:
                # A ring with no weight may hold anything.
                _clear(scratch, 0, length)
            fft(scratch, length, places + length, roots + 2 * places[-1], scratch + length * ENTRY)
            if to_samples:
                _scatter(rows, members, signs, circle)
            else:
                _collect_waves(sums, circle, turns)


@separate
def _clear(values: Pointer, start: int, stop: int) -> None:
    for at in range(start * ENTRY, stop * ENTRY, PANEL):
        store(values + at, zeros(PANEL_REGISTERS))


@separate
def _gather(rows: Any, members: Any, signs: Any, circle: Any) -> None:
    (start, columns, width), (values, length, _) = rows, circle
    zero = zeros(PANEL_REGISTERS)
    for j in range(length):
        _fetch_ahead(rows, members, min(j + AHEAD, length - 1))
        own = load_first(zero, start + members[0][j] * columns, width)
        image = load_first(zero, start + members[1][j] * columns, width) * signs[1]
        write(values + j * ENTRY, (own + image, own * signs[0] - image))


@separate
def _scatter(rows: Any, members: Any, signs: Any, circle: Any) -> None:
    (start, columns, width), (values, length, places) = rows, circle
    for j in range(length):
        _fetch_ahead(rows, members, min(j + AHEAD, length - 1))
        even, odd = read(zeros(PANEL_REGISTERS), values + places[j] * ENTRY)
        # A ring with no mirror image stands in for it, and is then written over.
        store_first(start + members[1][j] * columns, even - odd, width)
        store_first(start + members[0][j] * columns, even + odd * signs[0], width)


@inlined
def _fetch_ahead(rows: Any, members: Any, j: int) -> None:
    prefetch(rows[0] + members[0][j] * rows[1])
    prefetch(rows[0] + members[1][j] * rows[1])


@separate
def _collect_waves(sums: Any, circle: Any, turns: Any) -> None:
    (at, halves, apart), (values, length, places), (phases, weight, orders) = sums, circle, turns
    zero, up, down = zeros(1), 0, 0
    for order in range(orders):
        real, imaginary = phases[2 * order] * weight, phases[2 * order + 1] * weight
        ahead, behind = values + places[up] * ENTRY, values + places[down] * ENTRY
        for lane in range(0, PANEL, LANES):
            total, difference = both(read(zero, ahead + lane), read(zero, behind + lane))
            write(at + lane, times((total[0], difference[1]), real, imaginary), apart)
            if halves == 2:
                odd = times((difference[0], total[1]), imaginary, -real)
                write(at + (2 * apart + lane), odd, apart)
        at = at + 2 * halves * apart
        up, down = _following(up, down, length)


@separate
def _spread_waves(sums: Any, circle: Any, turns: Any) -> None:
    """The transpose of `_collect_waves`. The same FFT follows, so the frequencies are negated."""
    (at, halves, apart), (values, length, _), (phases, weight, orders) = sums, circle, turns
    zero, up, down = zeros(1), 0, 0
    # The orders from 1 to this one are the first to reach their frequencies.
    fresh = max(min(orders - 1, (length - 1) // 2), 0)
    _clear(values, 0, 1)
    _clear(values, fresh + 1, length - fresh)
    for order in range(orders):
        real, imaginary = phases[2 * order] * weight, phases[2 * order + 1] * weight
        kept = not 0 < order <= fresh
        for lane in range(0, PANEL, LANES):
            even, odd = times(read(zero, at + lane, apart), real, -imaginary), (zero, zero)
            if halves == 2:
                odd = times(read(zero, at + (2 * apart + lane), apart), imaginary, real)
            _add(values + (down * ENTRY + lane), even[0] + odd[0], even[1] + odd[1], kept)
            _add(values + (up * ENTRY + lane), even[0] - odd[0], odd[1] - even[1], kept)
        at = at + 2 * halves * apart
        up, down = _following(up, down, length)


@inlined
def _add(at: Pointer, real: Lanes, imaginary: Lanes, kept: bool) -> None:
    if kept:
        before = read(real, at)
        real, imaginary = before[0] + real, before[1] + imaginary
    write(at, (real, imaginary))


@inlined
def _following(up: int, down: int, length: int) -> tuple[int, int]:
    """The next order's frequency and its negative, which wrap around on a short ring."""
    return up + 1 if up + 1 < length else 0, down - 1 if down else length - 1
