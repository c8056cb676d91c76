"""Time the product as users meet it, into interfaces.json."""

import os
import tempfile
from functools import partial
from multiprocessing import set_forkserver_preload
from pathlib import Path
from timeit import repeat
from typing import Any

import torch
from tqdm import tqdm

from benchmarks.jobs import Call, Job, building, fields, models, reading
from benchmarks.jobs.arithmetic import share_of_peak
from benchmarks.jobs.commands import command_seconds
from benchmarks.processes import alone, peak_memory
from spherical.files import rounded, write_json

# Each table's jobs, and how often each is called. A second call finds its tables built.
TABLES = {
    "reading": (reading.JOBS, 1),
    "fields": (fields.JOBS, 2),
    "tasks": (models.TASKS, 2),
    "analyses": (models.ANALYSES, 1),
    "building": (building.JOBS, 1),
}


def measure(job: Job, calls: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        if job.files:
            alone(partial(_within, folder, job.files))
        figures = alone(partial(_within, folder, partial(_timed, job, calls)))
    return {"what": job.what, "given": job.given} | figures


def _within(folder: str, call: Call) -> Any:
    os.chdir(folder)
    return call()


def _timed(job: Job, calls: int) -> dict[str, Any]:
    # timeit would turn the garbage collector off.
    return {"seconds": repeat(job.ready(), "gc.enable()", number=1, repeat=calls)} | peak_memory()


def main() -> None:
    set_forkserver_preload(["torch"])
    with tempfile.TemporaryDirectory() as folder:
        results: dict[str, Any] = {"commands": command_seconds(Path(folder))}
    for name, (jobs, calls) in TABLES.items():
        results[name] = [measure(job, calls) for job in tqdm(jobs, name, disable=None)]
    results |= {"threads": torch.get_num_threads(), "share_of_peak": alone(share_of_peak)}
    write_json(Path(__file__).with_name("interfaces.json"), rounded(results, 3))


if __name__ == "__main__":
    main()
