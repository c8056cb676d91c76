"""Render docs/model-race.md and its plot from the race's results."""

from typing import Any

import pandas as pd

from benchmarks.model_race_entries import BATCHES, ENTRIES, FOLLOWS, RATES, SCENES, SECONDS, Recipe
from benchmarks.pages import DOCS, FOLDER, write_page
from spherical.files import read_json
from spherical.report.plotting import log_scale, picture

TASKS = {
    "band_21": ("Shallow water", "relative error"),
    "band_63": ("Shallow water, second case", "relative error"),
    "segmentation": ("Segmentation", "1 − mIoU"),
}


def main() -> None:
    results = read_json(FOLDER / "model_race.json")
    runs = pd.DataFrame(results["runs"])
    tasks = []
    for task, (title, measure) in TASKS.items():
        ours, *peers = rows = [_row(runs, task, name) for name in ENTRIES[task]]
        best = min(peers, key=lambda row: row["test"])
        tuned = min(row["tuned_test"] for row in peers)
        tasks.append(
            {"title": title, "measure": measure, "rows": rows, "ours": ours, "best": best}
            | {"budgets": SECONDS[task], "tuned": tuned}
        )
    write_page(
        "model_race.md.j2",
        "model-race.md",
        tasks=tasks,
        setup=results["setup"],
        scenes=SCENES,
        rates=[rung["learning_rate"] for rung in RATES],
        diverged=runs["validation"].isna().sum(),
        runs=len(runs),
        minutes=runs["seconds"].sum() / 60,
    )
    _plot(runs)


def _row(runs: pd.DataFrame, task: str, name: str) -> dict[str, Any]:
    own = runs[(runs["task"] == task) & (runs["model"] == name)]
    finals = own.dropna(subset="test").to_dict("records")
    tuned, final = finals[0], min(finals, key=lambda run: run["validation"])
    trials = own["budget"][own["budget"] < final["budget"]]
    edges = _edges(task, name, tuned["recipe"])
    tuning = {"trials": len(trials), "tuning": trials.sum(), "edges": edges}
    return final | tuning | {"tuned_test": tuned["test"]}


def _edges(task: str, name: str, recipe: Recipe) -> list[str]:
    """The settings that ended on a ladder's first or last rung. Two rungs are just a choice."""
    entries = [ENTRIES[each][name] for each in (FOLLOWS.get(task, task), task)]
    ladders = [RATES, BATCHES, *(ladder for own in entries for ladder in own.sizes + own.knobs)]
    ends = [ladder[end] for ladder in ladders if len(ladder) > 2 for end in (0, -1)]
    return sorted({key for rung in ends if rung.items() <= recipe.items() for key in rung})


def _plot(runs: pd.DataFrame) -> None:
    with picture(DOCS / "model-race.png", 1, len(TASKS), (3.3, 3.2)) as [axes]:
        for panel, (task, (title, measure)) in zip(axes, TASKS.items(), strict=True):
            finished = runs[runs["task"] == task].dropna(subset="validation")
            for name, own in finished.groupby("model", sort=False):
                best = own.loc[own.groupby("budget")["validation"].idxmin()]
                [line] = panel.plot(best["seconds"], best["validation"], "o-", label=name)
                panel.plot(own["seconds"], own["validation"], ".", c=line.get_color(), alpha=0.3)
            log_scale(panel, "x")
            log_scale(panel)
            panel.set(title=title, xlabel="CPU seconds of training", ylabel=f"validation {measure}")
            panel.set_xticks([budget for budget in SECONDS[task] if budget])
            panel.legend(loc="center right", bbox_to_anchor=(1, 0.4), fontsize=8, labelspacing=0.2)


if __name__ == "__main__":
    main()
