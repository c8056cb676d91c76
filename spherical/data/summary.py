"""What `project` read, as it prints it."""

from typing import Any

import numpy as np
from tabulate import tabulate

from spherical.data.examples import listed

# Classes and channels beyond this many are left to summary.json.
MAX_ROWS = 30
# Below this share of the variance, the data may well be misread.
LOW_VARIANCE = 0.5
RANGE = ("min", "max", "missing")


def describe(summary: dict[str, Any], class_names: list[str] | None) -> str:
    """The store's summary.json as text for a terminal."""
    sizes, counts = summary["sizes"], summary.get("counts", {})
    shape = " × ".join(map(str, summary["shape"]))
    place = f" on the {summary['data_grid']}" if summary["data_grid"] else ""
    opening = (
        f"Read {sum(sizes.values()):,} examples of {shape} ({summary['dtype']}){place} "
        f"from {summary['source']}.\nThe models run on the {summary['grid']}."
    )
    kept = [channel["kept_variance"] for channel in summary["channels"]]
    channels = [
        [*_range(channel), "" if share is None else f"{share:.1%}"]
        for channel, share in zip(summary["channels"], kept, strict=True)
    ]
    tables = [_table(["channel", *RANGE, "variance in band"], _first(channels))]
    if "targets" in summary:
        tables.append(_table(["target", *RANGE], _first([*map(_range, summary["targets"])])))
    classes = [
        [name, *(f"{count:,}" for count in row)]
        for name, *row in zip(class_names or [], *counts.values(), strict=True)
    ]
    totals = ["(all)", *(f"{size:,}" for size in sizes.values())]
    tables.append(_table(["class" if classes else "examples", *sizes], [*_first(classes), totals]))
    copies = ", ".join(f"{pair} {count:,}" for pair, count in summary["shared_copies"].items())
    closing = [f"Split: {summary['split']}.", f"Copies shared between splits: {copies}."]
    closing += [f"Note: {note}" for note in summary["notes"]]
    return "\n\n".join([opening, *tables, "\n".join(closing)])


def remarks(
    summary: dict[str, Any],
    class_names: list[str] | None,
    originals: np.ndarray,
    classes: np.ndarray | None,
) -> list[str]:
    """Notes on what a reader of the figures should not overlook."""
    notes, distinct = [], len(np.unique(originals))
    if copies := len(originals) - distinct:
        clash = classes is not None and np.unique([originals, classes], axis=1).shape[1] > distinct
        labels = ", some with another label" if clash else ""
        notes.append(f"{copies:,} examples are exact copies of others{labels}.")
    for split, counts in summary.get("counts", {}).items():
        if absent := [name for name, n in zip(class_names or [], counts, strict=True) if not n]:
            notes.append(f"The {split} set has no example of {listed(absent)}.")
    shares = {channel["name"]: channel["kept_variance"] for channel in summary["channels"]}
    if faint := [name for name, kept in shares.items() if kept is not None and kept < LOW_VARIANCE]:
        doubt = ", unless the values are in another order than the grid's points"
        notes.append(
            f"The band limit keeps less than half the variance of channel {listed(faint)}. The "
            f"rest is finer detail or noise{doubt if summary['data_grid'] else ''}."
        )
    return notes


def _range(channel: dict[str, Any]) -> list[str]:
    ends = (f"{channel[end]:.7g}" for end in ("min", "max"))
    return [channel["name"], *ends, f"{100 * channel['missing']:.3g}%"]


def _first(rows: list[list[str]]) -> list[list[str]]:
    rest = [[f"({len(rows) - MAX_ROWS:,} more)"]] if len(rows) > MAX_ROWS else []
    return rows[:MAX_ROWS] + rest


def _table(headers: list[str], rows: list[list[str]]) -> str:
    alignment = ["left", *["right"] * (len(headers) - 1)]
    return tabulate(rows, headers, disable_numparse=True, colalign=alignment)
