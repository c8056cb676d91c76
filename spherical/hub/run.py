"""Which of a run's files leave the machine."""

import re
from collections.abc import Sequence
from pathlib import Path

from spherical.errors import SphericalError
from spherical.files import read_json
from spherical.hub.publish import publish
from spherical.hub.settings import PRIVATE_FIGURES, PublishSettings

_PAGES = {"README.md": "model_card.md", "report.md": "report.md", "details.md": "details.md"}
_RESULTS = ("data", "metrics", "confusions", "latency", "audit", "lens")
_HEADING = re.compile(r"^(?=## )", re.M)
_FIGURE = re.compile(r"^!\[.*\]\((figures/\w+\.png)\)", re.M)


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
        f"{'with' if files.keys() & PRIVATE_FIGURES else 'no'} pictures of the data)"
    )


def run_files(output: Path, models: Sequence[str], pictures: bool | None) -> dict[str, bytes]:
    """The pages, the figures that they show, the results and the checkpoints, and nothing else."""
    if pictures is None:
        pictures = read_json(output / "data.json")["is_mnist"]
    pages = {name: (output / source).read_text("utf-8") for name, source in _PAGES.items()}
    if not pictures:
        pages = {name: _without_private_sections(page) for name, page in pages.items()}
    paths = [
        *(path for page in pages.values() for path in _FIGURE.findall(page)),
        *(f"{name}.json" for name in _RESULTS),
        *(f"checkpoints/{name}{suffix}" for name in models for suffix in (".pt", ".json")),
    ]
    files = {path: (output / path).read_bytes() for path in paths}
    return files | {name: page.encode() for name, page in pages.items()}


def _without_private_sections(page: str) -> str:
    sections = _HEADING.split(page)
    return "".join(s for s in sections if set(_FIGURE.findall(s)).isdisjoint(PRIVATE_FIGURES))
