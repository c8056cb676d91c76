"""Tables of labels, as spreadsheets and scripts save them, and the examples that rows belong to."""

import csv
import io
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spherical.data.arrays import naming_damage
from spherical.data.examples import SPLIT_WORDS, Examples, listed, unread
from spherical.errors import SphericalError

LABEL_NAMES = ("label", "labels", "class", "target", "y")
TIME_NAMES = ("time", "date")
INDEX_NAMES = ("index", "example")
NO_VALUE = {"", "na", "n/a", "#n/a", "nan", "null", "-"}
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
DELIMITERS = "\t;,|"


@dataclass(frozen=True)
class Table:
    path: Path
    columns: dict[str, np.ndarray]
    """The cells as text, under their headings in lower case."""
    lines: np.ndarray
    """Where in the file each row is."""
    label_column: str | None
    group_column: str | None

    @property
    def has_groups(self) -> bool:
        return self.group_column in self.columns

    def for_examples(self, examples: Examples) -> Examples:
        """Label one file's examples by their time or their index, or else in order."""
        time, index = self._first_of(TIME_NAMES), self._first_of(INDEX_NAMES)
        if time and examples.times is not None and examples.times.dtype.kind == "M":
            key, rows = time, self._rows_by(time, self._dates(time), examples.times)
        elif len(self.lines) != len(examples):
            raise SphericalError(
                f"{self.path} needs a row for each of the {len(examples):,} examples, under a row "
                f"of headings, but has {len(self.lines):,}"
            )
        elif index:
            numbers = self._values(index, np.arange(len(examples)))
            first = int(numbers.dtype.kind == "f" and numbers.min() == 1)
            key, rows = index, self._rows_by(index, numbers, first + np.arange(len(examples)))
        else:
            key, rows = "", np.arange(len(examples))
        columns, notes = self._read(rows, key)
        return replace(examples, **columns).noting(*notes)  # type: ignore[arg-type]

    def for_files(
        self, root: Path, files: list[Path]
    ) -> tuple[list[Path], dict[str, np.ndarray], list[str]]:
        """The files in the table's order, what it says of each, and notes."""
        spellings = {name: _spellings(root.absolute() / name) for name in files}
        known = {spelling for some in spellings.values() for spelling in some}
        cells = {key: [*map(_spelled, cells)] for key, cells in self.columns.items()}
        cells.pop(self.label_column or self._first_of(LABEL_NAMES) or "", None)
        # The column of files is the one that names the most of them, and most fully.
        matches = {key: known.intersection(column) for key, column in cells.items()}
        key = max(matches, key=lambda k: (len(matches[k]), len("".join(matches[k]))), default="")
        if files and not matches.get(key):
            raise SphericalError(f"no column of {self.path} names the files, such as {files[0]}")

        labels, row_of = self.columns[self._label_key(key)], dict[str, int]()
        for row, cell in enumerate(cells.get(key, [])):
            if labels[row] != labels[earlier := row_of.setdefault(cell, row)] and cell in known:
                raise SphericalError(
                    f"{self.path} gives {cell} two labels, "
                    f"on lines {self.lines[earlier]} and {self.lines[row]}"
                )
        owners: dict[int, Path] = {}
        for name, some in spellings.items():
            found = next((row_of[spelling] for spelling in some if spelling in row_of), None)
            if found is None:
                raise SphericalError(f"{self.path} has no row for {name}, under a row of headings")
            if owners.setdefault(found, name) != name:
                raise SphericalError(
                    f"{self.path}, line {self.lines[found]}, could mean {owners[found]} or {name}"
                )
        rows = np.array(sorted(owners), np.int64)
        columns, notes = self._read(rows, key)
        return [owners[row] for row in rows.tolist()], columns, notes

    def _read(self, rows: np.ndarray, key: str) -> tuple[dict[str, np.ndarray], list[str]]:
        sources = {"targets": self._label_key(key)}
        if self.has_groups:
            sources["groups"] = str(self.group_column)
        columns = {kind: self._values(name, rows) for kind, name in sources.items()}
        if "split" in self.columns:
            words = np.strings.lower(self.columns["split"][rows])
            self._require(np.isin(words, [*SPLIT_WORDS]), "split", rows, "train, val or test")
            columns["splits"] = np.array([SPLIT_WORDS[word] for word in words.tolist()])
        if time := self._first_of(TIME_NAMES):
            columns["times"] = self._times(time, rows)
        others = [
            name for name in self.columns if name not in (key, time, "split", *sources.values())
        ]
        notes = unread(f"columns of {self.path.name}", others)
        if len(spare := np.delete(self.lines, rows)):
            notes.append(f"These lines of {self.path.name} match no example: {listed(spare)}.")
        return columns, notes

    def _label_key(self, key: str) -> str:
        if name := self.label_column or self._first_of(LABEL_NAMES):
            return name
        taken = (key, self.group_column, "split", *TIME_NAMES, *INDEX_NAMES)
        if len(left := [name for name in self.columns if name not in taken]) == 1:
            return left[0]
        raise SphericalError(
            f"set data.label_column to the column of {self.path} that holds the labels; "
            f"its headings are {listed(self.columns, 20)}"
        )

    def _values(self, name: str, rows: np.ndarray) -> np.ndarray:
        """Numbers if every cell is one, as a spreadsheet may write 1 as 1.0."""
        cells = self.columns[name][rows]
        self._require(~np.isin(np.strings.lower(cells), [*NO_VALUE]), name, rows, "a value")
        if all(re.fullmatch(r"[-+]?\d{1,15}(\.\d*)?(e[-+]\d+)?", cell) for cell in cells.tolist()):
            return cells.astype(float)
        return cells

    def _times(self, name: str, rows: np.ndarray) -> np.ndarray:
        values = self._values(name, rows)
        return values if values.dtype.kind == "f" else self._dates(name, rows)

    def _dates(self, name: str, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        import pandas as pd

        dates = pd.to_datetime(
            self.columns[name][rows], format="ISO8601", errors="coerce", utc=True
        )
        self._require(~dates.isna(), name, rows, "a date that begins with its year, as 2024-01-31")
        return dates.tz_localize(None).to_numpy()

    def _rows_by(self, name: str, keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        import pandas as pd

        index = pd.Index(keys)
        self._require(~index.duplicated(), name, slice(None), "a value that no other row has")
        if (rows := index.get_indexer(wanted)).min() < 0:
            raise SphericalError(f"{self.path} has no row whose {name} is {wanted[rows.argmin()]}")
        return rows

    def _require(self, good: np.ndarray, name: str, rows: np.ndarray | slice, what: str) -> None:
        for row in np.flatnonzero(~good)[:1]:
            raise SphericalError(
                f"{self.path}, line {self.lines[rows][row]}: the column {name} needs {what}, "
                f"not {str(self.columns[name][rows][row])!r}"
            )

    def _first_of(self, names: tuple[str, ...]) -> str | None:
        return next((name for name in names if name in self.columns), None)


def read_table(path: Path, label_column: str | None, group: str | None) -> Table:
    """A delimited text file with a row of headings, or an .npy file of labels."""
    label_column, group = (name and name.lower() for name in (label_column, group))
    with naming_damage(str(path)):
        rows = _array_rows(path) if path.suffix.lower() == ".npy" else _text_rows(path)
    if len(rows) < 2:
        raise SphericalError(f"{path} needs a row of headings, and rows of labels under it")

    # A title may come before the headings.
    wanted = {label_column} if label_column else set(LABEL_NAMES)
    filled = {line: sum(map(bool, row)) for line, row in rows.items()}
    usual = Counter(filled.values()).most_common(1)[0][0]
    full = next(line for line in rows if filled[line] >= usual)
    top = next((line for line in [*rows][:20] if wanted & {*map(str.lower, rows[line])}), full)
    headings = [cell.lower() for cell in rows[top]]
    body = {line: row for line, row in rows.items() if line > top and row != rows[top]}
    if repeated := [name for name, count in Counter(headings).items() if name and count > 1]:
        raise SphericalError(f"{path}, line {top}: the heading {repeated[0]!r} comes twice")
    if label_column and label_column not in headings:
        raise SphericalError(f"{path} has no column {label_column!r}, only {listed(headings, 20)}")
    for line, row in body.items():
        if any(row[len(headings) :]):
            raise SphericalError(f"{path}, line {line}: there are more cells than headings")

    columns = {
        name: np.array([row[place] if place < len(row) else "" for row in body.values()], str)
        for place, name in enumerate(headings)
        if name
    }
    if not headings[0]:
        # pandas writes its index with no heading, and that may be what names the files.
        first = np.array([row[0] for row in body.values()], str)
        if not all(cell.isdecimal() or not cell for cell in first.tolist()):
            columns["(first column)"] = first
    return Table(path, columns, np.array([*body], np.int64), label_column, group)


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
        raise ValueError(f"it must hold one label for each example, not shape {labels.shape}")
    return dict(enumerate([label] for label in ["label", *labels.astype(str).ravel().tolist()]))


def _spellings(path: Path) -> list[str]:
    """The ways that a table may name a file, the fullest first."""
    tails = ["/".join(path.parts[start:]) for start in range(1, len(path.parts))]
    endings = ["".join(path.suffixes[start:]) for start in range(len(path.suffixes), -1, -1)]
    return [_spelled(tail.removesuffix(ending)) for tail in tails for ending in endings]


def _spelled(name: str) -> str:
    """Without what a spreadsheet or Windows changes: leading zeros, and the kind of slash."""
    if name.isdecimal():
        return name.lstrip("0") or "0"
    return re.sub(r"^(\.*/)+", "", unicodedata.normalize("NFC", name).replace("\\", "/"))
