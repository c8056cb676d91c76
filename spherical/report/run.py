"""The report of one run."""

import platform
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from spherical.files import write_json
from spherical.hub.settings import PRIVATE_FIGURES
from spherical.report import analysis_figures, data_figures, training_figures
from spherical.report.findings import ROUNDING, findings
from spherical.report.pages import write_page
from spherical.report.results import Results

# Each draws nothing if it does not apply to the run. The slowest come first.
FIGURES = [
    data_figures.predictions,
    analysis_figures.turns,
    data_figures.examples,
    analysis_figures.filters,
    training_figures.confusions,
    analysis_figures.errors,
    analysis_figures.power,
    training_figures.curves,
    analysis_figures.tilt,
    training_figures.accuracy,
]


def write_report(
    output: Path,
    store: Path,
    training: Mapping[str, Mapping[str, Any]],
    rotation_seeds: Sequence[int],
    inputs: bool = True,
    each: Callable[..., Iterable[Any]] = map,
) -> None:
    """Render the report, its second page and the model card from a run's result files.

    Args:
        output: The folder of the results, into which the pages and figures go.
        store: The folder of the projected data.
        training: Each model's name, with its training settings.
        rotation_seeds: Those of the rotated test sets.
        inputs: Whether pictures may show the data. Those of MNIST always may.
        each: Draws the figures. A pool's ``map`` draws them side by side.
    """
    results = Results.read(output, store, training, rotation_seeds)
    hidden = () if inputs or results.data["is_mnist"] else PRIVATE_FIGURES
    drawn = each(partial(_drawn, results, output, hidden), FIGURES)
    write_pages(results, output, set(filter(None, drawn)))
    write_json(output / "data.json", results.data)


def _drawn(results: Results, output: Path, hidden: Collection[str], draw: Any) -> str | None:
    """The figure's name, if this run has one."""
    name = f"figures/{draw.__name__}.png"
    (path := output / name).unlink(missing_ok=True)
    if name not in hidden:
        draw(results, path)
    return draw.__name__ if path.exists() else None


def write_pages(results: Results, output: Path, figures: Collection[str]) -> None:
    """The three pages, which show just the ``figures`` that were drawn."""
    versions = {name: version(name) for name in ("torch", "numpy", "scipy", "dvc")}
    models = [findings(results, name) for name in results.training]
    ranked = sorted(
        models, key=lambda m: m["validation_rotated"], reverse=results.task.higher_is_better
    )
    for page in ("report", "details", "model_card"):
        write_page(
            page,
            output / f"{page}.md",
            run=results,
            task=results.task,
            models=models,
            ranked=ranked,
            figures=figures,
            versions={"Python": platform.python_version(), **versions},
            rounding=ROUNDING,
        )
