"""`Chain` and its gradient as CPU loops. A task takes a few items through every step.

Between two steps lies a stage: ``(channels, rows, items)``, then a scale for each channel and item.
With the items last, a step fills its registers however few the channels are.
"""

from typing import Any

from spherical.ops.cpu.loops.product import clear
from spherical.ops.cpu.loops.simd import Pointer, inlined, jit
from spherical.ops.cpu.loops.spin import activate, activate_back
from spherical.ops.cpu.loops.transpose import transpose
from spherical.ops.cpu.loops.zonal import apply_filter, filter_back


@inlined
def chain_loop(
    start: int, stop: int, scratch: Pointer, reals: Any, integers: Any, sizes: Any
) -> None:
    values, result, stages = reals
    _, items, steps, length, kept, _, _, before = sizes[:8]
    for task in range(start, stop):
        step, given = integers[0], scratch if before else stages + task * kept
        _enter(values, given, step + 1, task, sizes)
        for _ in range(steps):
            made = given + _stage_size(step + 1, items)
            if step[0]:
                activate(step, given, made, scratch + before, items, sizes[8:])
            else:
                apply_filter(step, given, made, scratch + before, items)
            step, given = step + length, made
        _leave(given, result, step + (3 - length), task, sizes)


@inlined
def chain_gradient_loop(
    start: int, stop: int, scratch: Pointer, reals: Any, integers: Any, sizes: Any
) -> None:
    """The scratch space starts with the sums for the weights."""
    gradient, d_values, stages = reals
    _, items, steps, length, kept, largest, weights, before = sizes[:8]
    clear(scratch, weights)
    for task in range(start, stop):
        step, made, sums = integers[0], stages + task * kept, scratch + weights
        for _ in range(steps):
            step, made = step + length, made + _stage_size(step + 1, items)
        d_given, d_made = scratch + (before - 2 * largest), scratch + (before - largest)
        _enter(gradient, d_made, step + (3 - length), task, sizes)
        for _ in range(steps):
            step = step + -length
            given, sums = made + -_stage_size(step + 1, items), sums + -step[5]
            ends = given, made, d_given, d_made
            if step[0]:
                activate_back(step, ends, sums, scratch + before, items, sizes[8:])
            else:
                filter_back(step, ends, sums, scratch + before, items)
            made, d_made, d_given = given, d_given, d_made
        _leave(d_made, d_values, step + 1, task, sizes)


@inlined
def _stage_size(shape: Pointer, items: int) -> int:
    return (shape[0] + 1) * shape[1] * items


@jit
def _enter(tensor: Pointer, stage: Pointer, shape: Pointer, task: int, sizes: Any) -> None:
    """From ``(rows, batch, channels)``. Items past the batch's end are zero."""
    rows, channels, batch, items = shape[0], shape[1], sizes[0], sizes[1]
    count = min(items, batch - task * items)
    if count < items:
        clear(stage, channels * rows * items)
    for row in range(rows):
        source = tensor + (row * batch + task * items) * channels
        transpose((source, channels), (stage + row * items, rows * items), count, channels)


@jit
def _leave(stage: Pointer, tensor: Pointer, shape: Pointer, task: int, sizes: Any) -> None:
    rows, channels, batch, items = shape[0], shape[1], sizes[0], sizes[1]
    count = min(items, batch - task * items)
    for row in range(rows):
        target = tensor + (row * batch + task * items) * channels
        transpose((stage + row * items, rows * items), (target, channels), channels, count)
