"""What `project` read, as it prints it."""

from typing import Any

import numpy as np
from tabulate import tabulate

from spherical.data.examples import listed
from spherical.data.survey import Survey
from spherical.files import rounded

# Classes and channels beyond this many are left to summary.json.
MAX_ROWS = 30
# Below this share of the variance, the data may well be misread.
LOW_VARIANCE = 0.5


def describe(summary: dict[str, Any], class_names: list[str]) -> str:
    """The store's summary.json as text for a terminal."""
    sizes, counts = summary["sizes"], summary["counts"]
    shape = " × ".join(map(str, summary["shape"]))
    place = f" on the {summary['data_grid']}" if summary["data_grid"] else ""
    opening = (
        f"Read {sum(sizes.values()):,} examples of {shape} ({summary['dtype']}){place} "
        f"from {summary['source']}.\nThe models run on the {summary['grid']}."
    )
    channels = [
        [
            channel["name"],
            *(f"{channel[end]:.7g}" for end in ("min", "max")),
            f"{100 * channel['missing']:.3g}%",
            "" if channel["kept_variance"] is None else f"{channel['kept_variance']:.1%}",
        ]
        for channel in summary["channels"]
    ]
    classes = [
        [name, *(f"{count:,}" for count in row)]
        for name, *row in zip(class_names, *counts.values(), strict=True)
    ]
    totals = ["(all)", *(f"{size:,}" for size in sizes.values())]
    copies = ", ".join(f"{pair} {count:,}" for pair, count in summary["shared_copies"].items())
    closing = [f"Split: {summary['split']}.", f"Copies shared between splits: {copies}."]
    return "\n\n".join(
        [
            opening,
            _table(["channel", "min", "max", "missing", "variance in band"], _first(channels)),
            _table(["class", *counts], [*_first(classes), totals]),
            "\n".join([*closing, *(f"Note: {note}" for note in summary["notes"])]),
        ]
    )


def channel_summaries(
    names: list[str] | None, found: Survey, kept: list[float | None]
) -> list[dict[str, Any]]:
    return [
        {
            "name": names[channel] if names else str(channel),
            "min": float(found.low[channel]),
            "max": float(found.high[channel]),
            "missing": rounded(found.missing[channel]),
            "kept_variance": rounded(share),
        }
        for channel, share in enumerate(kept)
    ]


def remarks(
    summary: dict[str, Any], class_names: list[str], found: Survey, classes: np.ndarray
) -> list[str]:
    """Notes on what a reader of the figures should not overlook."""
    notes, distinct = [], len(np.unique(found.originals))
    if copies := len(classes) - distinct:
        versions = len(np.unique(found.originals * len(class_names) + classes))
        notes.append(
            f"{copies:,} examples are exact copies of others"
            + (", some with another label." if versions > distinct else ".")
        )
    for split, counts in summary["counts"].items():
        if absent := [name for name, count in zip(class_names, counts, strict=True) if not count]:
            notes.append(f"The {split} set has no example of {listed(absent)}.")
    shares = {channel["name"]: channel["kept_variance"] for channel in summary["channels"]}
    if faint := [name for name, kept in shares.items() if kept is not None and kept < LOW_VARIANCE]:
        doubt = ", unless the values are in another order than the grid's points"
        notes.append(
            f"The band limit keeps less than half the variance of channel {listed(faint)}. The "
            f"rest is finer detail or noise{doubt if summary['data_grid'] else ''}."
        )
    return notes


def _first(rows: list[list[str]]) -> list[list[str]]:
    rest = [[f"({len(rows) - MAX_ROWS:,} more)"]] if len(rows) > MAX_ROWS else []
    return rows[:MAX_ROWS] + rest


def _table(headers: list[str], rows: list[list[str]]) -> str:
    alignment = ["left", *["right"] * (len(headers) - 1)]
    return tabulate(rows, headers, disable_numparse=True, colalign=alignment)
