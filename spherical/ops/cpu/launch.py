"""Running a loop on torch tensors."""

import ctypes
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import pairwise
from typing import Any, TypeVar

import torch
from torch import Tensor

from spherical.ops.torch_private import openmp_team

# Fewer multiplications than this are not worth a thread.
WORK_PER_THREAD = 2**22

Function = TypeVar("Function", bound=Callable[..., Any])
Source = Callable[[], Callable[..., None]]
"""Imports a loop and returns it. It is called only if the loop has to be compiled."""

_LIBRARY = torch.library.Library("spherical", "DEF")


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
) -> Tensor:
    """Share ``range(tasks)`` among torch's threads, and return each thread's scratch space.

    Each calls ``loop(start, stop, scratch, reals, integers, sizes)`` with pointers for tensors.
    ``constants`` join the sizes, but the loop is compiled for them, and anew for others.
    Loops check nothing: the caller vouches for shapes, and that every tensor is contiguous.
    """
    run, pack = _loaded(source, (len(reals), len(integers), len(sizes)), constants)
    arguments = pack(*map(Tensor.data_ptr, (*reals, *integers)), *sizes)
    threads = min(torch.get_num_threads(), tasks, work // WORK_PER_THREAD) or 1
    # Rounded up, so that each thread's space starts on a cache line.
    length = -(-scratch // 16) * 16
    spaces = reals[0].new_empty(threads, length)
    first = spaces.data_ptr()
    if threads == 1:
        _run(run, 0, tasks, first, arguments)
        return spaces
    bounds = [tasks * share // threads for share in range(threads + 1)]
    in_parallel(
        [
            partial(_run, run, start, stop, first + 4 * length * share, arguments)
            for share, (start, stop) in enumerate(pairwise(bounds))
        ]
    )
    return spaces


def _run(run: Callable[..., int], start: int, stop: int, scratch: int, arguments: bytes) -> None:
    if run(start, stop, scratch, arguments):
        raise LoopUnavailable("a CPU loop raised an error")


def in_parallel(calls: Sequence[Callable[[], object]]) -> None:
    """On torch's own threads. Others would fight them for the cores, as they spin while idle."""
    errors: list[BaseException] = []
    waiting = iter(calls)

    @ctypes.CFUNCTYPE(None, ctypes.c_void_p)
    def work(_: Any) -> None:
        try:
            for call in waiting:
                call()
        except BaseException as error:  # Ctrl-C included, which ctypes would swallow.
            errors.append(error)

    if team := openmp_team():
        team(work, None, len(calls), 0)
    if errors:
        raise errors[0]
    for call in waiting:
        call()


@cache
def lanes() -> int:
    """How many values a vector register holds."""
    with _any_failure_as_unavailable():
        from spherical.ops.cpu.target import LANES

        return LANES


@cache
def _loaded(
    source: Source, counts: tuple[int, int, int], constants: tuple[int, ...]
) -> tuple[Callable[..., int], Callable[..., bytes]]:
    with _any_failure_as_unavailable():
        from spherical.ops.cpu.store import load_loop

        return load_loop(source, counts, constants), struct.Struct(f"{sum(counts)}q").pack


@contextmanager
def _any_failure_as_unavailable() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise LoopUnavailable(f"a CPU loop could not be made: {error!r}") from error
