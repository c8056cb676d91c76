"""Measuring a job in a process of its own."""

import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context


def peak_memory() -> dict[str, float]:
    unit = 1 if sys.platform == "darwin" else 1024
    return {"peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9}


def alone(job: Callable[[], dict[str, float]]) -> dict[str, float]:
    """In a fresh process, so that no table is cached and the peak memory is the job's own."""
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return pool.submit(job).result()
