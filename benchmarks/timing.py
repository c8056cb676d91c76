"""Timing a race, and choosing a peer's fastest setting for it."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from spherical.analysis.latency import time_interleaved

SECONDS_PER_RACE = 0.5
SECONDS_PER_CHOICE = 0.2
SLOW, VERY_SLOW = 0.15, 1.0

Call = Callable[[], object]
Setting = TypeVar("Setting")


def medians(calls: Mapping[str, Call]) -> dict[str, float]:
    """Milliseconds: at least three rounds after a warm-up, and more of anything quick.

    A slow call gets the better of two times instead, and a very slow one is timed once.
    """
    best = {name: _seconds(call) for name, call in calls.items()}
    best = {n: min(t, _seconds(calls[n])) if t < VERY_SLOW else t for n, t in best.items()}
    quick = {name: call for name, call in calls.items() if best[name] < SLOW}
    repeats = int(np.clip(SECONDS_PER_RACE / (sum(map(best.__getitem__, quick)) or 1), 3, 500))
    burst = min(10, max(1, repeats // 8))
    times = time_interleaved(quick, repeats, burst, warm_up=int(burst > 1))
    return {n: float(np.median(times[n])) if n in quick else 1e3 * t for n, t in best.items()}


def fastest(calls: Mapping[Setting, Call]) -> Setting:
    """By each one's best time in at least two rounds. The race then times the winner afresh."""
    best = {name: _seconds(call) for name, call in calls.items()}
    deadline = time.perf_counter() + SECONDS_PER_CHOICE
    while True:
        best = {name: min(best[name], _seconds(call)) for name, call in calls.items()}
        if time.perf_counter() > deadline:
            return min(best, key=best.__getitem__)


def step(module: nn.Module, values: Tensor, training: bool) -> Call:
    """A forward pass, or that and the gradients, of a module that keeps its input's shape."""
    if not training:
        return partial(module, values)
    values = values.detach().requires_grad_()
    seed, wanted = torch.randn(values.shape), [values, *module.parameters()]
    return lambda: torch.autograd.grad(module(values), wanted, seed)


def _seconds(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start
