"""Filling in the docs' pages that show a benchmark's results."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from spherical.files import write_file

FOLDER = Path(__file__).parent
DOCS = FOLDER.parent / "docs"


def write_page(template: str, page: str, **values: Any) -> None:
    """``template`` names a file of this folder, and ``page`` one of the docs."""
    templates = Environment(
        loader=FileSystemLoader(FOLDER),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    write_file(DOCS / page, templates.get_template(template).render(values))
