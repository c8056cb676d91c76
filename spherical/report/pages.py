"""Markdown from the jinja2 templates."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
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


def _some_percent(share: float) -> str:
    """With as many digits as keep a small share from reading as nothing.

    >>> [_some_percent(share) for share in (0, 0.000034, 0.0123)]
    ['0.0', '0.003', '1.2']
    """
    if 0 < abs(share) < 0.001:
        return np.format_float_positional(100 * share, 1, fractional=False, trim="-")
    return _percent(share)


def _error(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:.1e}" if 0 < value < 1e-3 else f"{value:.3f}"


def _counted(count: int, noun: str, plural: str = "") -> str:
    """A number with its noun.

    >>> _counted(1, "set"), _counted(1200, "class", "classes")
    ('1 set', '1,200 classes')
    """
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def write_page(template: str, path: Path, **context: Any) -> None:
    write_file(path, _environment().get_template(f"{template}.md.j2").render(**context))


@cache
def _environment() -> Environment:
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
        "error": _error,
        "some_percent": _some_percent,
        "counted": _counted,
        "code": lambda name: f"`{name}`" if re.fullmatch(r"[\w.-]+", name) else as_text(name),
    }
    return environment
