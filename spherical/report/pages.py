"""Markdown from the jinja2 templates."""

import re
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from spherical.files import write_file


def as_text(value: object) -> str:
    r"""Keep a user's words from being read as Markdown or HTML.

    >>> as_text("a|b <i>\n*c*")
    'a\\|b \\<i\\> \\*c\\*'
    """
    return re.sub(
        r"([\\`*\[\]<>|&~$@]|(?<!\w)_|_(?!\w)|:(?=//))", r"\\\1", " ".join(str(value).split())
    )


def _percent(share: float, digits: int = 1) -> str:
    return f"{100 * share:z.{digits}f}"


def write_page(template: str, path: Path, **context: Any) -> None:
    environment = Environment(
        loader=PackageLoader("spherical.report"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "text": as_text,
        "percent": _percent,
        "error": lambda value: f"{value:.1e}" if 0 < value < 1e-3 else f"{value:.3f}",
    }
    write_file(path, environment.get_template(f"{template}.md.j2").render(**context))
