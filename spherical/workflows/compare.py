"""Gather the models of DVC experiments into one ranked table."""

import json
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from dvc.api import DVCFileSystem
from tqdm import tqdm

from spherical.analysis.latency import describe_machine, summarise, time_interleaved
from spherical.checkpoints import load_file
from spherical.errors import SphericalError
from spherical.files import read_json, read_yaml
from spherical.models.classifier import Classifier
from spherical.report.comparison import write_comparison
from spherical.workflows.experiments import Experiment, finished_experiments
from spherical.workflows.tools import require_project

ACCURACIES = ["validation_rotated_acc", "canonical_acc", "rotated_acc"]
# Settings that change no model, or whose effect is the spread.
NOT_AXES = ("training.seed", "training.threads", "data.path", "latency.", "analysis.", "publish.")
REPEATS = 300


def compare_experiments(names: list[str], folder: Path) -> list[dict[str, Any]]:
    require_project()
    rows, models = [], []
    for experiment in tqdm(_chosen(names), desc="reading", disable=None):
        for row, model in _read(experiment):
            rows.append(row)
            models.append(model)

    torch.set_num_threads(1)
    calls = {
        str(index): partial(model, torch.rand(1, len(model.vertices), model.config.channels))
        for index, model in enumerate(models)
    }
    with torch.inference_mode():
        for row, times in zip(rows, time_interleaved(calls, REPEATS).values(), strict=True):
            row["latency_ms"] = summarise(times)["median_ms"]

    table, axes = rank(rows)
    write_comparison(table, axes, describe_machine(), folder)
    return json.loads(table.to_json(orient="records"))


def rank(rows: list[dict[str, Any]]) -> tuple[pd.DataFrame, list[str]]:
    """Means and spreads over seeds, the best on validation first; and the settings that vary."""
    settings = pd.DataFrame([row["settings"] for row in rows], dtype=object)
    runs = pd.DataFrame(rows).drop(columns="settings")
    axes = [
        key
        for key in settings
        if key in ("lmax", "dim")
        or (
            settings[key].groupby(runs["model"]).nunique(dropna=False).max() > 1
            and not key.startswith(NOT_AXES)
        )
    ]
    keys = ["model", *axes]
    # The newest of any repeats: they are no further seeds.
    runs = runs.join(settings[axes].fillna("")).drop_duplicates([*keys, "seed"])
    columns: dict[str, Any] = {"seeds": ("seed", "count"), "params": ("params", "first")}
    for name in ACCURACIES:
        columns |= {name: (name, "mean"), name.replace("_acc", "_std"): (name, "std")}
    table = runs.groupby(keys, sort=False).agg(**columns, latency_ms=("latency_ms", "median"))
    ranked = table.round(6).sort_values([ACCURACIES[0], "params"], ascending=[False, True])
    return ranked.reset_index(), axes


def _chosen(names: list[str]) -> list[Experiment]:
    found = finished_experiments()
    if missing := sorted(set(names) - {experiment.name for experiment in found}):
        raise SphericalError(f"there is no finished experiment {missing[0]}; see `dvc exp list -A`")
    if not found:
        raise SphericalError("there are no experiments to compare; run `spherical sweep` first")
    return [e for e in found if (e.name in names if names else e.baseline == found[0].baseline)]


def _read(experiment: Experiment) -> list[tuple[dict[str, Any], Classifier]]:
    files = DVCFileSystem(".", rev=experiment.commit)
    with tempfile.TemporaryDirectory() as scratch:

        def local(path: str) -> Path:
            target = Path(scratch, Path(path).name)
            try:
                target.write_bytes(files.read_bytes(path))
            except FileNotFoundError:
                raise SphericalError(
                    f"experiment {experiment.name} lacks {path}; `dvc exp pull` fetches its files"
                ) from None
            return target

        params = read_yaml(local("params.yaml"))
        entries, results = params.pop("models"), []
        for name, metrics in read_json(local("output/metrics.json")).items():
            local(f"output/checkpoints/{name}.json")
            model = load_file(local(f"output/checkpoints/{name}.pt"))
            entry = entries[name] or {}
            training = params["training"] | entry.get("training", {})
            own = params | {"training": training, "options": entry.get("options", {})}
            # What the model was built with: None where it has no such option.
            own |= {key: (model.config.model_extra or {}).get(key) for key in ("lmax", "dim")}
            flat = pd.json_normalize(own).iloc[0].to_dict()
            settings = {k: str(v) if isinstance(v, list) else v for k, v in flat.items()}
            row = {"model": name, "seed": training["seed"], "settings": settings}
            results.append((row | {key: metrics[key] for key in ["params", *ACCURACIES]}, model))
    return results
