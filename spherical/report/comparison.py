"""The table and plots of a comparison of experiments."""

from pathlib import Path
from typing import Any

import pandas as pd

from spherical.files import write_file
from spherical.report.pages import write_page
from spherical.report.plotting import log_scale, picture


def write_comparison(
    table: pd.DataFrame, axes: list[str], machine: dict[str, Any], folder: Path
) -> None:
    write_file(folder / "comparison.csv", table.map(_not_a_formula).to_csv(index=False))
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    write_page("comparison", folder / "comparison.md", rows=rows, axes=axes, machine=machine)
    with picture(folder / "comparison.png", 2, 2) as panels:
        for panel, x in zip(panels.flat, ["lmax", "dim", "params", "latency_ms"], strict=True):
            _plot(
                panel,
                table,
                x,
                [axis for axis in axes if axis != x and (x in axes or axis != "lmax")],
            )


def _plot(panel: Any, table: pd.DataFrame, x: str, fixed: list[str]) -> None:
    """A line for each model and each value of the ``fixed`` settings."""
    for (model, *values), line in table[table[x] != ""].groupby(["model", *fixed], sort=False):
        line = line.sort_values(x)
        label = " ".join(
            [model, *(f"{k}={v}" for k, v in zip(fixed, values, strict=True) if v != "")]
        )
        spread = 100 * line["validation_rotated_std"].fillna(0)
        panel.errorbar(line[x], 100 * line["validation_rotated_acc"], spread, fmt=".-", label=label)
    panel.set(xlabel=x.replace("_ms", " at batch 1 (ms)"), ylabel="rotated validation accuracy (%)")
    if x == "params":
        log_scale(panel, "x")
    if 0 < len(panel.containers) <= 12:
        panel.legend(fontsize=7)


def _not_a_formula(value: Any) -> Any:
    """Spreadsheets would run a cell that starts with one of these signs."""
    return (
        f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@")) else value
    )
