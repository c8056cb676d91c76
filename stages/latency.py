"""Time each model on one signal."""

from functools import partial

import torch

from spherical.analysis.latency import describe_machine, summarise, time_interleaved
from spherical.data.splits import Split
from spherical.errors import exit_on_error
from spherical.files import write_arrays, write_json
from stages import paths
from stages.models import trained_models
from stages.params import read_params


def main() -> None:
    params = read_params()
    models = trained_models(params)
    torch.set_num_threads(params.latency.threads)
    source = torch.from_numpy(Split.load(paths.SIGNALS / "validation.npz").sources[:1])
    signal = next(iter(models.values())).projection.sample(source)
    calls = {name: partial(model, signal) for name, model in models.items()}
    with torch.inference_mode():
        timings = time_interleaved(calls, params.latency.repeats)
    write_arrays(paths.TIMINGS, {f"ms/{name}": times for name, times in timings.items()})
    summary = {name: summarise(times) for name, times in timings.items()}
    write_json(paths.OUTPUT / "latency.json", {"machine": describe_machine(), "models": summary})


if __name__ == "__main__":
    with exit_on_error():
        main()
