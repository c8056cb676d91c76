"""`LocalAttention` and its gradient as CPU loops, which take one item of the batch at a time.

Lanes hold channels. A head is a power of two of lanes, or a whole number of registers, and its
score stands in every one of its lanes. Neighbours are read in place, and no pair is stored.
"""

from typing import Any

import numpy as np

from spherical.ops.cpu.loops.product import clear, copy, product
from spherical.ops.cpu.loops.simd import (
    Lanes,
    Pointer,
    exp,
    inlined,
    jit,
    load,
    maximum,
    minimum,
    prefetch,
    store,
    swapped,
    zeros,
)


@inlined
def attention_loop(
    start: int, stop: int, scratch: Pointer, reals: Any, integers: Any, sizes: Any
) -> None:
    field, weight, bias, b, w, scale, weights, closeness, result = reals
    index = integers[0]
    points, batch, _, channels, slots, width, softmax = sizes
    zero = zeros(1)
    group = max(width, len(zero))
    content, shares = scratch, scratch + slots * len(zero)
    qkv = shares + slots * len(zero)
    base, slope = b[0] * scale[0], w[0] * scale[0]
    for item in range(start, stop):
        project(field, weight, bias, qkv, item, sizes)
        for point in range(points):
            near = index + point * slots, slots, 3 * channels
            pairs = weights + point * slots, closeness + point * slots
            for at in range(0, channels, group):
                q, keys = qkv + point * 3 * channels + at, qkv + channels + at
                _dots(zero, content, q, keys, near, width)
                _weigh(zero, shares, content, pairs, slots, base, slope, softmax, width)
                target = result + (point * batch + item) * channels + at
                _gather(zero, target, shares, keys + channels, near, group)


@inlined
def attention_gradient_loop(
    start: int, stop: int, scratch: Pointer, reals: Any, integers: Any, sizes: Any
) -> None:
    """The scratch space starts with the sums for the weight, the bias, b and w."""
    field, weight, bias, b, w, scale, weights, closeness, gradient, _, _ = reals
    index = integers[0]
    points, batch, inputs, channels, slots, width, softmax = sizes
    zero, row = zeros(1), 3 * channels
    lanes, group = len(zero), max(width, len(zero))
    d_weight, d_bias = scratch, scratch + inputs * row
    d_b, d_w = d_bias + row, d_bias + row + lanes
    content = d_w + lanes
    shares, d_shares = content + slots * lanes, content + 2 * slots * lanes
    qkv = d_shares + slots * lanes
    d_qkv = qkv + points * row
    base, slope = b[0] * scale[0], w[0] * scale[0]
    clear(d_weight, (inputs + 1) * row + 2 * lanes)
    for item in range(start, stop):
        project(field, weight, bias, qkv, item, sizes)
        clear(d_qkv, points * row)
        for point in range(points):
            near = index + point * slots, slots, row
            pairs = weights + point * slots, closeness + point * slots
            for at in range(0, channels, group):
                q, keys = qkv + point * row + at, qkv + channels + at
                given = gradient + (point * batch + item) * channels + at
                _dots(zero, content, q, keys, near, width)
                _weigh(zero, shares, content, pairs, slots, base, slope, softmax, width)
                _dots(zero, d_shares, given, keys + channels, near, width)
                _scatter(zero, d_qkv + 2 * channels + at, shares, given, near, group)
                mean = for_b = for_w = zero
                for slot in range(slots if softmax else 0):
                    mean += load(zero, shares + slot * lanes) * load(zero, d_shares + slot * lanes)
                for slot in range(slots):
                    own = slot * lanes
                    share = load(zero, shares + own) if softmax else zero + pairs[0][slot]
                    d_score = (load(zero, d_shares + own) - mean) * share
                    d_factor = d_score * load(zero, content + own)
                    for_b, for_w = for_b + d_factor, for_w + d_factor * pairs[1][slot]
                    store(d_shares + own, d_score * (base + slope * pairs[1][slot]))
                store(d_b, load(zero, d_b) + for_b)
                store(d_w, load(zero, d_w) + for_w)
                _gather(zero, d_qkv + point * row + at, d_shares, keys, near, group)
                _scatter(zero, d_qkv + channels + at, d_shares, q, near, group)
        project_back(qkv, d_qkv, d_weight, item, reals, sizes)


@jit
def project_back(
    qkv: Pointer, d_qkv: Pointer, d_weight: Pointer, item: int, reals: Any, sizes: Any
) -> None:
    """Write the item's gradient, and add to the sums for the weight and, after it, the bias."""
    field, transposed, d_field = reals[0], reals[9], reals[10]
    points, batch, inputs, channels, _, _, softmax = sizes
    zero, row = zeros(1), 3 * channels
    lanes, d_bias = len(zero), d_weight + inputs * row
    for point in range(points):
        for at in range(0, row, lanes):
            own = point * row + at
            total = load(zero, d_qkv + own)
            if not softmax and at < 2 * channels:
                total = total * minimum(load(zero, qkv + own), 1.0)
                store(d_qkv + own, total)
            store(d_bias + at, load(zero, d_bias + at) + total)
    apart = batch * inputs
    target = d_field + item * inputs, apart
    product((d_qkv, row, 1), (transposed, inputs), target, (points, row, inputs), 0)
    # Copied, since rows that lie a whole batch apart push one another out of the cache.
    near = d_qkv + points * row
    for point in range(points):
        copy(field + point * apart + item * inputs, near + point * inputs, inputs)
    for point in range(0, points, 64):
        left, shape = (near + point * inputs, 1, inputs), (inputs, min(64, points - point), row)
        product(left, (d_qkv + point * row, row), (d_weight, row), shape, 1)


@jit
def project(
    field: Pointer, weight: Pointer, bias: Pointer, qkv: Pointer, item: int, sizes: Any
) -> None:
    points, batch, inputs, channels, _, _, softmax = sizes
    zero, pair, row = zeros(1), zeros(2), 3 * channels
    for first in range(0, points, 24):
        size, target = min(24, points - first), qkv + first * row
        left = field + (first * batch + item) * inputs, batch * inputs, 1
        product(left, (weight, row), (target, row), (size, inputs, row), 0)
        for point in range(size):
            own = target + point * row
            # Two registers at a time, since each exponential is a long chain of steps.
            for at in range(0, 2 * channels, len(pair)):
                value = load(pair, own + at) + load(pair, bias + at)
                store(
                    own + at, value if softmax else maximum(value, 0.0) + exp(minimum(value, 0.0))
                )
            for at in range(2 * channels, row, len(zero)):
                store(own + at, load(zero, own + at) + load(zero, bias + at))
            for at in range(0, inputs, 16):
                prefetch(left[0] + (24 + point) * left[1] + at)


@inlined
def _dots(
    zero: Lanes, result: Pointer, centre: Pointer, others: Pointer, near: Any, width: int
) -> None:
    """Each head's inner product with each neighbour."""
    index, count, row = near
    lanes, last = len(zero), count - 1
    if width <= lanes:
        own = load(zero, centre)
        for slot in range(count):
            total = own * load(zero, others + index[slot] * row)
            store(result + slot * lanes, _head_sums(total, width))
        return
    for first in range(0, count, 4):
        # Four at a time share each load of the centre. Past the end, the last is done again.
        slots = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
        a, b = others + index[slots[0]] * row, others + index[slots[1]] * row
        c, d = others + index[slots[2]] * row, others + index[slots[3]] * row
        own = load(zero, centre)
        s0, s1 = own * load(zero, a), own * load(zero, b)
        s2, s3 = own * load(zero, c), own * load(zero, d)
        for at in range(lanes, width, lanes):
            own = load(zero, centre + at)
            s0, s1 = s0 + own * load(zero, a + at), s1 + own * load(zero, b + at)
            s2, s3 = s2 + own * load(zero, c + at), s3 + own * load(zero, d + at)
        store(result + slots[0] * lanes, _head_sums(s0, width))
        store(result + slots[1] * lanes, _head_sums(s1, width))
        store(result + slots[2] * lanes, _head_sums(s2, width))
        store(result + slots[3] * lanes, _head_sums(s3, width))


@inlined
def _head_sums(total: Lanes, width: int) -> Lanes:
    if width > 1:
        total += swapped(total, 1)
    if width > 2 and len(total) > 2:
        total += swapped(total, 2)
    if width > 4 and len(total) > 4:
        total += swapped(total, 4)
    if width > 8 and len(total) > 8:
        total += swapped(total, 8)
    return total


@inlined
def _weigh(
    zero: Lanes, shares: Pointer, content: Pointer, pairs: Any, count: int, base: float,
    slope: float, softmax: int, width: int,
) -> None:  # fmt: skip
    weights, closeness = pairs
    lanes = len(zero)
    if not softmax:
        for slot in range(count):
            factor = (base + slope * closeness[slot]) * weights[slot]
            store(shares + slot * lanes, load(zero, content + slot * lanes) * factor)
        return
    if width >= lanes:
        _softmax_of_one_head(zero, shares, content, pairs, count, base, slope)
        return
    highest, total = zero - np.inf, zero
    for slot in range(count):
        factor = base + slope * closeness[slot]
        score = load(zero, content + slot * lanes) * factor + weights[slot]
        highest = maximum(highest, score)
        store(shares + slot * lanes, score)
    for slot in range(count):
        share = exp(load(zero, shares + slot * lanes) - highest)
        total += share
        store(shares + slot * lanes, share)
    inverse = 1.0 / total
    for slot in range(count):
        store(shares + slot * lanes, load(zero, shares + slot * lanes) * inverse)


@inlined
def _softmax_of_one_head(
    zero: Lanes, shares: Pointer, content: Pointer, pairs: Any, count: int, base: float,
    slope: float,
) -> None:  # fmt: skip
    """All of a score's lanes are equal, so the exponentials take a lane for each slot."""
    weights, closeness = pairs
    lanes, highest, total = len(zero), np.float32(-np.inf), zero
    store(shares + (count - 1) // lanes * lanes, zero - np.inf)
    for slot in range(count):
        shares[slot] = content[slot * lanes] * (base + slope * closeness[slot]) + weights[slot]
        highest = max(highest, shares[slot])
    for at in range(0, count, lanes):
        share = exp(load(zero, shares + at) - highest)
        total += share
        store(shares + at, share)
    inverse = 1.0 / _head_sums(total, lanes)
    # Backwards, so that no share is overwritten before it is read.
    for slot in range(count - 1, -1, -1):
        store(shares + slot * lanes, inverse * shares[slot])


@inlined
def _gather(
    zero: Lanes, result: Pointer, shares: Pointer, others: Pointer, near: Any, group: int
) -> None:
    index, count, row = near
    done = _gather_wide(zeros(4), result, shares, others, near, 0, group)
    done = _gather_wide(zeros(2), result, shares, others, near, done, group)
    for at in range(done, group, len(zero)):
        total = zero
        for slot in range(count):
            other = load(zero, others + index[slot] * row + at)
            total += load(zero, shares + slot * len(zero)) * other
        store(result + at, total)


@inlined
def _gather_wide(
    wide: Lanes, result: Pointer, shares: Pointer, others: Pointer, near: Any, first: int, end: int
) -> int:
    """As much of one head as fills ``wide``, whose sums run side by side. Returns how far."""
    index, count, row = near
    stop = end - (end - first) % len(wide)
    for at in range(first, stop, len(wide)):
        total = wide
        for slot in range(count):
            total += load(wide, others + index[slot] * row + at) * shares[slot * len(zeros(1))]
        store(result + at, total)
    return stop


@inlined
def _scatter(
    zero: Lanes, others: Pointer, shares: Pointer, centre: Pointer, near: Any, group: int
) -> None:
    index, count, row = near
    for at in range(0, group, len(zero)):
        own = load(zero, centre + at)
        for slot in range(count):
            other = others + index[slot] * row + at
            store(other, load(zero, other) + load(zero, shares + slot * len(zero)) * own)
