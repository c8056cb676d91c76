"""Race our models against torch-harmonics' example networks, at equal CPU time on one thread.

Each finished run is saved, and is not run again. Name tasks as arguments to run only those.
"""

import math
import sys
import time
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from llvmlite.binding import get_host_cpu_name

import spherical
from benchmarks import model_race_peers
from benchmarks.model_race_agreement import check_solver
from benchmarks.model_race_entries import ENTRIES, FOLLOWS, SCENES, SECONDS, Recipe
from benchmarks.model_race_search import first_round, second_round, widened
from spherical.files import read_json, write_json
from spherical.models.answers import answers, paired
from spherical.models.network import Network
from spherical.training.settings import TrainingSettings
from studies import segmentation, shallow_water

RESULTS = Path(__file__).with_suffix(".json")
# Runs of these lengths show how many examples fit a budget. SOAP finds new bases once in 20 steps.
TIMED_STEPS = 2, 22


def main(tasks: list[str]) -> None:
    torch.set_num_threads(1)
    results = read_json(RESULTS) if RESULTS.exists() else {"runs": []}
    results["setup"] = {
        "cpu": get_host_cpu_name(),
        "versions": {name: version(name) for name in ("torch", "torch-harmonics")},
        "solver_agreement": check_solver(),
    }
    for task in tasks:
        best = {name: race(results, task, name) for name in ENTRIES[task]}
        final = partial(trial, results, task, budget=SECONDS[task][-1])
        _, *peers = best
        errors = {name: final(name, recipe=best[name]) for name in peers}
        leader, runner_up, *_ = sorted(peers, key=errors.__getitem__)
        final(runner_up, recipe=widened(best[runner_up]))
        recipe = best[leader]
        while final(leader, recipe=widened(recipe)) < final(leader, recipe=recipe):
            recipe = widened(recipe)


def race(results: dict[str, Any], task: str, name: str) -> Recipe:
    """Tune a model, and train its best recipe for longer. Returns that recipe."""
    entry = ENTRIES[task][name]
    short, longer, final = (partial(trial, results, task, name, budget) for budget in SECONDS[task])
    if task in FOLLOWS:
        starts = [race(results, FOLLOWS[task], name) | entry.first]
    else:
        starts = first_round(entry, short)
    best = second_round(entry, starts, longer)
    while math.isinf(final(best)):
        best = best | {"learning_rate": best["learning_rate"] / 2}
    return best


def trial(results: dict[str, Any], task: str, name: str, budget: int, recipe: Recipe) -> float:
    """The validation error of a run, from ``results`` or else added to them."""
    key: dict[str, Any] = {"task": task, "model": name, "budget": budget, "recipe": recipe}
    own = [run for run in results["runs"] if (run["task"], run["model"]) == (task, name)]
    record: dict[str, Any] | None = next((run for run in own if key.items() <= run.items()), None)
    if record is None:
        record = key | trained(task, name, recipe, budget, _pace(task, name, recipe, own))
        print(record, flush=True)
        results["runs"].append(record)
        write_json(RESULTS, results)
    return record["validation"] or math.inf


def trained(task: str, name: str, recipe: Recipe, budget: int, pace: float) -> dict[str, Any]:
    """A run with as many examples as fit the ``budget``. Only a final run sees the test set."""
    try:
        model, record = _fitted(task, name, recipe, round(budget / pace))
    except spherical.SphericalError as error:
        if "diverged" not in str(error):
            raise
        return {"validation": None}
    splits = ["validation", "test"] if budget == SECONDS[task][-1] else ["validation"]
    errors = {split: _error(model, *_examples(task, split, True)) for split in splits}
    return record | errors if math.isfinite(errors["validation"]) else {"validation": None}


def _pace(task: str, name: str, recipe: Recipe, earlier: list[dict[str, Any]]) -> float:
    """CPU seconds for an example: from earlier runs that differ only in rate, or a short one."""
    unrated = {"learning_rate": None}
    alike = [r for r in earlier if r["recipe"] | unrated == recipe | unrated and r["validation"]]
    if not alike:
        gentle = recipe | {"learning_rate": 1e-6}
        # The first run loads what the model needs, and the second takes a run's fixed cost.
        _, short, long = (
            _fitted(task, name, gentle, steps * recipe["batch_size"])[1]
            for steps in (1, *TIMED_STEPS)
        )
        alike = [{key: long[key] - short[key] for key in ("seconds", "examples")}]
    return sum(run["seconds"] for run in alike) / sum(run["examples"] for run in alike)


def _fitted(task: str, name: str, recipe: Recipe, count: int) -> tuple[Network, dict[str, Any]]:
    options = dict(recipe)
    training = {key: options.pop(key) for key in recipe if key in TrainingSettings.model_fields}
    inputs, targets = _examples(task, "train", options.pop("rotated", False))
    epochs = -(-count // len(inputs))
    used = max(1, round(count / epochs / recipe["batch_size"])) * recipe["batch_size"]
    model = _model(task, name, options)
    start = time.process_time()
    spherical.fit(model, inputs[:used], targets[:used], epochs=epochs, **training)
    seconds = round(time.process_time() - start, 2)
    return model, {"params": model.parameter_count(), "examples": epochs * used, "seconds": seconds}


def _model(task: str, name: str, options: dict[str, Any]) -> Network:
    torch.manual_seed(0)
    is_water = task in shallow_water.CASES
    settings: dict[str, Any] = (
        {"task": "field", "grid": shallow_water.GRID, "channels": 3, "band_limit": 21}
        if is_water
        else {"task": "segmentation", "grid": segmentation.GRID, "classes": 10}
        | {"labels": [*range(10)], "background_label": 0}
    )
    if name not in model_race_peers.NETWORKS:
        return spherical.make_model(name, **settings, **options)
    peer = {"network": name, "arguments": options, "features": 3 if is_water else 16}
    return spherical.make_model(
        "peer",
        model_file=Path(model_race_peers.__file__),
        options=peer | {"axis": is_water, "limit_band": is_water},
        **settings,
    )


def _examples(task: str, split: str, rotated: bool) -> tuple[np.ndarray, np.ndarray]:
    """Scenes are drawn rotated, which costs a model no time. The planet is never rotated."""
    if task in shallow_water.CASES:
        return _pairs(task, split)
    return _scenes(split, SCENES[split], rotated)


_pairs, _scenes = cache(shallow_water.pairs), cache(segmentation.scenes)


def _error(model: Network, inputs: np.ndarray, targets: np.ndarray) -> float:
    """The relative error, or 1 − mIoU."""
    task = model.task
    sources, wanted = paired(model.projection, task, inputs, targets)
    score = task.scored(wanted, answers(model, sources, None, wanted))
    return 1 - score if task.higher_is_better else score


if __name__ == "__main__":
    main(sys.argv[1:] or [*ENTRIES])
