"""A chain's `ActivateSpins` and its gradient, on one task's stages.

A column is one feature of one item. A panel of columns goes to the grid and back while in cache.
"""

import math
from typing import Any

from numba import float32

from spherical.ops.cpu.loops.addresses import integers_at, reals_at
from spherical.ops.cpu.loops.folded import folded_loop
from spherical.ops.cpu.loops.product import clear
from spherical.ops.cpu.loops.simd import (
    Lanes,
    Pointer,
    inlined,
    jit,
    load,
    load_first,
    sqrt,
    store,
    store_first,
    zeros,
)

# Where a step's record has these addresses. Three for each transform follow.
BIAS, WAVES, FLOORS, TRANSFORMS = 8, 9, 10, 11
# The coefficient of a field that is 1 everywhere.
CONSTANT = math.sqrt(4 * math.pi)


@inlined
def activate(
    step: Pointer, given: Pointer, made: Pointer, scratch: Pointer, items: int, constants: Any
) -> None:
    zero, sizes = zeros(1), _sizes(step, items, constants)
    columns, _, inputs, outputs, points, quadratic, normalise, panel, _, _, components = sizes
    waves, floors = reals_at(step[WAVES]), reals_at(step[FLOORS])
    samples, biased, packed, fields, _, spare = _spaces(scratch, sizes)
    scales = made + components * outputs * columns
    for first in range(0, columns, panel):
        _load_fields(step, given, first, biased, fields, spare, sizes)
        for at in range(0, points * panel, len(zero)):
            if quadratic:
                _multiply(zero, fields + at, sizes)
            else:
                _rectify(zero, fields + at, samples, waves, floors[0], sizes)
        _transform(step, fields, packed, outputs, 1, 1, spare, sizes)
        if quadratic:
            _add(biased, inputs, packed, outputs, sizes)
        for component in range(components if normalise else 0):
            rows, own = packed + component * outputs * panel, scales + (component * columns + first)
            for at in range(0, min(panel, columns - first), len(zero)):
                scale = 1.0 / sqrt(_mean_product(zero, rows + at, rows + at, sizes) + floors[1])
                store_first(own + at, scale, columns - first - at)
                for row in range(at, outputs * panel, panel):
                    store(rows + row, load(zero, rows + row) * scale)
        _move(made, packed, first, outputs, 1, sizes)


@inlined
def activate_back(
    step: Pointer, ends: Any, d_bias: Pointer, scratch: Pointer, items: int, constants: Any
) -> None:
    """No field was kept: making them again beats storing them."""
    given, made, d_given, d_made = ends
    zero, sizes = zeros(1), _sizes(step, items, constants)
    columns, _, inputs, outputs, points, quadratic, normalise, panel, _, _, components = sizes
    waves, floors = reals_at(step[WAVES]), reals_at(step[FLOORS])
    samples, packed, d_packed, fields, d_fields, spare = _spaces(scratch, sizes)
    scales = made + components * outputs * columns
    for first in range(0, columns, panel):
        _move(d_made, d_packed, first, outputs, 0, sizes)
        if normalise:
            _move(made, packed, first, outputs, 0, sizes)
        for component in range(components if normalise else 0):
            for at in range(0, min(panel, columns - first), len(zero)):
                offset = component * outputs * panel + at
                rows, d_rows = packed + offset, d_packed + offset
                own = scales + (component * columns + first + at)
                scale = load_first(zero, own, columns - first - at)
                along = _mean_product(zero, rows, d_rows, sizes)
                for row in range(0, outputs * panel, panel):
                    across = load(zero, d_rows + row) - along * load(zero, rows + row)
                    store(d_rows + row, across * scale)
        _transform(step, d_packed, d_fields, outputs, 1, 0, spare, sizes)
        _load_fields(step, given, first, packed, fields, spare, sizes)
        for at in range(0, points * panel, len(zero)):
            if quadratic:
                _multiply_back(zero, fields + at, d_fields + at, sizes)
            else:
                _rectify_back(zero, fields + at, d_fields + at, samples, waves, floors[0], sizes)
        _transform(step, d_fields, packed, inputs, 0, 1, spare, sizes)
        if quadratic:
            _add(d_packed, outputs, packed, inputs, sizes)
        for column in range(first, min(first + panel, columns)):
            d_bias[column // items] += packed[column - first] * float32(CONSTANT)
        _move(d_given, packed, first, inputs, 1, sizes)


@inlined
def _sizes(step: Pointer, items: int, constants: Any) -> Any:
    widest, chunk, bearings, components = constants
    columns, lanes = step[5] * items, len(zeros(1))
    panel = min(widest, -(-columns // lanes) * lanes)
    own = columns, items, step[1], step[3], step[6], step[0] - 1, step[7]
    return own + (panel, chunk, bearings, components)  # noqa: RUF005


@inlined
def _spaces(scratch: Pointer, sizes: Any) -> tuple[Pointer, ...]:
    _, _, inputs, outputs, points, _, _, panel, _, bearings, components = sizes
    packed, coefficients = scratch + 2 * bearings * panel, components * max(inputs, outputs) * panel
    fields, values = packed + 2 * coefficients, components * points * panel
    return scratch, packed, packed + coefficients, fields, fields + values, fields + 2 * values


@jit
def _load_fields(
    step: Pointer, given: Pointer, first: int, packed: Pointer, fields: Pointer, spare: Pointer,
    sizes: Any,
) -> None:  # fmt: skip
    columns, items, inputs, _, _, _, _, panel, _, _, _ = sizes
    _move(given, packed, first, inputs, 0, sizes)
    for column in range(first, min(first + panel, columns)):
        packed[column - first] += reals_at(step[BIAS])[column // items] * float32(CONSTANT)
    _transform(step, packed, fields, inputs, 0, 0, spare, sizes)


@jit
def _move(stage: Pointer, packed: Pointer, first: int, rows: int, back: int, sizes: Any) -> None:
    """From ``(components, width, rows, items)`` to ``(components, rows, panel)``, or ``back``."""
    columns, items, _, _, _, _, _, panel, _, _, components = sizes
    zero, last = zeros(1), min(first + panel, columns)
    if not back and last < first + panel:
        clear(packed, components * rows * panel)
    whole = items == len(zero)
    from_step, to_step = (panel, items) if back else (items, panel)
    for component in range(components):
        for column in range(first, last, items if whole else 1):
            item = column % items
            outer = stage + ((component * columns + column - item) * rows + item)
            inner = packed + (component * rows * panel + column - first)
            source, target = (inner, outer) if back else (outer, inner)
            for row in range(rows):
                if whole:
                    store(target + row * to_step, load(zero, source + row * from_step))
                else:
                    target[row * to_step] = source[row * from_step]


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
    step: Pointer, source: Pointer, target: Pointer, rows: int, down: int, transpose: int,
    spare: Pointer, sizes: Any,
) -> None:  # fmt: skip
    """Apply each spin's synthesis, or its analysis if ``down``, towards the grid or from it."""
    _, _, _, _, points, _, _, panel, chunk, _, components = sizes
    before, after = (points, rows) if transpose else (rows, points)
    spins = components // 2 + 1
    for spin in range(spins):
        offset, own = max(2 * spin - 1, 0) * panel, step + (TRANSFORMS + 3 * (down * spins + spin))
        ends = source + offset * before, target + offset * after
        reals = ends[0], ends[1], reals_at(own[0]), reals_at(own[1])
        folded_loop(0, 1, spare, reals, (integers_at(own[2]),), (panel, panel, chunk, transpose))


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
