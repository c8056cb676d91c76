"""The report of one run."""

import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from spherical.report import analysis_figures, training_figures
from spherical.report.pages import write_page
from spherical.report.results import Results

# Quoted from the model card evalstate/spherical-equivariance-classifiers.
CARD = {
    "spectral": {"params": 2057, "canonical": 45.2, "rotated": 40.7, "ms": 2.31},
    "sola": {"params": 973, "canonical": 17.0, "rotated": 17.7, "ms": 2.35},
    "mlp": {"params": 1001, "canonical": 21.8, "rotated": 22.1, "ms": 0.31},
    "mlp_aug": {"params": 1001, "canonical": 24.9, "rotated": 25.1, "ms": 1.84},
}
FIGURES = [
    training_figures.examples,
    training_figures.accuracy,
    training_figures.curves,
    training_figures.confusions,
    analysis_figures.errors,
    analysis_figures.tilt,
    analysis_figures.power,
    analysis_figures.filters,
    analysis_figures.turns,
]
# A relative error below this is float32 rounding.
ROUNDING = 1e-4


def write_report(results: Results, folder: Path) -> None:
    for draw in FIGURES:
        draw(results, folder / "figures" / f"{draw.__name__}.png")
    versions = {name: version(name) for name in ("torch", "numpy", "scipy", "dvc")}
    # The card's figures are for digits; beside other data they would mean nothing.
    card = CARD if results.dataset["config"]["mnist_style"] else {}
    context = vars(results) | {
        "card": {name: row for name, row in card.items() if name in results.metrics},
        "models": {name: _findings(results, name) for name in results.metrics},
        "versions": {"Python": platform.python_version(), **versions},
        "rounding": ROUNDING,
    }
    for page in ("report", "details", "model_card"):
        write_page(page, folder / f"{page}.md", **context)


def _findings(results: Results, name: str) -> dict[str, Any]:
    """One model's figures in one place, with the few facts that are looked up among them."""
    layers = results.audit[name]["layers"]
    mistakes = np.array(results.confusions[name]["rotated"])
    np.fill_diagonal(mistakes, 0)
    worst = np.unravel_index(mistakes.argmax(), mistakes.shape)
    lossy = (layer for layer, errors in layers.items() if errors["generic"] > ROUNDING)
    return {
        "name": name,
        **results.metrics[name],
        **results.latency["models"][name],
        "config": results.recipes[name]["model"],
        "training": results.recipes[name]["training"],
        "logits": layers["logits"],
        "first_loss": next(lossy, None),
        "confused": [results.class_names[index] for index in worst] if mistakes.any() else None,
    }
