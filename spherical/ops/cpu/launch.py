"""Running a loop on torch tensors."""

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor

from spherical.ops.cpu.memory import KEPT_SCRATCH, empty, kept_scratch
from spherical.ops.cpu.threads import run_shares, thread_count

# Fewer multiplications than this are not worth handing to a thread.
WORK_PER_THREAD = 2**19
# More than one, so that a thread which starts late or has harder tasks takes fewer.
SHARES_PER_THREAD = 8

Function = TypeVar("Function", bound=Callable[..., Any])
Source = Callable[[], Callable[..., None]]
"""Imports a loop and returns it. It is called only if the loop has to be compiled."""

_LIBRARY = torch.library.Library("spherical", "DEF")
_NO_SUMS = torch.empty(0, device="cpu")


class LoopUnavailable(Exception):
    """A loop could not be compiled or loaded."""


def operator(kernel: Function) -> Function:
    """Register ``kernel`` as a torch operator for the CPU, and return that operator.

    Torch's profiler then names the loop, where it would show a gap. That costs some 5 µs a call,
    so the two forward passes that make up most of a model's time at batch 1 go without.
    ``torch.library.custom_op`` costs more, and a second on first use.
    """
    name = _LIBRARY.define(
        torch.library.infer_schema(kernel, mutates_args=(), op_name=kernel.__name__)
    )
    _LIBRARY.impl(name, kernel, "CPU")
    return getattr(torch.ops.spherical, name).default


def launch(
    source: Source,
    tasks: int,
    work: int,
    reals: Sequence[Tensor],
    integers: Sequence[Tensor],
    sizes: tuple[int, ...],
    scratch: int = 0,
    constants: tuple[int, ...] = (),
    sums: int = 0,
) -> Tensor:
    """Cut ``range(tasks)`` into shares, and run them on torch's threads.

    Each share calls ``loop(start, stop, scratch, reals, integers, sizes)`` with pointers for
    tensors. ``constants`` join the sizes, but the loop is compiled for them, and anew for others.
    A share may leave ``sums`` values at the start of its scratch space; their total is returned.
    Loops check nothing: the caller vouches for shapes, and that every tensor is contiguous.
    """
    run, address, pack = _loaded(source, (len(reals), len(integers), len(sizes)), constants)
    arguments = pack(*map(Tensor.data_ptr, (*reals, *integers)), *sizes)
    shares = min(tasks, work // WORK_PER_THREAD)
    threads = min(thread_count(), shares) if shares > 1 else 1
    # Rounded up, so that each thread's space starts on a cache line.
    length = -(-scratch // 16) * 16
    if threads == 1 and not sums and length <= KEPT_SCRATCH:
        failed, total = run(0, tasks, kept_scratch.address, arguments), _NO_SUMS
    elif threads == 1:
        space = empty(reals[0], length)
        failed = run(0, tasks, space.data_ptr(), arguments)
        total = space[:sums].clone() if sums else _NO_SUMS
    else:
        rows = reals[0].new_empty(min(shares // threads, SHARES_PER_THREAD) * threads, sums)
        failed = run_shares(address, arguments, tasks, empty(reals[0], threads, length), rows)
        total = rows.sum(dim=0) if sums else _NO_SUMS
    if failed:
        raise LoopUnavailable("a CPU loop raised an error")
    return total


@cache
def lanes() -> int:
    """How many values a vector register holds."""
    with _any_failure_as_unavailable():
        from spherical.ops.cpu.target import LANES

        return LANES


@cache
def _loaded(
    source: Source, counts: tuple[int, int, int], constants: tuple[int, ...]
) -> tuple[Callable[..., int], int, Callable[..., bytes]]:
    with _any_failure_as_unavailable():
        from spherical.ops.cpu.store import load_loop

        return *load_loop(source, counts, constants), struct.Struct(f"{sum(counts)}q").pack


@contextmanager
def _any_failure_as_unavailable() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise LoopUnavailable(f"a CPU loop could not be made: {error!r}") from error
