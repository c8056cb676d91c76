"""Filling in the docs' pages that show a benchmark's results."""

from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template

from spherical.files import write_file

FOLDER = Path(__file__).parent
DOCS = FOLDER.parent / "docs"


def write_page(template: str, page: str, **values: Any) -> None:
    """``template`` names a file of this folder, and ``page`` one of the docs."""
    text = Template(
        (FOLDER / template).read_text("utf-8"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    ).render(values)
    write_file(DOCS / page, text)
