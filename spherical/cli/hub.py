"""Commands for published runs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spherical.cli.output import Json, show


def fetch(
    bucket: Annotated[str, Argument(help="hf://buckets/NAMESPACE/NAME/PREFIX")],
    folder: Annotated[Path | None, Argument(help="Download here. Without it, list runs.")] = None,
    run: Annotated[str, Option(help="A run's id.")] = "latest",
    as_json: Json = False,
) -> None:
    """List the published runs, or download one and verify it."""
    from spherical.hub.fetch import download_run, list_runs

    if folder is None:
        show(list_runs(bucket), as_json)
    else:
        show([{"file": str(path)} for path in download_run(bucket, folder, run)], as_json)
