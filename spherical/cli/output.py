"""What a command prints: a table, or JSON."""

from typing import Annotated, Any

from typer import Option

Json = Annotated[bool, Option("--json", help="Print JSON.")]


def show(rows: list[dict[str, Any]], as_json: bool, whole: Any = None) -> None:
    from tabulate import tabulate

    from spherical.files import to_json

    if as_json:
        print(to_json(rows if whole is None else whole), end="")
    elif rows:
        cells = [{key: _cell(value) for key, value in row.items()} for row in rows]
        print(tabulate(cells, headers="keys", disable_numparse=True))


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{key} {_cell(item)}" for key, item in value.items()]
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    text = f"{value:.4g}" if isinstance(value, float) else "" if value is None else str(value)
    return text if text.isprintable() else repr(text)
