"""Which of a run's files leave the machine."""

import re
from collections.abc import Sequence
from pathlib import Path

from spherical.errors import SphericalError
from spherical.files import read_json
from spherical.hub.publish import publish
from spherical.hub.settings import PublishSettings

_PAGES = {"README.md": "model_card.md", "report.md": "report.md", "details.md": "details.md"}
_RESULTS = ("data", "metrics", "confusions", "latency", "audit", "lens")
_INPUTS_SECTION = re.compile(rb"^## The inputs\r?\n.*?(?=^## )", re.M | re.S)
_FIGURE = re.compile(rb"^!\[.*\]\((figures/\w+\.png)\)", re.M)
_INPUTS_FIGURE = "figures/examples.png"


def publish_run(output: Path, models: Sequence[str], settings: PublishSettings) -> str:
    """Publish the run in the folder ``output``, and say in one line what happened."""
    if not settings.bucket:
        raise SphericalError("publish.bucket is not set")
    files = run_files(output, models, settings.pictures)
    result = publish(settings.bucket, files, settings.private, settings.timeout_seconds)
    return (
        f"{'Published' if result.uploaded else 'Already published'}: "
        f"{settings.bucket.rstrip('/')}/runs/{result.run} "
        f"({'private' if result.private else 'public'} bucket, "
        f"{'with a' if _INPUTS_FIGURE in files else 'no'} picture of the inputs)"
    )


def run_files(output: Path, models: Sequence[str], pictures: bool | None) -> dict[str, bytes]:
    """The pages, the figures that they show, the results and the checkpoints, and nothing else."""
    if pictures is None:
        pictures = read_json(output / "data.json")["is_mnist"]
    pages = {name: (output / source).read_bytes() for name, source in _PAGES.items()}
    if not pictures:
        pages = {name: _INPUTS_SECTION.sub(b"", page) for name, page in pages.items()}
    figures = [path.decode() for page in pages.values() for path in _FIGURE.findall(page)]
    paths = [
        *(path for path in figures if pictures or path != _INPUTS_FIGURE),
        *(f"{name}.json" for name in _RESULTS),
        *(f"checkpoints/{name}{suffix}" for name in models for suffix in (".pt", ".json")),
    ]
    return pages | {path: (output / path).read_bytes() for path in paths}
