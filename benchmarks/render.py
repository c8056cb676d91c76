"""Render docs/benchmark.md and its plots from the benchmark's result files."""

import pandas as pd
from matplotlib.ticker import LogLocator

from benchmarks.pages import DOCS, FOLDER, write_page
from benchmarks.ring_tables import draw_rings, ring_tables
from spherical.files import read_json
from spherical.report.plotting import log_scale, picture

MODES = ["batch 1", "inference", "training"]


def main() -> None:
    rows = pd.DataFrame(read_json(FOLDER / "results.json"))
    rows["ratio"] = rows["peer_ms"] / rows["ours_ms"]
    rings, rows = rows[rows["job"].notna()], rows[rows["job"].isna()]
    fastest = rows.loc[rows.groupby("case", sort=False)["peer_ms"].idxmin()]
    layers = fastest.dropna(subset="layer")
    summary = layers.groupby(["layer", "rank"], sort=False)["ratio"].agg(
        low="min",
        median="median",
        high="max",
        twice=lambda ratios: (ratios >= 2).sum(),
        cases="size",
    )
    shapes = layers.fillna({"heads": 0}).groupby(["layer", "rank", "lmax", "channels", "heads"])
    write_page(
        "benchmark.md.j2",
        "benchmark.md",
        rings=ring_tables(rings),
        summary=summary.reset_index().sort_values("layer", kind="stable").to_dict("records"),
        shapes=[group.to_dict("records") for _, group in shapes],
        classifier=rows[rows["layer"].isna()].to_dict("records"),
        wins=int((layers["ratio"] > 1).sum()),
        cases=len(layers),
        setup=read_json(FOLDER / "setup.json"),
        interfaces=read_json(FOLDER / "interfaces.json"),
        training=read_json(FOLDER / "training.json"),
        large=read_json(FOLDER / "large_data.json"),
    )
    draw_rings(rings, DOCS / "benchmark-rings.png")
    draw_layers(layers)


def draw_layers(layers: pd.DataFrame) -> None:
    by_layer = layers.groupby("layer", sort=False)
    with picture(DOCS / "benchmark.png", 1, len(by_layer), (2.2, 3.2), sharey=True) as [axes]:
        for panel, (layer, cases) in zip(axes, by_layer, strict=True):
            for shift, mode in zip((-0.2, 0, 0.2), MODES, strict=True):
                chosen = cases[cases["mode"] == mode]
                panel.plot(chosen["rank"] + shift, chosen["ratio"], ".", label=mode)
            panel.axhline(1, color="grey", linestyle=":")
            log_scale(panel)
            panel.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            panel.set(title=layer, xlabel="rank", xticks=layers["rank"].unique())
        axes[0].set_ylabel("fastest peer's time / ours")
        axes[0].figure.legend(
            *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3
        )


if __name__ == "__main__":
    main()
