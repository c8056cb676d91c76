"""The metrics and the report of a study."""

from pathlib import Path
from typing import Any

import numpy as np

from spherical.files import rounded, write_json
from spherical.report.comparison import score_axis
from spherical.report.pages import write_page
from spherical.report.plotting import log_scale, picture
from spherical.tasks import Task

Row = dict[str, Any]


def write_study(
    study: Row,
    task: Task,
    rows: dict[str, Row],
    contrasts: list[Row],
    findings: list[Row],
    folder: Path,
) -> None:
    """``rows`` has each ``RUN/MODEL``'s means, and deviations that are None for one seed."""
    write_json(folder / "metrics.json", rounded(rows))
    labels = {key: study["labels"].get(key, key) for key in rows}
    context = {"rows": rows, "labels": labels, "contrasts": contrasts, "findings": findings}
    write_page("study", folder / "report.md", study=study, task=task, **context)

    def column(name: str) -> np.ndarray:
        return np.array([row[name] for row in rows.values()], float)

    def draw(panel: Any, name: str, scale: float, **style: Any) -> None:
        mean, spread = scale * column(name), scale * column(f"{name}_std")
        panel.errorbar(mean, places, xerr=spread, fmt="o", **style)
        panel.grid(alpha=0.3)

    scale, label = score_axis(task)
    size, places = (5.2, 1.2 + 0.26 * len(rows)), range(len(rows))
    with picture(folder / "study.png", 1, 1 + study["audit"], size, sharey=True) as [panels]:
        draw(panels[0], f"canonical_{task.score}", scale, label="canonical", fillstyle="none")
        draw(panels[0], f"rotated_{task.score}", scale, label="rotated", markersize=3)
        panels[0].plot(
            scale * column(f"baseline_{task.score}"), places, "|", color="grey", label="baseline"
        )
        panels[0].set_yticks(places, labels.values())
        panels[0].set(xlabel=f"test {label}", ylim=(len(rows) - 0.5, -0.5))
        panels[0].legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
        scores = np.concatenate([column(f"{k}_{task.score}") for k in ("baseline", "rotated")])
        if not task.is_share and scores.max() > 30 * scores.min() > 0:
            log_scale(panels[0], "x")
        if study["audit"]:
            draw(panels[1], "logit_error", 1, markersize=4)
            panels[1].set(xlabel="relative change of the outputs under rotation")
            if (column("logit_error") > 0).any():
                log_scale(panels[1], "x")
