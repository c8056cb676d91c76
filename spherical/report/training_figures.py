"""Pictures of the training and the scores."""

from pathlib import Path

import numpy as np
from matplotlib.colors import PowerNorm

from spherical.report.plotting import log_scale, picture, short
from spherical.report.results import Results

MAX_NAMED_CLASSES = 30


def accuracy(results: Results, path: Path) -> None:
    names, rows, task = [*results.metrics], [*results.metrics.values()], results.task
    scale, label = results.shown_as
    with picture(path, panel=(max(6.5, 1.1 * len(names)), 3.2)) as [[axes]]:
        for offset, kind in (-0.2, "canonical"), (0.2, "rotated"):
            value, low, high = (
                scale * np.array([row[f"{kind}_{key}"] for row in rows], float)
                for key in (task.score, "low", "high")
            )
            spread = np.nan_to_num(np.abs([value - low, high - value]))
            bars = axes.bar(np.arange(len(names)) + offset, value, 0.4, yerr=spread, label=kind)
            axes.bar_label(bars, fmt="%.1f" if task.is_share else "%.3g", padding=1)
        baseline = scale * rows[0][f"baseline_{task.score}"]
        axes.axhline(baseline, color="0.3", linestyle="--", linewidth=1, label="trivial baseline")
        axes.set_xticks(range(len(names)), names)
        axes.set_ylabel(f"test {label}")
        if task.higher_is_better:
            axes.set_ylim(0, 1.08 * scale)
        elif min(row[f"canonical_{task.score}"] for row in rows) < baseline / scale / 30:
            log_scale(axes)
        axes.figure.legend(loc="outside upper center", ncols=3)


def curves(results: Results, path: Path) -> None:
    scale, label = results.shown_as
    with picture(path, 1, 2) as [[loss, validation]]:
        for name, history in results.curves.items():
            epochs = [record["epoch"] for record in history]
            loss.plot(epochs, [record["loss"] for record in history], ".-", label=name)
            scores = [record[f"validation_{results.task.score}"] for record in history]
            validation.plot(epochs, scale * np.array(scores), ".-")
        loss.set(xlabel="epoch", ylabel="training loss")
        validation.set(xlabel="epoch", ylabel=f"upright validation {label}")
        for panel in loss, validation:
            # Over less than a decade, a logarithmic axis may have no number on it.
            low, high = panel.dataLim.intervaly
            if 0 < 10 * low < high and (panel is loss or not results.task.is_share):
                log_scale(panel)
            panel.locator_params("x", integer=True, min_n_ticks=1)
        loss.figure.legend(loc="outside upper center", ncols=6)


def confusions(results: Results, path: Path) -> None:
    if results.task.name != "classification":
        return
    names = [short(name) for name in results.task.names]
    # Room for the names and the colour bar, however few the models.
    size = max(2.3, 4.4 / len(results.confusions)), 2.7
    with picture(path, 2, len(results.confusions), size, sharex=True, sharey=True) as axes:
        for column, (model, matrices) in zip(axes.T, results.confusions.items(), strict=True):
            for panel, (kind, counts) in zip(column, matrices.items(), strict=True):
                # A class that the test set lacks has no shares, and its row is grey.
                totals = np.ma.masked_equal(np.sum(counts, axis=1, keepdims=True), 0)
                shares = 100 * np.array(counts) / totals
                image = panel.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 100))
                panel.set(title=f"{model}, {kind}", facecolor="0.8")
                if len(names) <= MAX_NAMED_CLASSES:
                    slant = 90 if max(map(len, names)) > 2 else 0
                    panel.set_xticks(range(len(names)), names, rotation=slant, fontsize=7)
                    panel.set_yticks(range(len(names)), names, fontsize=7)
        axes[0, 0].figure.supxlabel("predicted class")
        axes[0, 0].figure.supylabel("true class")
        axes[0, 0].figure.colorbar(image, ax=axes, label="% of the true class", shrink=0.7)
