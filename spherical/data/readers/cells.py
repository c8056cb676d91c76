"""The cells of a table, as spreadsheets and scripts save it."""

import csv
import io
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from spherical.data.arrays import naming_damage
from spherical.errors import SphericalError

ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
DELIMITERS = "\t;,|"
# The headings are looked for among so many rows, as a title may come before them.
TITLE_ROWS = 20


def read_cells(path: Path, expected: Iterable[str]) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each column's text under its heading in lower case, and each row's line in the file.

    The headings are the first row with one of the ``expected`` names, or else the first full row.
    An .npy file is a table of one column.
    """
    with naming_damage(str(path)):
        rows = _array_rows(path) if path.suffix.lower() == ".npy" else _text_rows(path)
    if len(rows) < 2:
        raise SphericalError(f"{path} needs a row of headings, and rows of values under it")

    filled = {line: sum(map(bool, row)) for line, row in rows.items()}
    usual = Counter(filled.values()).most_common(1)[0][0]
    full = next(line for line in rows if filled[line] >= usual)
    named = (line for line in [*rows][:TITLE_ROWS] if {*expected} & {*map(str.lower, rows[line])})
    top = next(named, full)
    headings = [cell.lower() for cell in rows[top]]
    body = {line: row for line, row in rows.items() if line > top and row != rows[top]}
    if repeated := [name for name, count in Counter(headings).items() if name and count > 1]:
        raise SphericalError(f"{path}, line {top}: the heading {repeated[0]!r} comes twice")
    for line, row in body.items():
        if any(row[len(headings) :]):
            raise SphericalError(f"{path}, line {line}: there are more cells than headings")

    # pandas writes its index with no heading. It matters if it is more than the rows' numbers.
    if not headings[0] and not all(row[0].isdecimal() or not row[0] for row in body.values()):
        headings[0] = "(first column)"
    columns = {
        name: np.array([row[place] if place < len(row) else "" for row in body.values()], str)
        for place, name in enumerate(headings)
        if name
    }
    return columns, np.array([*body], np.int64)


def _text_rows(path: Path) -> dict[int, list[str]]:
    """The cells of each line that has any."""
    from charset_normalizer import from_path

    decoded = from_path(path, cp_isolation=ENCODINGS, threshold=1).best()
    if decoded is None:
        raise ValueError("it is not text; save it as CSV")
    text = unicodedata.normalize("NFC", str(decoded))
    lines = text.splitlines()
    delimiter = max(DELIMITERS, key=lambda mark: sum(mark in line for line in lines))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}") from None
    return {line: row for line, row in rows if any(row)}


def _array_rows(path: Path) -> dict[int, list[str]]:
    labels = np.load(path)
    if labels.size != len(np.atleast_1d(labels)):
        raise ValueError(f"it must hold one value for each example, not shape {labels.shape}")
    return dict(enumerate([label] for label in ["label", *labels.astype(str).ravel().tolist()]))
