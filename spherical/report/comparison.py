"""The table and plots of a comparison of experiments."""

from pathlib import Path
from typing import Any

import pandas as pd

from spherical.files import write_file
from spherical.report.pages import write_page
from spherical.report.plotting import log_scale, picture
from spherical.tasks import Task


def write_comparison(
    rows: list[dict[str, Any]], task: Task, axes: list[str], machine: dict[str, Any], folder: Path
) -> None:
    table = pd.DataFrame(rows, dtype=object)
    safe = [{key: _not_a_formula(value) for key, value in row.items()} for row in rows]
    write_file(folder / "comparison.csv", pd.DataFrame(safe, dtype=object).to_csv(index=False))
    write_page(
        "comparison", folder / "comparison.md", rows=rows, task=task, axes=axes, machine=machine
    )
    with picture(folder / "comparison.png", 2, 2) as panels:
        for panel, x in zip(panels.flat, ["lmax", "dim", "params", "latency_ms"], strict=True):
            _plot(
                panel,
                table,
                task,
                x,
                [axis for axis in axes if axis != x and (x in axes or axis != "lmax")],
            )


def score_axis(task: Task) -> tuple[int, str]:
    """The factor by which a picture scales the score, and its label."""
    return (100, f"{task.score_name} (%)") if task.is_share else (1, task.score_name)


def _plot(panel: Any, table: pd.DataFrame, task: Task, x: str, fixed: list[str]) -> None:
    """A line for each model and each value of the ``fixed`` settings."""
    y, (scale, name) = f"validation_rotated_{task.score}", score_axis(task)
    known = table[table[x].notna() & (table[x] != "")]
    known = known.astype(dict.fromkeys([x, y, "validation_rotated_std"], float))
    for (model, *values), line in known.groupby(["model", *fixed], sort=False):
        line = line.sort_values(x)
        label = " ".join(
            [model, *(f"{k}={v}" for k, v in zip(fixed, values, strict=True) if v != "")]
        )
        spread = scale * line["validation_rotated_std"]
        panel.errorbar(line[x], scale * line[y], spread, fmt=".-", label=label)
    panel.set(xlabel=x.replace("_ms", " at batch 1 (ms)"), ylabel=f"rotated validation {name}")
    if x == "params":
        log_scale(panel, "x")
    if 0 < len(panel.containers) <= 12:
        panel.legend(fontsize=7)


def _not_a_formula(value: Any) -> Any:
    """Spreadsheets would run a cell that starts with one of these signs."""
    return (
        f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@")) else value
    )
