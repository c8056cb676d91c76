"""The one table of results: a row for each model of each run, and its means over seeds."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from spherical.tasks import TASKS, Task
from spherical.workflows import paths


def task_of(files: Mapping[str, bytes]) -> Task:
    """The task of a run, from the config of its first model."""
    first = next(iter(json.loads(files["output/metrics.json"])))
    config = json.loads(files[paths.checkpoint(first).with_suffix(".json").as_posix()])
    return TASKS[config.get("task", "classification")](config)


def score_keys(task: Task) -> list[str]:
    """The figure that runs are ranked on, and then the test set's."""
    return [f"{kind}_{task.score}" for kind in ("validation_rotated", "canonical", "rotated")]


def model_figures(files: Mapping[str, bytes]) -> dict[str, dict[str, Any]]:
    """Each model's metrics, training time and audit, from those of a run's files that exist."""
    figures = json.loads(files["output/metrics.json"])
    audits = json.loads(files.get("output/audit.json", "{}"))
    for name, own in figures.items():
        if "rotated_acc" in own and "baseline_acc" not in own:
            # An experiment of release 0.1.
            counts = np.sum(json.loads(files["output/confusions.json"])[name]["canonical"], axis=1)
            own["baseline_acc"] = round(float(counts.max() / counts.sum()), 6)
        if curve := files.get(paths.curve(name).as_posix()):
            own["training_seconds"] = json.loads(curve)[-1]["cpu_seconds"]
        if name in audits:
            own |= _audit_figures(audits[name])
    return figures


def over_seeds(
    table: pd.DataFrame, task: Task, keys: list[str], figures: list[str]
) -> pd.DataFrame:
    """A row for each value of ``keys``. ``FIGURE_std`` is NaN where there is only one seed."""
    numbers = table.astype(dict.fromkeys(figures, float))
    columns = {"seeds": ("seed", "count"), "params": ("params", "first")}
    columns[f"baseline_{task.score}"] = f"baseline_{task.score}", "mean"
    for name in figures:
        columns |= {name: (name, "mean"), f"{name}_std": (name, "std")}
    return numbers.groupby(keys, sort=False).agg(**columns)


def as_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Plain rows, with None for NaN."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _audit_figures(audit: dict[str, Any]) -> dict[str, float | None]:
    layers = dict(audit["layers"])
    figures = {"logit_error": audit["end_to_end"]}
    figures["network_aliasing"] = layers.popitem()[1]["aliasing"]
    for key, wanted in ("activation_aliasing", True), ("other_aliasing", False):
        found = [
            own["aliasing"] for n, own in layers.items() if n.startswith("activation") == wanted
        ]
        figures[key] = None if None in found else max(found, default=0.0)
    return figures
