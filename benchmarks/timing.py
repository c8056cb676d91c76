"""Timing a race, and choosing a peer's fastest grid for it."""

import time
from collections.abc import Callable, Mapping

import numpy as np

from benchmarks.grids import Shape
from spherical.analysis.latency import time_interleaved

SECONDS_PER_RACE = 0.5
SECONDS_PER_CHOICE = 0.2

Call = Callable[[], object]


def medians(calls: Mapping[str, Call]) -> dict[str, float]:
    """Milliseconds: at least three rounds after a warm-up, and more of anything quick."""
    # Twice, since the first call may compile.
    elapsed = min(sum(map(_seconds, calls.values())) for _ in range(2))
    repeats = int(np.clip(SECONDS_PER_RACE / elapsed, 3, 500))
    burst = min(10, max(1, repeats // 8))
    times = time_interleaved(calls, repeats, burst, warm_up=int(burst > 1))
    return {name: float(np.median(values)) for name, values in times.items()}


def fastest(calls: Mapping[Shape, Call]) -> Shape:
    """By each one's best time in at least two rounds. The race then times the winner afresh."""
    best = {shape: _seconds(call) for shape, call in calls.items()}
    deadline = time.perf_counter() + SECONDS_PER_CHOICE
    while True:
        best = {shape: min(best[shape], _seconds(call)) for shape, call in calls.items()}
        if time.perf_counter() > deadline:
            return min(best, key=best.__getitem__)


def _seconds(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start
