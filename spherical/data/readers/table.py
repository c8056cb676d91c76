"""What a table says about each example, and which example each of its rows belongs to."""

import re
import unicodedata
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spherical.data.examples import SPLIT_WORDS, Examples, listed, side_by_side, unread
from spherical.data.readers.cells import read_cells
from spherical.errors import SphericalError

LABEL_NAMES = ("label", "labels", "class")
TIME_NAMES = ("time", "date")
INDEX_NAMES = ("index", "example")
NO_VALUE = ["", "na", "n/a", "#n/a", "nan", "null", "-"]
NUMBER = re.compile(r"[-+]?(\d{1,15}\.?|\d*\.\d+)([eE][-+]\d+)?", re.ASCII)
# A comma that cannot be a separator of thousands.
DECIMAL_COMMA = re.compile(r"[-+]?(0,\d+|\d+,(\d{1,2}|\d{4,}))([eE][-+]\d+)?")


class Rows(NamedTuple):
    columns: dict[str, Any]
    """Under the names that `Examples` has for them."""
    notes: list[str]
    target_names: list[str] | None


class Table:
    """``targets`` names columns, or is None for the usual ones. Headings may be in any case."""

    def __init__(
        self, path: Path, targets: list[str] | None, group: str | None, amounts: bool, timed: bool
    ) -> None:
        self.path, self.amounts, self.timed = path, amounts, timed
        self.targets = targets and [name.lower() for name in targets]
        self.group = group and group.lower()
        self.columns, self.lines = read_cells(path, self.targets or LABEL_NAMES)
        for name in self.targets or []:
            if name not in self.columns:
                raise SphericalError(
                    f"{path} has no column {name!r}, only {listed(self.columns, 20)}"
                )
        if self.targets is None and (usual := self._first_of(LABEL_NAMES)):
            self.targets = [usual]

    @property
    def has_groups(self) -> bool:
        return self.group in self.columns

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
        columns, notes, names = self._read(rows, key)
        names = names or examples.target_names
        return replace(examples, target_names=names, **columns).noting(*notes)

    def for_files(self, root: Path, files: list[Path]) -> tuple[list[Path], Rows]:
        """The files in the table's order, and what it says of each."""
        spellings = {name: _spellings(root.absolute() / name) for name in files}
        known = {spelling for some in spellings.values() for spelling in some}
        others = [key for key in self.columns if key not in (self.targets or [])]
        cells = {key: [*map(_spelled, self.columns[key].tolist())] for key in others}
        # The column of files is the one that names the most of them, and most fully.
        matches = {key: known.intersection(column) for key, column in cells.items()}
        key = max(matches, key=lambda k: (len(matches[k]), len("".join(matches[k]))), default="")
        if files and not matches.get(key):
            raise SphericalError(f"no column of {self.path} names the files, such as {files[0]}")

        targets, row_of = [self.columns[name] for name in self._target_keys(key)], dict[str, int]()
        for row, cell in enumerate(cells.get(key, [])):
            earlier = row_of.setdefault(cell, row)
            if cell in known and any(column[row] != column[earlier] for column in targets):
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
        return [owners[row] for row in rows.tolist()], self._read(rows, key)

    def _read(self, rows: np.ndarray, key: str) -> Rows:
        columns, targets = {}, self._target_keys(key)
        used = {key, *targets, self.group, "split"}
        if targets:
            read = self._amounts if self.amounts else self._values
            columns["targets"] = side_by_side([read(name, rows) for name in targets])
        if self.has_groups:
            columns["groups"] = self._values(str(self.group), rows)
        if "split" in self.columns:
            words = np.strings.lower(self.columns["split"][rows])
            self._require(np.isin(words, [*SPLIT_WORDS]), "split", rows, "train, val or test")
            columns["splits"] = np.array([SPLIT_WORDS[word] for word in words.tolist()])
        if self.timed and (time := self._first_of(TIME_NAMES)) and time not in used:
            columns["times"] = self._times(time, rows)
            used.add(time)
        notes = unread(f"columns of {self.path.name}", (n for n in self.columns if n not in used))
        if self.targets is None:
            notes.append(f"The column {targets[0]} of {self.path.name} is what is predicted.")
        if len(spare := np.delete(self.lines, rows)):
            notes.append(f"These lines of {self.path.name} match no example: {listed(spare)}.")
        return Rows(columns, notes, targets or None)

    def _target_keys(self, key: str) -> list[str]:
        if self.targets is not None:
            return self.targets
        taken = (key, self.group, "split", *TIME_NAMES, *INDEX_NAMES)
        if len(left := [name for name in self.columns if name not in taken]) == 1:
            return left
        raise SphericalError(
            f"set data.{'targets' if self.amounts else 'label_column'} to say what to predict "
            f"from {self.path}; its headings are {listed(self.columns, 20)}"
        )

    def _values(self, name: str, rows: np.ndarray) -> np.ndarray:
        """Numbers if every cell is one, as a spreadsheet may write 1 as 1.0."""
        cells = self.columns[name][rows]
        self._require(~np.isin(np.strings.lower(cells), NO_VALUE), name, rows, "a value")
        numbers = _with_points(cells)
        return numbers.astype(float) if all(map(NUMBER.fullmatch, numbers.tolist())) else cells

    def _amounts(self, name: str, rows: np.ndarray) -> np.ndarray:
        cells = _with_points(np.strings.replace(self.columns[name][rows], "−", "-"))
        empty = np.isin(np.strings.lower(cells), NO_VALUE)
        numeric = np.array([bool(NUMBER.fullmatch(cell)) for cell in cells.tolist()], bool)
        what = "a number such as 1234.5 (for names, use task: classification)"
        self._require(empty | numeric, name, rows, what)
        return np.where(empty, "nan", cells).astype(float)

    def _times(self, name: str, rows: np.ndarray) -> np.ndarray:
        values = self._values(name, rows)
        return values if values.dtype.kind == "f" else self._dates(name, rows)

    def _dates(self, name: str, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        import pandas as pd

        dates = pd.to_datetime(
            self.columns[name][rows], format="ISO8601", errors="coerce", utc=True
        )
        self._require(~dates.isna(), name, rows, "dates such as 2024-01-31, or another heading")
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


def _with_points(cells: np.ndarray) -> np.ndarray:
    """Commas are decimal points in a column where one of them can be nothing else."""
    return (
        np.strings.replace(cells, ",", ".")
        if any(map(DECIMAL_COMMA.fullmatch, cells.tolist()))
        else cells
    )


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
