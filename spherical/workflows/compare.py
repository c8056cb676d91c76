"""Gather the models of DVC experiments into one ranked table."""

import math
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from dvc.api import DVCFileSystem
from tqdm import tqdm

from spherical.analysis.latency import describe_machine, summarise
from spherical.checkpoints import load_file
from spherical.config import SHARED_OPTIONS
from spherical.errors import SphericalError
from spherical.files import read_json, read_yaml, rounded, write_file
from spherical.models.network import Network
from spherical.report.comparison import write_comparison
from spherical.tasks import Task
from spherical.workflows import paths
from spherical.workflows.experiments import Experiment, finished_experiments
from spherical.workflows.imports import Imports
from spherical.workflows.memo import digest, open_memo
from spherical.workflows.overrides import leaves
from spherical.workflows.params import Params, read_params
from spherical.workflows.results import as_records, model_figures, over_seeds, score_keys, task_of
from spherical.workflows.stamps import project_imports
from spherical.workflows.timing import time_models
from spherical.workflows.tools import require_project

REPEATS = 300
Row = dict[str, Any]


def compare_experiments(names: list[str], folder: Path) -> list[Row]:
    require_project()
    with open_memo() as memo:
        imports, chosen = project_imports(memo), tqdm(_chosen(names), "reading", disable=None)
        rows = [row for experiment in chosen for row in _read(experiment, imports)]
    task = rows[0]["task"]
    if len(tasks := sorted({row["task"].name for row in rows})) > 1:
        raise SphericalError(
            f"{' and '.join(tasks)} cannot be ranked together; name the experiments of one task"
        )
    # Where runs differ in their code, today's code can stand in only for those that share it.
    versions = pd.DataFrame(rows).groupby("model")["code"].nunique()
    timed = {
        str(index): row["network"]
        for index, row in enumerate(rows)
        if row["network"] and (row["current"] or versions[row["model"]] == 1)
    }
    torch.set_num_threads(1)
    for index, times in time_models(timed, REPEATS).items():
        rows[int(index)]["latency_ms"] = summarise(times)["median_ms"]
    table, axes = rank(rows, task)
    ranked = rounded(as_records(table), 6)
    write_comparison(ranked, task, axes, describe_machine(), folder)
    return ranked


def rank(rows: list[Row], task: Task) -> tuple[pd.DataFrame, list[str]]:
    """Means and spreads over seeds, the best on validation first; and what tells rows apart."""
    runs = pd.DataFrame([row["settings"] for row in rows], dtype=object).fillna("")
    settings = [key for key in runs if key not in SHARED_OPTIONS]
    runs = pd.DataFrame(rows).drop(columns="settings").join(runs)
    keys = ["model", *SHARED_OPTIONS]

    def varies(column: str, among: list[str]) -> bool:
        return bool(runs.groupby(among)[column].nunique().max() > 1)

    # A shared setting matters between models too, as when one was trained on other data.
    shared = ("rank", "data.", "projection.", "evaluation.")
    keys += [
        key
        for key in settings
        if (runs[key].nunique() > 1 if key.startswith(shared) else varies(key, ["model"]))
    ]
    # The data's digest changes with its settings too, and then says nothing new.
    runs["all"] = True
    explained = ["all", *(key for key in keys if key.startswith(shared))]
    keys += ["data"] if varies("data", explained) else []
    keys += ["code"] if varies("code", ["model"]) else []
    # The newest of any repeats: they are no further seeds.
    runs = runs.drop_duplicates([*keys, "seed"])
    table = over_seeds(runs, task, keys, score_keys(task))
    table = table.rename(columns=lambda key: key.replace(f"_{task.score}_std", "_std"))
    table["latency_ms"] = runs.groupby(keys, sort=False)["latency_ms"].median().to_numpy()
    ranked = table.sort_values(
        [score_keys(task)[0], "params"], ascending=[not task.higher_is_better, True]
    )
    return ranked.reset_index(), keys[1:]


def _chosen(names: list[str]) -> list[Experiment]:
    found = finished_experiments()
    if missing := sorted(set(names) - {experiment.name for experiment in found}):
        raise SphericalError(f"there is no finished experiment {missing[0]}; see `dvc exp list -A`")
    if not found:
        raise SphericalError("there are no experiments to compare; run `spherical sweep` first")
    return [e for e in found if (e.name in names if names else e.baseline == found[0].baseline)]


def _read(experiment: Experiment, imports: Imports) -> list[Row]:
    files = DVCFileSystem(".", rev=experiment.commit)
    with tempfile.TemporaryDirectory() as scratch:

        def local(path: Path) -> Path:
            try:
                write_file(scratch / path, files.read_bytes(path.as_posix()))
            except FileNotFoundError:
                raise SphericalError(
                    f"experiment {experiment.name} lacks {path}; `dvc exp pull` fetches its files"
                ) from None
            return scratch / path

        params = read_params(local(paths.PARAMS))
        wanted = [paths.OUTPUT / "metrics.json", paths.OUTPUT / "confusions.json"]
        wanted += [path for name in params.models for path in paths.trained_files(name)[:2]]
        results = {path.as_posix(): local(path).read_bytes() for path in wanted}
        figures, task = model_figures(results), task_of(results)
        stamps = {name: read_json(local(paths.stamp(f"train@{name}"))) for name in params.models}
        if all("settings" in stamp for stamp in stamps.values()):
            later = [read_json(local(paths.stamp(s))) for s in ("project", "evaluate", "metrics")]
            data = later[0]["data"], later[0]["downloads"]
        else:
            stamps, later, data = _before_stamps(stamps, read_yaml(local(paths.LOCK))["stages"])
        rows = []
        for name, stamp in stamps.items():
            weights = scratch / paths.checkpoint(name)
            code = [(each["code"], each["libraries"]) for each in [stamp, *later]]
            rows.append(
                figures[name]
                | {"task": task}
                | {"model": name, "seed": params.training_of(name).seed, "latency_ms": math.nan}
                | {"settings": _settings(params, name, stamp["settings"]["model"]["options"])}
                | {"data": digest(data)[:7], "code": digest(code)[:7]}
                | {"current": not imports.changed(stamp["code"]), "network": _loaded(weights)}
            )
    return rows


def _before_stamps(recipes: Row, lock: Row) -> tuple[Row, list[Row], Any]:
    """The same facts for an experiment of release 0.1, whose lock listed the source files."""
    stamps = {}
    for name, recipe in recipes.items():
        options = {k: v for k, v in recipe["model"].items() if k not in ("name", "rank")}
        stages = "project", f"train@{name}", "evaluate_canonical", "metrics"
        deps = {dep["path"]: dep["md5"] for stage in stages for dep in lock[stage]["deps"]}
        code = {path: md5 for path, md5 in deps.items() if path.endswith(".py")} | recipe["sources"]
        stamps[name] = {"settings": {"model": {"options": options}}, "code": code, "libraries": {}}
    return stamps, [], lock["project"]["outs"][0]["md5"]


def _settings(params: Params, name: str, options: Row) -> Row:
    """All that could tell this model from another run's, but its seed, by dotted keys."""
    # A URL may hold a token, and an absolute path names this machine. The data's digest has both.
    tree = params.model_dump(
        include={"rank", "data", "projection", "evaluation"}, exclude={"data": {"url"}}
    )
    tree |= {key: options.get(key) for key in SHARED_OPTIONS}
    tree |= {
        "architecture": params.architecture(name),
        "options": {key: value for key, value in options.items() if key not in SHARED_OPTIONS},
        "training": params.training_of(name).model_dump(exclude={"seed"}),
    }
    return {key: _cell(value) for key, value in leaves(tree)}


def _cell(value: Any) -> Any:
    if isinstance(value, str) and Path(value).is_absolute():
        return Path(value).name
    return str(value) if isinstance(value, list | tuple) else value


def _loaded(weights: Path) -> Network | None:
    """None for an own model whose file has gone, or no longer fits its weights."""
    try:
        return load_file(weights)
    except SphericalError:
        return None
