"""A Fourier transform of any length, of a panel of columns at once.

The columns lie across the vector's lanes, so the arithmetic is that of one scalar transform.
"""

from spherical.ops.cpu.loops.simd import Lanes, Pointer, inlined, jit, load, store, zeros
from spherical.ops.cpu.target import LANES

# The columns that go through a ring transform together: one cache line.
PANEL = 16
PANEL_REGISTERS = PANEL // LANES
# An entry is a panel of real parts, then one of imaginary parts.
ENTRY = 2 * PANEL
# So many entries stay in the first cache from pass to pass.
CACHED = 192

Complex = tuple[Lanes, Lanes]


@jit
def fft(values: Pointer, length: int, radices: Pointer, roots: Pointer, spare: Pointer) -> None:
    """Σⱼ xⱼ·exp(2πi·jk/length), in place, and left at k's digits reversed.

    ``radices`` are 4s, 2s, odd numbers and perhaps a last 8. ``spare`` has room for the largest
    one's entries.
    """
    span, done = length, 0
    while span > CACHED:
        span = _pass(values, length, span, radices[done], roots, length // span, spare)
        done += 1
    for start in range(0, length, span):
        part, rest, step = span, radices + done, length // span
        while part > 1:
            part = _pass(values + start * ENTRY, span, part, rest[0], roots, step, spare)
            rest, step = rest + 1, step * rest[0]


@jit
def _pass(
    values: Pointer, length: int, span: int, radix: int, roots: Pointer, step: int, spare: Pointer
) -> int:
    """Split each transform of ``span`` entries into ``radix`` shorter ones, and give their span."""
    part = span // radix
    apart = part * ENTRY
    for offset in range(part):
        turn = offset * step
        first, end, stride = offset * ENTRY, length * ENTRY, span * ENTRY
        if radix == 4:
            for at in range(first, end, stride):
                for lane in range(0, PANEL, LANES):
                    _four(values + (at + lane), apart, roots, turn)
        elif radix == 8:
            for at in range(first, end, stride):
                for lane in range(0, PANEL, LANES):
                    _last_eight(values + (at + lane))
        elif radix == 2:
            for at in range(first, end, stride):
                for lane in range(0, PANEL, LANES):
                    _two(values + (at + lane), apart, roots, turn)
        else:
            for at in range(first, end, stride):
                _odd(values + at, apart, roots, turn, radix, part * step, spare)
    return part


@inlined
def _two(at: Pointer, apart: int, roots: Pointer, turn: int) -> None:
    zero = zeros(1)
    total, difference = both(read(zero, at), read(zero, at + apart))
    write(at, total)
    write(at + apart, _turned(difference, roots, turn))


@inlined
def _four(at: Pointer, apart: int, roots: Pointer, turn: int) -> None:
    y0, y1, y2, y3 = _of_four(at, apart)
    y1, y2, y3 = (
        _turned(y1, roots, turn),
        _turned(y2, roots, 2 * turn),
        _turned(y3, roots, 3 * turn),
    )
    write(at, y0)
    write(at + apart, y1)
    write(at + 2 * apart, y2)
    write(at + 3 * apart, y3)


@inlined
def _last_eight(at: Pointer) -> None:
    """A pass is bound by its stores, and with no turns to make, eight entries fit the registers."""
    even, odd, half = _of_four(at, 2 * ENTRY), _of_four(at + ENTRY, 2 * ENTRY), 0.5**0.5
    _write_pair(at, both(even[0], odd[0]))
    _write_pair(at + ENTRY, both(even[1], times(odd[1], half, half)))
    _write_pair(at + 2 * ENTRY, both_with_i(even[2], odd[2]))
    _write_pair(at + 3 * ENTRY, both_with_i(even[3], times(odd[3], half, half)))


@inlined
def _write_pair(at: Pointer, pair: tuple[Complex, Complex]) -> None:
    write(at, pair[0])
    write(at + 4 * ENTRY, pair[1])


@inlined
def _of_four(at: Pointer, apart: int) -> tuple[Complex, Complex, Complex, Complex]:
    zero = zeros(1)
    a, b = both(read(zero, at), read(zero, at + 2 * apart))
    c, d = both(read(zero, at + apart), read(zero, at + 3 * apart))
    (y0, y2), (y1, y3) = both(a, c), both_with_i(b, d)
    return y0, y1, y2, y3


@inlined
def _odd(
    at: Pointer, apart: int, roots: Pointer, turn: int, radix: int, step: int, spare: Pointer
) -> None:
    """By the definition. Opposite entries share their cosines, and but for the sign their sines."""
    zero, circle = zeros(PANEL_REGISTERS), radix * step
    first = total = read(zero, at)
    for j in range(1, radix // 2 + 1):
        even, odd = both(read(zero, at + j * apart), read(zero, at + (radix - j) * apart))
        write(spare + (2 * j - 2) * ENTRY, even)
        write(spare + (2 * j - 1) * ENTRY, odd)
        total = both(total, even)[0]
    write(at, total)
    for k in range(1, radix // 2 + 1):
        cosines, sines, angle = first, (zero, zero), 0
        for j in range(radix // 2):
            angle += k * step
            angle -= circle if angle >= circle else 0
            even, odd = read(zero, spare + 2 * j * ENTRY), read(zero, spare + (2 * j + 1) * ENTRY)
            cosine, sine = roots[2 * angle], roots[2 * angle + 1]
            cosines = cosines[0] + even[0] * cosine, cosines[1] + even[1] * cosine
            sines = sines[0] + odd[0] * sine, sines[1] + odd[1] * sine
        ahead, behind = both_with_i(cosines, sines)
        write(at + k * apart, _turned(ahead, roots, k * turn))
        write(at + (radix - k) * apart, _turned(behind, roots, (radix - k) * turn))


@inlined
def _turned(value: Complex, roots: Pointer, turn: int) -> Complex:
    return times(value, roots[2 * turn], roots[2 * turn + 1])


@inlined
def times(value: Complex, real: float, imaginary: float) -> Complex:
    return value[0] * real - value[1] * imaginary, value[0] * imaginary + value[1] * real


@inlined
def both(a: Complex, b: Complex) -> tuple[Complex, Complex]:
    """a + b and a − b."""
    return (a[0] + b[0], a[1] + b[1]), (a[0] - b[0], a[1] - b[1])


@inlined
def both_with_i(a: Complex, b: Complex) -> tuple[Complex, Complex]:
    """a + ib and a − ib."""
    return (a[0] - b[1], a[1] + b[0]), (a[0] + b[1], a[1] - b[0])


@inlined
def read(like: Lanes, at: Pointer, apart: int = PANEL) -> Complex:
    return load(like, at), load(like, at + apart)


@inlined
def write(at: Pointer, value: Complex, apart: int = PANEL) -> None:
    store(at, value[0])
    store(at + apart, value[1])
