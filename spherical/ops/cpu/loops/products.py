"""`MultiplyFields` as a CPU loop, on the tables of `RingFactors`.

A column is one feature of one item. A panel of columns goes from coefficients to the waves on
every ring. Then one ring at a time goes to its samples, is multiplied and comes back, in cache.
Sides 0 and 1 are the sources and side 2 is the result; their components are numbered in a row.
"""

from typing import Any

from spherical.ops.cpu.loops.folded import hadamard
from spherical.ops.cpu.loops.product import clear, product
from spherical.ops.cpu.loops.simd import Pointer, inlined, jit, load, maximum, store, zeros

# An east component has the other wave, and the other sign under z ↦ −z, of its south component.
EAST = 0b101


@inlined
def products_loop(
    start: int, stop: int, scratch: Pointer, reals: Any, integers: Any, sizes: Any
) -> None:
    _, _, rings, steps, pairs, harmonics, _, _, panel = sizes
    shapes = integers[3]
    firsts = 0, shapes[0], shapes[0] + shapes[3]
    wave_size, ring_size = 8 * pairs * rings * panel, 8 * steps * panel
    waves = scratch + 2 * harmonics * panel
    samples = waves + (firsts[2] + shapes[6]) * wave_size
    for column in range(start * panel, stop * panel, panel):
        for side in range(2):
            own = waves + firsts[side] * wave_size
            _along_meridians(side, column, scratch, own, reals, integers, sizes)
        for ring in range(rings):
            for side in range(3):
                if side == 2:
                    _multiply(samples, reals[3] + ring * steps, shapes, sizes)
                own = waves + (firsts[side] * wave_size + ring * panel)
                _along_ring(side, own, samples + firsts[side] * ring_size, reals, integers, sizes)
        own = waves + firsts[2] * wave_size
        _along_meridians(2, column, scratch, own, reals, integers, sizes)


@jit
def _along_meridians(
    side: int, column: int, packed: Pointer, waves: Pointer, reals: Any, integers: Any, sizes: Any
) -> None:
    """From each field's coefficients to its waves ``(groups, components, rings, panel)``.

    The result's side goes the other way.
    """
    _, _, rings, _, pairs, _, _, _, panel = sizes
    shape, groups = integers[3] + 3 * side, 8 * integers[side][0]
    parts, scalars, harmonics = shape[0], shape[1], shape[2]
    part = 0
    while part < parts:
        spin = int(part >= scalars)
        length, rows = (1 + spin) * rings, (1 + spin) * harmonics
        bounds = integers[side] + (1 + spin * (groups + 1 + harmonics))
        place = reals[side], bounds + (groups + 1), rows, part, parts
        if side < 2:
            _move(place, packed, column, 0, sizes)
        for group in range(groups):
            first, count = bounds[group], bounds[group + 1] - bounds[group]
            table = reals[4 + side] + (spin * harmonics * rings + first * length)
            sorted_ = packed + first * panel, panel
            own = waves + (8 * part * pairs * rings + group * length) * panel, panel
            if side < 2:
                product((table, 1, length), sorted_, own, (length, count, panel), 0)
            else:
                product((table, length, 1), own, sorted_, (count, length, panel), 0)
        if side == 2:
            _move(place, packed, column, 1, sizes)
        part += 1 + spin


@jit
def _move(place: Any, packed: Pointer, first: int, back: int, sizes: Any) -> None:
    """From ``(harmonics, items, parts, width)`` to one field's ``(rows, panel)``, or ``back``."""
    tensor, members, rows, part, parts = place
    columns, width, panel = sizes[0], sizes[1], sizes[8]
    if not back and first + panel > columns:
        clear(packed, rows * panel)
    for column in range(first, min(first + panel, columns)):
        outer = tensor + ((column // width * parts + part) * width + column % width)
        inner = packed + (column - first)
        for row in range(rows):
            at = (members[row] >> 1) * columns * parts + (members[row] & 1) * width
            if back:
                outer[at] = inner[row * panel]
            else:
                inner[row * panel] = outer[at]


@jit
def _along_ring(
    side: int, waves: Pointer, samples: Pointer, reals: Any, integers: Any, sizes: Any
) -> None:
    """From one ring's waves to its samples ``(components, images, steps, panel)``, or back."""
    _, _, rings, steps, most_pairs, _, _, _, panel = sizes
    shape, pairs = integers[3] + 3 * side, integers[side][0]
    for part in range(shape[0]):
        spin = int(part >= shape[1])
        east = spin * ((part - shape[1]) % 2)
        field = waves + (8 * (part - east) * most_pairs + east) * rings * panel
        images, apart = samples + part * 8 * steps * panel, (1 + spin) * rings * panel
        if side == 2:
            _reflect(images, steps * panel)
        for kind in range(8):
            table = reals[7 + side] + kind % 4 * steps * pairs
            own = field + (kind ^ (east * EAST)) * pairs * apart, apart
            values = images + kind * steps * panel, panel
            if side < 2:
                product((table, pairs, 1), own, values, (steps, pairs, panel), 0)
            else:
                product((table, 1, pairs), values, own, (pairs, steps, panel), 0)
        if side < 2:
            _reflect(images, steps * panel)


@jit
def _reflect(values: Pointer, apart: int) -> None:
    """Between the sums of the eight classes and the values at a point's eight images."""
    zero = zeros(1)
    for at in range(0, apart, len(zero)):
        own = values + at
        sums = hadamard(
            load(zero, own),
            load(zero, own + apart),
            load(zero, own + 2 * apart),
            load(zero, own + 3 * apart),
            load(zero, own + 4 * apart),
            load(zero, own + 5 * apart),
            load(zero, own + 6 * apart),
            load(zero, own + 7 * apart),
        )
        for image in range(8):
            store(own + image * apart, sums[image])


@jit
def _multiply(samples: Pointer, weights: Pointer, shapes: Pointer, sizes: Any) -> None:
    """Fill the result's samples with the sums of products, each times its point's weight."""
    _, _, _, steps, _, _, count, rectify, panel = sizes
    zero, size = zeros(1), 8 * steps * panel
    result, rectified = samples + (shapes[0] + shapes[3]) * size, rectify * shapes[1] * size
    for at in range(0, rectified, len(zero)):
        store(samples + at, maximum(load(zero, samples + at), zero))
    clear(result, shapes[6] * size)
    for number in range(count):
        term = shapes + (9 + 3 * number)
        total, left, right = (
            result + term[0] * size,
            samples + term[1] * size,
            samples + term[2] * size,
        )
        for image in range(8):
            for step in range(steps):
                weight = weights[step]
                for lane in range(0, panel, len(zero)):
                    at = (image * steps + step) * panel + lane
                    value = load(zero, left + at) * load(zero, right + at)
                    store(total + at, load(zero, total + at) + value * weight)
    # With a second source this is the gradient, which passes only where a scalar was positive.
    for at in range(0, rectified if shapes[3] else 0, len(zero)):
        value = load(zero, samples + at)
        store(result + at, load(zero, result + at) * (value / (value + 1e-30)))
