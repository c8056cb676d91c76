"""Linear `LocalAttention` with heads of width 1, and its gradient, in a third of the passes.

There q_i leaves the sum over the neighbours: y_i = q_i Σ_j f_ij k_j v_j. The arguments are those of
the general loops.
"""

from typing import Any

from spherical.ops.cpu.loops.attention import project, project_back
from spherical.ops.cpu.loops.product import clear
from spherical.ops.cpu.loops.simd import Lanes, Pointer, inlined, load, store, zeros


@inlined
def narrow_attention_loop(
    start: int, stop: int, scratch: Pointer, reals: Any, integers: Any, sizes: Any
) -> None:
    b, w, scale, weights, closeness, result = reals[3:]
    points, batch, _, channels, slots, _, _ = sizes
    zero, qkv, kv = zeros(1), scratch, scratch + points * 3 * channels
    base, slope = b[0] * scale[0], w[0] * scale[0]
    for item in range(start, stop):
        _multiply(qkv, kv, item, reals, sizes)
        for point in range(points):
            near = integers[0] + point * slots, weights + point * slots, closeness + point * slots
            for at in range(0, channels, len(zero)):
                plain, sloped = _sums(zero, kv + at, near, sizes)
                q = load(zero, qkv + point * 3 * channels + at)
                target = result + (point * batch + item) * channels + at
                store(target, q * (plain * base + sloped * slope))


@inlined
def narrow_attention_gradient_loop(
    start: int, stop: int, scratch: Pointer, reals: Any, integers: Any, sizes: Any
) -> None:
    b, w, scale, weights, closeness, gradient = reals[3:9]
    points, batch, inputs, channels, slots, _, _ = sizes
    zero, row = zeros(1), 3 * channels
    d_b = scratch + (inputs + 1) * row
    qkv = d_b + 2 * len(zero)
    d_qkv, kv = qkv + points * row, qkv + 2 * points * row
    d_kv = kv + points * channels
    base, slope = b[0] * scale[0], w[0] * scale[0]
    clear(scratch, (inputs + 1) * row + 2 * len(zero))
    for item in range(start, stop):
        _multiply(qkv, kv, item, reals, sizes)
        clear(d_kv, points * channels)
        for_b = for_w = zero
        for point in range(points):
            near = integers[0] + point * slots, weights + point * slots, closeness + point * slots
            for at in range(0, channels, len(zero)):
                plain, sloped = _sums(zero, kv + at, near, sizes)
                given = load(zero, gradient + (point * batch + item) * channels + at)
                store(d_qkv + point * row + at, given * (plain * base + sloped * slope))
                d_sum = given * load(zero, qkv + point * row + at)
                for_b, for_w = for_b + d_sum * plain, for_w + d_sum * sloped
                for slot in range(slots):
                    other = d_kv + near[0][slot] * channels + at
                    factor = (base + slope * near[2][slot]) * near[1][slot]
                    store(other, load(zero, other) + d_sum * factor)
        store(d_b, load(zero, d_b) + for_b)
        store(d_b + len(zero), load(zero, d_b + len(zero)) + for_w)
        for point in range(points):
            for at in range(0, channels, len(zero)):
                k, given = point * row + channels + at, load(zero, d_kv + point * channels + at)
                store(d_qkv + k, given * load(zero, qkv + k + channels))
                store(d_qkv + k + channels, given * load(zero, qkv + k))
        project_back(qkv, d_qkv, scratch, item, reals, sizes)


@inlined
def _multiply(qkv: Pointer, kv: Pointer, item: int, reals: Any, sizes: Any) -> None:
    zero, points, channels = zeros(1), sizes[0], sizes[3]
    project(reals[0], reals[1], reals[2], qkv, item, sizes)
    for point in range(points):
        for at in range(0, channels, len(zero)):
            k = qkv + (3 * point + 1) * channels + at
            store(kv + point * channels + at, load(zero, k) * load(zero, k + channels))


@inlined
def _sums(zero: Lanes, kv: Pointer, near: Any, sizes: Any) -> tuple[Lanes, Lanes]:
    """Over the neighbours by their weights, and by their weights times their closeness."""
    index, weights, closeness = near
    plain = sloped = zero
    for slot in range(sizes[4]):
        term = load(zero, kv + index[slot] * sizes[3]) * weights[slot]
        plain, sloped = plain + term, sloped + term * closeness[slot]
    return plain, sloped
