"""Render docs/model-race.md and its plot from the race's results."""

from pathlib import Path

import pandas as pd
from jinja2 import StrictUndefined, Template

from benchmarks.model_race_entries import ENTRIES, FINAL_SECONDS, SCENES, TRIAL_SECONDS
from spherical.files import read_json, write_file
from spherical.report.plotting import log_scale, picture

FOLDER = Path(__file__).parent
DOCS = FOLDER.parent / "docs"
TASKS = {
    "band_21": ("Shallow water", "relative error"),
    "band_63": ("Shallow water, second case", "relative error"),
    "segmentation": ("Segmentation", "1 − mIoU"),
}


def main() -> None:
    results = read_json(FOLDER / "model_race.json")
    runs = pd.DataFrame(results["runs"])
    ranked = runs[runs["budget"] == FINAL_SECONDS].sort_values("validation")
    finals = ranked.drop_duplicates(["task", "model"]).set_index(["task", "model"])
    tasks = []
    for task, (title, measure) in TASKS.items():
        ours, *peers = rows = [
            finals.loc[task, name].to_dict()
            | {"model": name, "trials": len(ENTRIES[task][name][1]) + 1}
            for name in ENTRIES[task]
        ]
        best = min(peers, key=lambda row: row["test"])
        tasks.append({"title": title, "measure": measure, "rows": rows, "ours": ours, "best": best})
    page = Template(
        (FOLDER / "model_race.md.j2").read_text("utf-8"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    ).render(
        diverged=[f"one of `{name}`" for name in runs.loc[runs["validation"].isna(), "model"]],
        tasks=tasks,
        setup=results["setup"],
        trial=TRIAL_SECONDS,
        final=FINAL_SECONDS,
        scenes=SCENES,
    )
    write_file(DOCS / "model-race.md", page)

    with picture(DOCS / "model-race.png", 1, len(TASKS), (3.3, 3.2)) as [axes]:
        for panel, (task, (title, measure)) in zip(axes, TASKS.items(), strict=True):
            for name in ENTRIES[task]:
                own = runs[(runs["task"] == task) & (runs["model"] == name)]
                chosen = own[own["recipe"] == finals.loc[(task, name), "recipe"]]
                [line] = panel.plot(chosen["seconds"], chosen["validation"], "o-", label=name)
                panel.plot(own["seconds"], own["validation"], ".", c=line.get_color(), alpha=0.4)
            log_scale(panel, "x")
            log_scale(panel)
            panel.set(title=title, xlabel="CPU seconds of training", ylabel=f"validation {measure}")
            panel.set_xticks([TRIAL_SECONDS, 20, FINAL_SECONDS])
            panel.legend(loc="lower left", fontsize=8, labelspacing=0.2)


if __name__ == "__main__":
    main()
