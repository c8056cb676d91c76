"""Commands that make a project and run its pipeline."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spherical.cli.output import Json, show

Jobs = Annotated[
    int | None,
    Option(min=1, help="Runs at a time. Default: one for each core, or all that a cluster fits."),
]
Ray = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the Ray cluster at HOST:PORT, or auto.")
]


def init(folder: Annotated[Path, Argument(help="A new or empty folder.")]) -> None:
    """Make a project that uses the installed library, with git and DVC set up."""
    from spherical.workflows.scaffold import create_project

    create_project(folder)
    print(f"Created {folder}. Run `dvc repro` there.")


def sweep(
    axes: Annotated[list[str], Argument(help="KEY=VALUE,... such as lmax=2,4 dim=8,16.")],
    models: Annotated[str | None, Option(help="Comma-separated. Default: all.")] = None,
    seeds: Annotated[str | None, Option(help="Comma-separated training seeds.")] = None,
    jobs: Jobs = None,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Train and evaluate every combination, as DVC experiments. Run it again to continue."""
    from spherical.workflows.sweep import run_sweep

    outcomes = run_sweep(axes, _split(models), _split(seeds), jobs, ray)
    show(outcomes, as_json)
    if failed := sum(outcome["status"] == "failed" for outcome in outcomes):
        sys.exit(f"error: {failed} of {len(outcomes)} combinations failed")


def compare(
    experiments: Annotated[
        list[str] | None, Argument(help="Default: all that share the newest one's commit.")
    ] = None,
    output: Annotated[Path, Option(help="Folder for the table and plots.")] = Path(
        "output/comparison"
    ),
    as_json: Json = False,
) -> None:
    """Time and rank the models of DVC experiments, and write a table and plots."""
    from spherical.workflows.compare import compare_experiments

    show(compare_experiments(experiments or [], output), as_json)


def study(
    name: Annotated[str, Argument(help="A file in studies/, or controls or record.")],
    jobs: Jobs = None,
    ray: Ray = None,
) -> None:
    """Run a study through the pipeline's stages, into output/studies/NAME."""
    from spherical.workflows.study import run_study

    print(f"Wrote {run_study(name, jobs, ray)}")


def _split(text: str | None) -> list[str]:
    return [part.strip() for part in text.split(",")] if text else []
