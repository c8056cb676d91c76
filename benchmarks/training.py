"""Time a step of training on one thread, on two, and on two beside a busy core.

The process is held to two cores, which needs Linux. The figures go to training.json.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import torch

import spherical
from spherical.analysis.latency import describe_machine
from spherical.files import rounded, write_json

MODELS = ["exact", "spectral", "sola", "mlp"]
BATCH, STEPS, REPEATS = 128, 80, 3
# The count of threads, and whether another program has one of the cores.
CASES = {"one_ms": (1, False), "two_ms": (2, False), "busy_ms": (2, True)}


@contextmanager
def busy(core: int) -> Iterator[None]:
    # It ends by itself if this process is killed.
    spinning = f"import os\nwhile os.getppid() == {os.getpid()}: pass"
    with subprocess.Popen([sys.executable, "-c", spinning]) as process:
        try:
            os.sched_setaffinity(process.pid, {core})
            yield
        finally:
            process.kill()


def step_ms(name: str, threads: int, steps: int) -> float:
    """A whole epoch of `fit` on noise, over its count of steps."""
    generator = np.random.default_rng(0)
    torch.manual_seed(0)
    model = spherical.make_model(name)
    inputs = model.projection.encode(generator.random((steps * BATCH, 8, 8), np.float32))
    labels = generator.integers(9, size=len(inputs))
    start = time.perf_counter()
    spherical.fit(model, inputs, labels, epochs=1, batch_size=BATCH, threads=threads)
    return 1e3 * (time.perf_counter() - start) / steps


def measure(name: str, core: int) -> dict[str, float]:
    # This loads the loops.
    step_ms(name, threads=2, steps=2)
    times: dict[str, list[float]] = {case: [] for case in CASES}
    for _ in range(REPEATS):
        for case, (threads, loaded) in CASES.items():
            with busy(core) if loaded else nullcontext():
                times[case].append(step_ms(name, threads, STEPS))
    return {case: float(np.median(each)) for case, each in times.items()}


def main() -> None:
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        sys.exit("this benchmark needs two cores")
    os.sched_setaffinity(0, cores)
    rows = [{"model": name} | measure(name, cores[1]) for name in MODELS]
    method = {"cpu": describe_machine()["cpu"], "batch": BATCH, "steps": STEPS, "repeats": REPEATS}
    write_json(Path(__file__).with_name("training.json"), method | {"rows": rounded(rows, 3)})


if __name__ == "__main__":
    main()
