"""The metrics and the report of a study."""

from pathlib import Path
from typing import Any

import pandas as pd

from spherical.files import rounded, write_json
from spherical.report.pages import write_page
from spherical.report.plotting import log_scale, picture

KEPT = [
    "canonical_acc",
    "rotated_acc",
    "validation_rotated_acc",
    "gap",
    "logit_error",
    "network_aliasing",
    "activation_aliasing",
    "other_aliasing",
]


def write_study(study: dict[str, Any], results: dict[str, dict[int, Any]], folder: Path) -> None:
    """``results`` maps each ``RUN/MODEL`` to its figures for each seed."""
    tables = {key: pd.DataFrame(seeds).T for key, seeds in results.items()}
    order = [*study["labels"], *(key for key in tables if key not in study["labels"])]
    rows = {
        key: {"params": int(tables[key]["params"].iloc[0]), **_summary(tables[key][KEPT])}
        for key in order
    }
    by_seed = {key: tables[key][KEPT].to_dict("index") for key in order}
    write_json(
        folder / "metrics.json", rounded({k: rows[k] | {"seeds": by_seed[k]} for k in order})
    )
    contrasts = [
        contrast | _summary(tables[contrast["present"]][KEPT] - tables[contrast["removed"]][KEPT])
        for contrast in study["contrasts"]
    ]
    labels = {key: study["labels"].get(key, key) for key in order}
    write_page(
        "study", folder / "report.md", study=study, rows=rows, labels=labels, contrasts=contrasts
    )

    with picture(folder / "study.png", 1, 2, (5.2, 0.9 + 0.26 * len(rows)), sharey=True) as [
        panels
    ]:
        for panel, names in zip(panels, [KEPT[:2], ["logit_error"]], strict=True):
            for name in names:
                scale = 1 if name == "logit_error" else 100
                mean, spread = (
                    [scale * row[k] for row in rows.values()] for k in (name, f"{name}_std")
                )
                panel.errorbar(
                    mean, range(len(rows)), xerr=spread, fmt="o", markersize=4, label=name[:-4]
                )
            panel.grid(alpha=0.3)
        panels[0].set_yticks(range(len(rows)), labels.values())
        panels[0].set(xlabel="test accuracy (%)", ylim=(len(rows) - 0.5, -0.5))
        panels[0].legend()
        panels[1].set(xlabel="relative change of the logits under rotation")
        log_scale(panels[1], "x")


def _summary(table: pd.DataFrame) -> dict[str, float]:
    return table.mean().to_dict() | table.std().fillna(0).add_suffix("_std").to_dict()
