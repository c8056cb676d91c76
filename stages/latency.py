"""Time each model on one signal."""

from spherical.analysis.latency import describe_machine, summarise
from spherical.data.store import open_split
from spherical.files import write_arrays, write_json
from spherical.workflows import paths
from spherical.workflows.stamps import run_stage
from spherical.workflows.timing import time_models
from spherical.workflows.trained import trained_models


def main(models: list[str], threads: int, repeats: int) -> None:
    source = open_split(paths.SIGNALS, "validation").inputs[:1]
    timings = time_models(dict(trained_models(models, threads)), repeats, source)
    write_arrays(paths.TIMINGS, {f"ms/{name}": times for name, times in timings.items()})
    summary = {name: summarise(times) for name, times in timings.items()}
    write_json(paths.OUTPUT / "latency.json", {"machine": describe_machine(), "models": summary})


if __name__ == "__main__":
    run_stage("latency", main)
