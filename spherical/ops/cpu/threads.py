"""Sharing a loop's tasks among torch's own threads. Others would fight them, as they spin.

The tasks are cut into fixed shares, which any idle thread takes. So a result does not depend on
how many threads took part, and the caller can work alone while another program has their cores.
"""

import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from ctypes import CFUNCTYPE, c_int64, c_void_p, create_string_buffer
from functools import cache
from typing import Any

import torch
from torch import Tensor

from spherical.ops.torch_private import openmp_team

# A job is the worker's numbers, then the loop's arguments. The last four start at zero.
_JOB = struct.Struct("7q32x")
_FAILED = 9 * 8
# Takes shares until none is left, and returns how many. Numba could not call a loop by address.
# The first thread works from the front and the others from the back, so that from loop to loop
# each mostly meets the rows that are in its own cache.
_WORKER = """
define i64 @loop(ptr %job) {
start:
  %unread = alloca [2 x i64]
  %fields = load [7 x i64], ptr %job
  %address = extractvalue [7 x i64] %fields, 0
  %tasks = extractvalue [7 x i64] %fields, 1
  %shares = extractvalue [7 x i64] %fields, 2
  %spaces = extractvalue [7 x i64] %fields, 3
  %space_bytes = extractvalue [7 x i64] %fields, 4
  %sums = extractvalue [7 x i64] %fields, 5
  %sum_bytes = extractvalue [7 x i64] %fields, 6
  %next_share = getelementptr i64, ptr %job, i64 7
  %next_seat = getelementptr i64, ptr %job, i64 8
  %failed = getelementptr i64, ptr %job, i64 9
  %next_from_back = getelementptr i64, ptr %job, i64 10
  %arguments = getelementptr i64, ptr %job, i64 11
  %first = atomicrmw add ptr %next_share, i64 1 monotonic
  %any = icmp slt i64 %first, %shares
  br i1 %any, label %sit, label %end
sit:
  %seat = atomicrmw add ptr %next_seat, i64 1 monotonic
  %space_offset = mul i64 %seat, %space_bytes
  %space_address = add i64 %spaces, %space_offset
  %space = inttoptr i64 %space_address to ptr
  %backwards = icmp ne i64 %seat, 0
  %back_step = zext i1 %backwards to i64
  %last = sub i64 %shares, 1
  %run = inttoptr i64 %address to ptr
  br label %work
work:
  %before = phi i64 [0, %sit], [%done, %work]
  %taken = atomicrmw add ptr %next_from_back, i64 %back_step monotonic
  %from_back = sub i64 %last, %taken
  %share = select i1 %backwards, i64 %from_back, i64 %before
  %low = mul i64 %share, %tasks
  %high = add i64 %low, %tasks
  %from = sdiv i64 %low, %shares
  %to = sdiv i64 %high, %shares
  %status = call i32 %run(ptr %unread, ptr %unread, i64 %from, i64 %to, ptr %space, ptr %arguments)
  %old_status = atomicrmw or ptr %failed, i32 %status monotonic
  %row_offset = mul i64 %share, %sum_bytes
  %row_address = add i64 %sums, %row_offset
  %row = inttoptr i64 %row_address to ptr
  call void @llvm.memcpy.p0.p0.i64(ptr %row, ptr %space, i64 %sum_bytes, i1 false)
  %done = add i64 %before, 1
  %following = atomicrmw add ptr %next_share, i64 1 monotonic
  %more = icmp slt i64 %following, %shares
  br i1 %more, label %work, label %end
end:
  %count = phi i64 [0, %start], [%done, %work]
  ret i64 %count
}
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
"""

_for_loops: ContextVar[int] = ContextVar("threads for loops", default=0)


class Patience:
    """Whether the other threads are worth waiting for."""

    # Time that they have saved excuses a delay of up to this many seconds.
    MAX_CREDIT = 0.005
    # A delay beyond that is followed by this many times as long without them, up to a limit.
    PAUSE, MAX_PAUSE = 40, 1.0

    def __init__(self) -> None:
        self.credit, self.alone_until = self.MAX_CREDIT, 0.0

    def note(self, saved: float, now: float) -> None:
        self.credit = min(self.credit + saved, self.MAX_CREDIT)
        if self.credit < 0:
            self.credit, self.alone_until = 0, now + min(-self.PAUSE * self.credit, self.MAX_PAUSE)


_patience = Patience()


def thread_count() -> int:
    return _for_loops.get() or torch.get_num_threads()


@contextmanager
def threads_for_loops_only() -> Iterator[None]:
    """Keep torch's own operators on one thread. Each of them waits for all of its threads."""
    before, token = torch.get_num_threads(), _for_loops.set(thread_count())
    try:
        torch.set_num_threads(1)
        yield
    finally:
        torch.set_num_threads(before)
        _for_loops.reset(token)


def run_shares(address: int, arguments: bytes, tasks: int, spaces: Tensor, sums: Tensor) -> bool:
    """Run the loop at ``address``, and say whether that failed.

    ``spaces`` has a row for each thread that can get a share. ``sums`` has a row for each share,
    which gets the start of its scratch space.
    """
    shares, (work, worker), team = len(sums), _worker(), openmp_team()
    rows = spaces.data_ptr(), 4 * spaces.shape[1], sums.data_ptr(), 4 * sums.shape[1]
    job = create_string_buffer(_JOB.pack(address, tasks, shares, *rows) + arguments)
    if team is None or (began := time.perf_counter()) < _patience.alone_until:
        work(job)
    else:
        # Always the whole team, since OpenMP ends the threads that a smaller one leaves out.
        (start, end), count, own_time = team, thread_count(), time.thread_time()
        try:
            start(worker, job, count)
            own_shares = work(job)
            own_time = time.thread_time() - own_time
        finally:
            end()
        now = time.perf_counter()
        _patience.note(own_time * shares / max(own_shares, 1) - (now - began), now)
    return any(job.raw[_FAILED : _FAILED + 4])


@cache
def _worker() -> tuple[Callable[[Any], int], c_void_p]:
    from spherical.ops.cpu.store import link_assembly

    address = link_assembly(_WORKER)
    return CFUNCTYPE(c_int64, c_void_p)(address), c_void_p(address)
