"""Hands a `Chain` to its loops.

A chain has any number of tables, so the loops get a plan: one record of numbers and addresses for
each step. A record starts with the step's kind, its rows and channels in and out, and its count of
weights. The rest is for the step's own loop.
"""

from array import array
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from spherical.ops.cpu.folded import CHUNK, scratch_rows
from spherical.ops.cpu.launch import Source, lanes, launch, operator
from spherical.ops.cpu.threads import thread_count

FILTER, RECTIFIER, PRODUCT = range(3)


class Record(NamedTuple):
    numbers: tuple[int, ...]
    work: int
    """Multiplications for each item."""
    scratch: int


def filter_record(interpolation: Tensor, weight: Tensor, gain: Tensor | None = None) -> Record:
    (degrees, knots), (matrices, inputs, outputs) = interpolation.shape, weight.shape
    rows, size = degrees * degrees, inputs * outputs
    count = matrices * size + (0 if gain is None else knots * outputs)
    addresses = weight.data_ptr(), 0 if gain is None else gain.data_ptr(), interpolation.data_ptr()
    numbers = FILTER, rows, inputs, rows, outputs, count, degrees, knots, *addresses
    return Record(numbers, rows * size, size + 2 * degrees * lanes() * outputs)


def activation_record(
    bias: Tensor, tables: Sequence[Tensor], counts: tuple[int, int], points: int, quadratic: bool,
    normalise: bool,
) -> Record:  # fmt: skip
    """``tables`` has the waves and the floors, then those of each synthesis and each analysis."""
    (bearings, components), (inputs, outputs), width = tables[0].shape, counts, bias.shape[0]
    kind, channels = PRODUCT if quadratic else RECTIFIER, components * width
    numbers = kind, inputs, channels, outputs, channels, width, points, normalise, bias.data_ptr()
    spare = max(map(scratch_rows, tables[2::3]))
    held = 2 * (bearings + components * (max(counts) + points)) + spare
    work = width * (2 * components - 1) * points * (inputs + outputs) // 4
    return Record((*numbers, *map(Tensor.data_ptr, tables)), work, _panel() * held)


class Plan(NamedTuple):
    records: Tensor
    sizes: list[int]
    """As `_launch` unpacks them."""


def make_plan(records: Sequence[Record], batch: int, waves: Tensor) -> Plan:
    return _plan(tuple(records), batch, waves.shape, thread_count())


@lru_cache(maxsize=32)
def _plan(records: tuple[Record, ...], batch: int, waves: torch.Size, threads: int) -> Plan:
    length, table = max(len(record.numbers) for record in records), array("q")
    _, rows, channels, *_ = records[0].numbers
    stages, weights, work, scratch = [(rows + 1) * channels], 0, 0, 0
    for numbers, own_work, own_scratch in records:
        table.extend(numbers + (0,) * (length - len(numbers)))
        stages.append((numbers[3] + 1) * numbers[4])
        weights, work, scratch = weights + numbers[5], work + own_work, max(scratch, own_scratch)
    # A task has as many items as a register has lanes, unless that would leave a thread idle.
    items = -(-batch // max(-(-batch // lanes()), threads))
    kept, largest = _aligned(items * sum(stages)), _aligned(items * max(stages))
    sizes = [batch, items, len(records), length, kept, largest, weights, work, scratch]
    return Plan(torch.frombuffer(table, dtype=torch.int64), [*sizes, *waves])


def chain(values: Tensor, plan: Plan, shape: tuple[int, ...], keep: bool) -> tuple[Tensor, Tensor]:
    """The result, and with ``keep`` every step's input and output, for the gradient."""
    result, (batch, items, _, _, kept, *_) = values.new_empty(shape), plan.sizes
    stages = values.new_empty(-(-batch // items) * kept) if keep else result
    _launch(_chain_loop, (values.contiguous(), result, stages), *plan, keep=keep, back=False)
    return result, stages


@operator
def chain_gradients(
    gradient: Tensor, stages: Tensor, records: Tensor, sizes: Sequence[int], shape: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """For the input, which has ``shape``, and for all the weights end to end."""
    d_values = gradient.new_empty(shape)
    reals = gradient.contiguous(), d_values, stages.contiguous()
    return d_values, _launch(_chain_gradient_loop, reals, records, sizes, keep=True, back=True)


def _launch(
    source: Source, reals: Sequence[Tensor], records: Tensor, sizes: Sequence[int], keep: bool,
    back: bool,
) -> Tensor:  # fmt: skip
    batch, items, steps, length, kept, largest, weights, work, scratch, bearings, components = sizes
    # Before the steps' own space lie the sums and two stages of gradients, or else all stages.
    before = _aligned(weights) + 2 * largest if back else kept * (not keep)
    return launch(
        source,
        tasks=-(-batch // items),
        work=batch * work,
        reals=reals,
        integers=(records,),
        sizes=(batch, items, steps, length, kept, largest, weights, before),
        constants=(_panel(), CHUNK, bearings, components),
        scratch=before + scratch,
        sums=weights * back,
    )


@cache
def _panel() -> int:
    return max(16, 2 * lanes())


def _aligned(count: int) -> int:
    return -(-count // 16) * 16


def _chain_loop() -> Callable[..., None]:
    from spherical.ops.cpu.loops.chain import chain_loop

    return chain_loop


def _chain_gradient_loop() -> Callable[..., None]:
    from spherical.ops.cpu.loops.chain import chain_gradient_loop

    return chain_gradient_loop
