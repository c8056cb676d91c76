"""The report of a study that is set against published figures."""

from itertools import cycle
from pathlib import Path
from typing import Any

from matplotlib.ticker import LogLocator

from spherical.files import write_json
from spherical.report.pages import write_page
from spherical.report.plotting import log_scale, picture

Row = dict[str, Any]


def write_record(
    study: dict[str, Any], results: dict[str, dict[int, Any]], findings: list[Row], folder: Path
) -> None:
    """``results`` maps each ``RUN/MODEL`` to its figures for each seed."""
    write_json(folder / "metrics.json", results)
    record = study["record"]
    best = max(row["r_r"] for row in record["published"]) / 100
    rows = []
    for row in record["rows"]:
        rotated, upright = results[row["rotated"]], results.get(row["upright"], {})
        for seed, figures in rotated.items():
            low, high = figures["rotated_low"], figures["rotated_high"]
            verdict = "beats" if low > best else "matches" if high >= best else "below"
            found = {"seed": seed, "r": figures, "nr": upright.get(seed), "verdict": verdict}
            rows.append(row | found)
    write_page("record", folder / "report.md", study=study, rows=rows, best=best, findings=findings)
    _plot(rows, record["published"], best, folder / "record.png")


def _plot(rows: list[Row], published: list[Row], best: float, path: Path) -> None:
    """A colour for each series and a marker for each label; published points are solid black."""
    colours = {name: f"C{i}" for i, name in enumerate(dict.fromkeys(r["series"] for r in rows))}
    markers = dict(zip(dict.fromkeys(row["label"] for row in rows), cycle("osDv<>ph")))
    with picture(path, panel=(8, 5)) as [[axes]]:
        for row in rows:
            mean, low, high = (100 * row["r"][f"rotated_{end}"] for end in ("acc", "low", "high"))
            params, colour = row["r"]["params"], colours[row["series"]]
            axes.vlines(params, low, high, colour, linewidth=0.8)
            axes.plot(params, mean, markers[row["label"]], color=colour, fillstyle="none")
        for series, colour in colours.items():
            axes.plot([], [], color=colour, label=series)
        for label, marker in markers.items():
            axes.plot([], [], marker, color="grey", fillstyle="none", label=label)
        for row, marker in zip(published, cycle("*^PX")):
            axes.plot(row["params"], row["r_r"], f"k{marker}", label=row["label"])
        axes.axhline(100 * best, color="grey", linestyle=":")
        log_scale(axes, "x")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.set(xlabel="parameters", ylabel="R/R test accuracy (%)")
        axes.figure.legend(loc="outside right center")
