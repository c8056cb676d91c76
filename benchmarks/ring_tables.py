"""The tables and the picture of the races on rings."""

from pathlib import Path
from typing import Any

import pandas as pd

from spherical.report.plotting import picture

PEERS = ["ducc0", "SHTns", "torch-harmonics"]


def ring_tables(rows: pd.DataFrame) -> dict[str, Any]:
    tuned = rows[rows["tuned"].astype(bool)]
    plain = rows[(rows["job"] == "transform") & (rows["mode"] == "inference")]
    return {
        "peers": PEERS,
        "error": rows["our_error"].max(),
        "summary": [
            {"grid": grid.split(",")[0], "lmax": int(lmax)}
            | {peer: (own.min(), own.max()) for peer, own in cases.groupby("peer")["ratio"]}
            for (_, lmax), cases in tuned.groupby(["kind", "lmax"], sort=False)
            for grid in cases["grid"][:1]
        ],
        "transforms": [
            {
                "grid": grid,
                "maps": int(maps),
                "threads": [
                    {"ours_us": 1e3 * race["ours_ms"].iloc[0] / maps}
                    | dict(zip(race["peer"], race["ratio"], strict=True))
                    for _, race in cases.groupby("threads")
                ],
            }
            for (grid, maps), cases in plain.groupby(["grid", "maps"], sort=False)
        ],
    }


def draw_rings(rows: pd.DataFrame, path: Path) -> None:
    """HEALPix is left out, since the lead there comes from the method and dwarfs the rest."""
    rows = rows[rows["tuned"].astype(bool) & rows["peer"].isin(PEERS[:2])]
    fastest = rows.loc[rows.groupby("case", sort=False)["peer_ms"].idxmin()]
    by_kind = fastest[fastest["kind"] != "HEALPix"].groupby("kind", sort=False)
    with picture(path, 1, len(by_kind), (3.6, 3), sharey=True) as [axes]:
        for panel, (kind, cases) in zip(axes, by_kind, strict=True):
            degrees = pd.Index(cases["lmax"].unique().astype(int))
            for number, ((threads, maps), own) in enumerate(cases.groupby(["threads", "maps"])):
                places = degrees.get_indexer(own["lmax"]) + 0.12 * (number - 1.5)
                label = f"{maps:.0f} maps, {'one thread' if threads == 1 else 'two threads'}"
                panel.plot(places, own["ratio"], "o", label=label)
            panel.axhline(1, color="grey", linestyle=":")
            panel.set(title=kind, xlabel="lmax", xticks=range(len(degrees)), xticklabels=degrees)
        axes[0].set(ylabel="faster peer's time / ours", ylim=(0, None))
        axes[0].figure.legend(
            *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2
        )
