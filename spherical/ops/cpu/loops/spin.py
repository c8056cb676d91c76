"""`ActivateSpins` and its gradient as CPU loops.

A column is one feature of one item. A panel of columns goes to the grid and back while in cache.
"""

import math
from typing import Any

from spherical.ops.cpu.loops.folded import folded_loop
from spherical.ops.cpu.loops.product import clear, copy
from spherical.ops.cpu.loops.simd import Lanes, Pointer, inlined, jit, load, sqrt, store, zeros

# Each transform's blocks, then each one's signs, follow this many other tensors.
OPERANDS = 8


@inlined
def activation_loop(
    start: int, stop: int, scratch: Pointer, reals: Any, integers: Any, sizes: Any
) -> None:
    _, _, result, scales, _, _, waves, floors = reals[:OPERANDS]
    _, _, inputs, outputs, points, quadratic, normalise, panel, _, _, components = sizes
    zero = zeros(1)
    samples, given, packed, fields, _, spare = _spaces(scratch, sizes)
    for first in range(start * panel, stop * panel, panel):
        _load_fields(first, given, fields, spare, reals, integers, sizes)
        for at in range(0, points * panel, len(zero)):
            if quadratic:
                _multiply(zero, fields + at, sizes)
            else:
                _rectify(zero, fields + at, samples, waves, floors[0], sizes)
        _transform(fields, packed, outputs, 1, 1, spare, reals, integers, sizes)
        if quadratic:
            _add(given, inputs, packed, outputs, sizes)
        for component in range(components if normalise else 0):
            rows = packed + component * outputs * panel
            own = scales + (first * components + component * panel)
            for at in range(0, panel, len(zero)):
                scale = 1.0 / sqrt(_mean_product(zero, rows + at, rows + at, sizes) + floors[1])
                store(own + at, scale)
                for row in range(at, outputs * panel, panel):
                    store(rows + row, load(zero, rows + row) * scale)
        _move(result, packed, first, outputs, 1, sizes)


@inlined
def activation_gradient_loop(
    start: int, stop: int, scratch: Pointer, reals: Any, integers: Any, sizes: Any
) -> None:
    _, _, result, scales, gradient, d_values, waves, floors = reals[:OPERANDS]
    _, _, inputs, outputs, points, quadratic, normalise, panel, _, _, components = sizes
    zero = zeros(1)
    samples, packed, d_packed, fields, d_fields, spare = _spaces(scratch, sizes)
    for first in range(start * panel, stop * panel, panel):
        _move(gradient, d_packed, first, outputs, 0, sizes)
        if normalise:
            _move(result, packed, first, outputs, 0, sizes)
        for component in range(components if normalise else 0):
            for at in range(0, panel, len(zero)):
                offset = component * outputs * panel + at
                rows, d_rows = packed + offset, d_packed + offset
                scale = load(zero, scales + (first * components + component * panel + at))
                along = _mean_product(zero, rows, d_rows, sizes)
                for row in range(0, outputs * panel, panel):
                    across = load(zero, d_rows + row) - along * load(zero, rows + row)
                    store(d_rows + row, across * scale)
        _transform(d_packed, d_fields, outputs, 1, 0, spare, reals, integers, sizes)
        _load_fields(first, packed, fields, spare, reals, integers, sizes)
        for at in range(0, points * panel, len(zero)):
            if quadratic:
                _multiply_back(zero, fields + at, d_fields + at, sizes)
            else:
                _rectify_back(zero, fields + at, d_fields + at, samples, waves, floors[0], sizes)
        _transform(d_fields, packed, inputs, 0, 1, spare, reals, integers, sizes)
        if quadratic:
            _add(d_packed, outputs, packed, inputs, sizes)
        _move(d_values, packed, first, inputs, 1, sizes)


@inlined
def _spaces(scratch: Pointer, sizes: Any) -> tuple[Pointer, ...]:
    _, _, inputs, outputs, points, _, _, panel, _, bearings, components = sizes
    packed, coefficients = scratch + 2 * bearings * panel, components * max(inputs, outputs) * panel
    fields, values = packed + 2 * coefficients, components * points * panel
    return scratch, packed, packed + coefficients, fields, fields + values, fields + 2 * values


@jit
def _load_fields(
    first: int, packed: Pointer, fields: Pointer, spare: Pointer, reals: Any, integers: Any,
    sizes: Any,
) -> None:  # fmt: skip
    columns, width, inputs, _, _, _, _, panel, _, _, _ = sizes
    _move(reals[0], packed, first, inputs, 0, sizes)
    for column in range(first, min(first + panel, columns)):
        packed[column - first] += reals[1][column % width] * math.sqrt(4 * math.pi)
    _transform(packed, fields, inputs, 0, 0, spare, reals, integers, sizes)


@jit
def _move(tensor: Pointer, packed: Pointer, first: int, rows: int, back: int, sizes: Any) -> None:
    """From ``(rows, items, components, width)`` to ``(components, rows, panel)``, or ``back``."""
    columns, width, _, _, _, _, _, panel, _, _, components = sizes
    last = min(first + panel, columns)
    if not back and last < first + panel:
        clear(packed, components * rows * panel)
    for item in range(first // width, (last - 1) // width + 1):
        begin, end = max(first, item * width), min(last, (item + 1) * width)
        for row in range(rows):
            for component in range(components):
                outer = tensor + (row * columns + item * width) * components
                outer = outer + (component * width + begin - item * width)
                inner = packed + ((component * rows + row) * panel + begin - first)
                copy(inner if back else outer, outer if back else inner, end - begin)


@jit
def _add(source: Pointer, source_rows: int, target: Pointer, target_rows: int, sizes: Any) -> None:
    """Add the harmonics that two panels share."""
    zero, panel, components = zeros(1), sizes[7], sizes[10]
    for component in range(components):
        given = source + component * source_rows * panel
        own = target + component * target_rows * panel
        for at in range(0, min(source_rows, target_rows) * panel, len(zero)):
            store(own + at, load(zero, own + at) + load(zero, given + at))


@jit
def _transform(
    source: Pointer, target: Pointer, rows: int, down: int, transpose: int, spare: Pointer,
    reals: Any, integers: Any, sizes: Any,
) -> None:  # fmt: skip
    """Apply each spin's synthesis, or its analysis if ``down``, towards the grid or from it."""
    _, _, _, _, points, _, _, panel, chunk, _, components = sizes
    before, after = (points, rows) if transpose else (rows, points)
    for spin in range(components // 2 + 1):
        offset, table = max(2 * spin - 1, 0) * panel, 2 * spin + down
        ends = source + offset * before, target + offset * after
        tables = reals[OPERANDS + table], reals[OPERANDS + len(integers) + table]
        folded_loop(
            0, 1, spare, ends + tables, (integers[table],), (panel, panel, chunk, transpose)
        )


@inlined
def _multiply(zero: Lanes, fields: Pointer, sizes: Any) -> None:
    """(h, v) ↦ (h² + |v|², h·v) / 2."""
    apart, components = sizes[4] * sizes[7], sizes[10]
    h = load(zero, fields)
    power = h * h
    for component in range(1, components):
        v = load(zero, fields + component * apart)
        power += v * v
        store(fields + component * apart, v * h * 0.5)
    store(fields, power * 0.5)


@inlined
def _multiply_back(zero: Lanes, fields: Pointer, d_fields: Pointer, sizes: Any) -> None:
    apart, components = sizes[4] * sizes[7], sizes[10]
    h, d_power = load(zero, fields), load(zero, d_fields)
    d_h = d_power * h
    for component in range(1, components):
        v = load(zero, fields + component * apart)
        half = load(zero, d_fields + component * apart) * 0.5
        d_h += half * v
        store(d_fields + component * apart, d_power * v + half * h)
    store(d_fields, d_h)


@inlined
def _rectify(
    zero: Lanes, fields: Pointer, samples: Pointer, waves: Pointer, floor: float, sizes: Any
) -> None:
    inverse = _sample(zero, fields, samples, waves, floor, sizes)
    for own in range(0, sizes[9] * len(zero), len(zero)):
        value = load(zero, samples + own)
        store(samples + own, value + value * value * inverse)
    _project(zero, samples, fields, waves, sizes)


@inlined
def _rectify_back(
    zero: Lanes, fields: Pointer, d_fields: Pointer, samples: Pointer, waves: Pointer,
    floor: float, sizes: Any,
) -> None:  # fmt: skip
    bearings, total = sizes[9], zero
    d_samples = samples + bearings * len(zero)
    inverse = _sample(zero, fields, samples, waves, floor, sizes)
    _sample(zero, d_fields, d_samples, waves, floor, sizes)
    for own in range(0, bearings * len(zero), len(zero)):
        value = load(zero, samples + own)
        total += load(zero, d_samples + own) * value * value
    shared = total * inverse * inverse * inverse * (1 / bearings)
    for own in range(0, bearings * len(zero), len(zero)):
        value, given = load(zero, samples + own), load(zero, d_samples + own)
        store(samples + own, given + value * (given * (inverse + inverse) - shared))
    _project(zero, samples, d_fields, waves, sizes)


@inlined
def _sample(
    zero: Lanes, fields: Pointer, samples: Pointer, waves: Pointer, floor: float, sizes: Any
) -> Lanes:
    """Fill ``samples`` with the value at each bearing; return one over their floored size."""
    _, _, _, _, points, _, _, panel, _, bearings, components = sizes
    power = zero + floor
    for component in range(components):
        value = load(zero, fields + component * points * panel)
        power += value * value
        for bearing in range(bearings):
            own = samples + bearing * len(zero)
            term = value * waves[bearing * components + component]
            store(own, load(zero, own) + term if component else value)
    return 1.0 / sqrt(power)


@inlined
def _project(zero: Lanes, samples: Pointer, fields: Pointer, waves: Pointer, sizes: Any) -> None:
    _, _, _, _, points, _, _, panel, _, bearings, components = sizes
    for component in range(components):
        total = zero
        for bearing in range(bearings):
            wave = waves[bearing * components + component]
            total += load(zero, samples + bearing * len(zero)) * wave
        store(fields + component * points * panel, total * (1 / bearings))


@inlined
def _mean_product(zero: Lanes, left: Pointer, right: Pointer, sizes: Any) -> Lanes:
    outputs, panel, total = sizes[3], sizes[7], zero
    for row in range(0, outputs * panel, panel):
        total += load(zero, left + row) * load(zero, right + row)
    return total * (1 / (4 * math.pi))
