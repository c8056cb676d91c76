"""`IcosahedralProduct` as one CPU loop. Every row of its scratch space is one panel wide."""

from typing import Any

from spherical.ops.cpu.icosahedral import COSETS, PANEL, SEATS
from spherical.ops.cpu.loops.folded import fold, unfold
from spherical.ops.cpu.loops.product import WIDEST, Strided, clear, product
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
from spherical.ops.cpu.target import LANES

# A row's registers, and the most rows and columns that `product` takes in one pass.
ROW, TILE, STRIP = PANEL // LANES, 6, max(PANEL, WIDEST * LANES)
# So many rows of a block meet each strip of columns while that is in the first cache.
BAND = 4 * TILE

# A pointer, the indices of some rows, the step between rows, and how many columns there are.
Picked = tuple[Pointer, Pointer, int, int]


@jit
def icosahedral_loop(
    start: int, stop: int, scratch: Pointer, reals: Any, integers: Any, sizes: Any
) -> None:
    source, target, blocks, mixes, signs = reals
    columns, group, harmonics, orbits, transpose = sizes
    layout = integers[0]
    squares, side, irreps, order = layout[0], layout[1], layout[2], layout + 3
    part_of_seat = order + SEATS
    images = part_of_seat + orbits * SEATS
    shapes = images + orbits * SEATS
    by_degree = mixes + SEATS * COSETS, shapes + 3 * irreps, squares, side
    by_irrep = blocks, shapes, irreps
    by_orbit = mixes, signs, order, part_of_seat, images, orbits
    samples, coefficients = (source, target) if transpose else (target, source)
    # Spare lanes are multiplied too, and stray bits in them could be slow denormals.
    clear(scratch, group * SEATS)
    # Each panel has its own adapted harmonics and parts, this far from the next one's.
    apart = (harmonics + orbits * SEATS + 1) * PANEL
    adapted = scratch + group * SEATS
    parts = adapted + harmonics * PANEL
    for first in range(start * group, stop * group, group):
        width = min(group, columns - first)
        for step in range(2, -1, -1) if transpose else range(3):
            if step == 0:
                rows = coefficients + first, columns, width
                _change_basis(by_degree, rows, adapted, apart, transpose)
            elif step == 1:
                for at in range(0, -(-width // PANEL) * apart, apart):
                    _multiply_blocks(by_irrep, adapted + at, parts + at, transpose)
            else:
                rows = samples + first, columns, width
                _mix_cosets(by_orbit, rows, parts, apart, scratch, transpose)


@jit
def _change_basis(
    tables: Any, coefficients: Any, adapted: Pointer, apart: int, transpose: int
) -> None:
    matrix, sizes, squares, side = tables
    harmonic_of_slot, adapted_of_slot = sizes + squares, sizes + squares * (1 + side)
    pointer, columns, width = coefficients
    for square in range(squares):
        size, slot = sizes[square], square * side
        _prefetch_span(matrix + size * size, size * size)
        for at in range(0, width, PANEL):
            plain = pointer + at, harmonic_of_slot + slot, columns, width - at
            own = adapted + at // PANEL * apart, adapted_of_slot + slot, PANEL, PANEL
            if square + 1 < squares:
                _prefetch_rows(plain, side, sizes[square + 1])
                _prefetch_rows(own, side, sizes[square + 1])
            source, target = (own, plain) if transpose else (plain, own)
            _square((matrix, size, 1) if transpose else (matrix, 1, size), size, source, target)
        matrix = matrix + size * size


@jit
def _multiply_blocks(tables: Any, adapted: Pointer, parts: Pointer, transpose: int) -> None:
    """The blocks are too large for the cache, so each product fetches a share of the next band."""
    block, shapes, irreps = tables
    source, target = (parts, adapted) if transpose else (adapted, parts)
    for irrep in range(irreps):
        rows, depth = shapes[3 * irrep + transpose], shapes[3 * irrep + 1 - transpose]
        width = shapes[3 * irrep + 2] * PANEL
        share = TILE * depth * min(STRIP, width) // width
        for first in range(0, rows, BAND):
            last = min(first + BAND, rows)
            ahead = block + last * depth
            for at in range(0, width, STRIP):
                for row in range(first, last, TILE):
                    _prefetch_span(ahead, share)
                    ahead, result = ahead + share, (target + row * width + at, width)
                    shape = min(TILE, last - row), depth, min(STRIP, width - at)
                    product((block + row * depth, depth, 1), (source + at, width), result, shape, 0)
        block, source, target = block + rows * depth, source + depth * width, target + rows * width
    if not transpose:
        # The row that empty seats read.
        store(target, zeros(ROW))


@jit
def _mix_cosets(
    tables: Any, samples: Any, parts: Pointer, apart: int, folded: Pointer, transpose: int
) -> None:
    mixes, signs, order, part_of_seat, images, orbits = tables
    pointer, columns, width = samples
    step, points = -(-width // PANEL) * PANEL, orbits * COSETS
    for orbit in range(orbits):
        rows = pointer, columns, images + orbit * COSETS, signs + orbit * COSETS, points
        if transpose:
            fold(rows, folded, COSETS, step, width)
        for parity in range(8):
            first, trivial = parity * COSETS, parity in (0, 7)
            matrix, own = mixes + first * COSETS, folded + first * step
            seated = part_of_seat + orbit * SEATS + first
            if transpose:
                _mix_quartets(own, step)
            for at in range(0, width, PANEL):
                cosets = own + at, order + first, step, PANEL
                seats = parts + at // PANEL * apart, seated, PANEL, PANEL
                if orbit + 1 < orbits:
                    flipped = pointer + at, rows[2] + parity * points, columns, PANEL
                    _prefetch_rows(flipped, COSETS, COSETS)
                    _prefetch_rows(seats, SEATS, COSETS)
                if transpose:
                    _mix_squares((matrix, 1, COSETS), trivial, cosets, seats)
                else:
                    _mix_squares((matrix, COSETS, 1), trivial, seats, cosets)
            if not transpose:
                _mix_quartets(own, step)
        if not transpose:
            unfold(rows, folded, COSETS, step, width)


@inlined
def _mix_quartets(cosets: Pointer, step: int) -> None:
    """A Hadamard transform of each quartet, in place."""
    zero = zeros(ROW)
    for first in range(3, COSETS, 4):
        for at in range(first * step, (first + 1) * step, PANEL):
            row = cosets + at
            a, b = load(zero, row), load(zero, row + step)
            c, d = load(zero, row + 2 * step), load(zero, row + 3 * step)
            a, b, c, d = a + b, a - b, c + d, c - d
            store(row, a + c)
            store(row + step, b + d)
            store(row + 2 * step, a - c)
            store(row + 3 * step, b - d)


@inlined
def _mix_squares(matrix: Strided, trivial: bool, source: Picked, target: Picked) -> None:
    """The sizes are spelt out, so that the compiler unrolls each square."""
    if trivial:
        _square(matrix, 6, source, target)
        for first in range(6, COSETS, 3):
            _square(matrix, 3, source, target, first)
    else:
        _square(matrix, 3, source, target)
        for first in range(3, COSETS, 4):
            _square(matrix, 4, source, target, first)


@inlined
def _square(matrix: Strided, size: int, source: Picked, target: Picked, first: int = 0) -> None:
    """The product with the square on the diagonal of ``matrix`` that starts at row ``first``."""
    _, down, across = matrix
    zero, corner, last = zeros(ROW), matrix[0] + first * (down + across), size - 1
    for r0 in range(0, size, 5):
        # Past the end, the last row is done again.
        r1, r2, r3, r4 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last), min(r0 + 4, last)
        s0 = s1 = s2 = s3 = s4 = zero
        for inner in range(size):
            a, b = corner + inner * across, load_first(zero, _row(source, first + inner), source[3])
            s0, s1, s2 = s0 + b * a[r0 * down], s1 + b * a[r1 * down], s2 + b * a[r2 * down]
            s3, s4 = s3 + b * a[r3 * down], s4 + b * a[r4 * down]
        store_first(_row(target, first + r0), s0, target[3])
        if r1 > r0:
            store_first(_row(target, first + r1), s1, target[3])
        if r2 > r1:
            store_first(_row(target, first + r2), s2, target[3])
        if r3 > r2:
            store_first(_row(target, first + r3), s3, target[3])
        if r4 > r3:
            store_first(_row(target, first + r4), s4, target[3])


@inlined
def _row(rows: Picked, number: int) -> Pointer:
    return rows[0] + rows[1][number] * rows[2]


@inlined
def _prefetch_rows(rows: Picked, first: int, count: int) -> None:
    for number in range(first, first + count):
        prefetch(_row(rows, number))


@inlined
def _prefetch_span(values: Pointer, count: int) -> None:
    for at in range(0, count, PANEL):
        prefetch(values + at)
