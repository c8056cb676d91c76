"""Timing several functions fairly."""

import math
import os
import platform
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch


def time_interleaved(
    calls: Mapping[str, Callable[[], object]],
    repeats: int,
    burst: int = 10,
    warm_up: int = 1,
    seconds: float = math.inf,
) -> dict[str, np.ndarray]:
    """Milliseconds for each of ``repeats`` calls of each function.

    The functions take turns in shuffled order, so that a slow spell of the machine hits all
    alike. Each turn is ``warm_up`` untimed calls, which refill the caches, then ``burst`` timed.
    No further round starts after ``seconds``.
    """
    names, generator = list(calls), np.random.default_rng(0)
    times: dict[str, list[float]] = {name: [] for name in names}
    deadline = time.perf_counter() + seconds
    for done in range(1 + -(-repeats // burst)):
        if done > 1 and time.perf_counter() > deadline:
            break
        for index in generator.permutation(len(names)):
            call, recorded = calls[names[index]], times[names[index]]
            for _ in range(warm_up):
                call()
            for _ in range(burst):
                start = time.perf_counter()
                call()
                recorded.append(1e3 * (time.perf_counter() - start))
    # The whole first round is warm-up too.
    return {name: np.array(values[burst:][-repeats:]) for name, values in times.items()}


def summarise(milliseconds: np.ndarray) -> dict[str, float]:
    median, p95 = np.percentile(milliseconds, [50, 95]).round(4).tolist()
    return {"median_ms": median, "p95_ms": p95, "calls": len(milliseconds)}


def describe_machine() -> dict[str, Any]:
    return {
        "cpu": torch.cpu.get_capabilities().get("cpu_name", platform.processor()),
        "system": f"{platform.system()} {platform.machine()}",
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
        "torch": str(torch.__version__),
    }
