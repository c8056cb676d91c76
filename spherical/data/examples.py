"""What every reader returns."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from spherical.data.arrays import LazyArray, joined, naming_damage
from spherical.errors import SphericalError
from spherical.geometry.grid import Grid

SPLITS = ("train", "validation", "test")
SPLIT_WORDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validate", "validation", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
COLUMNS = ("targets", "splits", "groups", "times", "origins", "frames")


@dataclass(frozen=True)
class Examples:
    """Inputs, and for each of them whatever else the files say; None where they say nothing."""

    inputs: LazyArray
    """Images ``(n, height, width, channels)``, or values ``(n, points, channels)`` on `grid`."""
    targets: np.ndarray | None = None
    """A label, or a row of numbers, as the files have them."""
    maps: LazyArray | None = None
    """Targets at each point, ``(n, points, channels)`` on `grid`."""
    target_names: list[str] | None = None
    splits: np.ndarray | None = None
    """The user's own division, as names from `SPLITS`."""
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    origins: np.ndarray | None = None
    """The number of the file that each example is in."""
    frames: np.ndarray | None = None
    """If targets are taken later: the input's row, the target's row, and their unbroken run."""
    grid: Grid | None = None
    channel_names: list[str] | None = None
    ordered: bool = True
    """Whether the user chose the examples' order, so that it may stand for time."""
    is_mnist: bool = False
    notes: list[str] = field(default_factory=list)
    """What was left out or changed, in sentences that hold no local path."""

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, rows: np.ndarray) -> "Examples":
        given = {key: values for key in COLUMNS if (values := getattr(self, key)) is not None}
        taken = {key: values[rows] for key, values in given.items()}
        maps = None if self.maps is None else self.maps.take(rows)
        return replace(self, inputs=self.inputs.take(rows), maps=maps, **taken)

    def rows_of(self, split: str) -> np.ndarray:
        """The rows of one of the user's own sets. Data that is not divided is all for training."""
        return np.flatnonzero(
            np.full(len(self), split == "train") if self.splits is None else self.splits == split
        )

    def noting(self, *notes: str) -> "Examples":
        return replace(self, notes=[*self.notes, *notes])


def concatenated(parts: dict[str, Examples]) -> Examples:
    """One set of examples after another, all on the grid of the first."""
    columns: dict[str, Any] = {}
    for key in COLUMNS:
        kinds = {name: _kind(getattr(part, key)) for name, part in parts.items()}
        first_name, kind = next(iter(kinds.items()))
        if other := next((name for name in kinds if kinds[name] != kind), None):
            raise SphericalError(
                f"the {key} of {first_name} are {kind}, but those of {other} are {kinds[other]}"
            )
        if kind != "absent":
            with naming_damage(f"the {key} of {listed(parts)} as one array"):
                columns[key] = np.concatenate([getattr(part, key) for part in parts.values()])
    inputs = joined({name: part.inputs for name, part in parts.items()})
    if maps := {name: part.maps for name, part in parts.items() if part.maps is not None}:
        columns["maps"] = joined(maps)
    notes = list(dict.fromkeys(note for part in parts.values() for note in part.notes))
    return replace(next(iter(parts.values())), inputs=inputs, notes=notes, **columns)


def channel_pairs(pairs: list[Any] | None, names: list[str] | None, key: str) -> list[list[int]]:
    """The setting ``key``, whose pairs hold channels' names or numbers, as numbers."""
    names = names or []
    for name in (name for pair in pairs or [] for name in pair):
        if isinstance(name, str) and name not in names:
            known = f"the channels are {names}" if names else "these channels go by number, from 0"
            raise SphericalError(f"data.{key} names {name!r}, but {known}")
    return [[names.index(n) if n in names else n for n in pair] for pair in pairs or []]


def side_by_side(columns: list[np.ndarray]) -> np.ndarray:
    """Several targets as one array. A single one stays as it is."""
    return columns[0] if len(columns) == 1 else np.column_stack(columns)


def turns(keys: np.ndarray) -> np.ndarray:
    """How many equal keys come before each one.

    >>> turns(np.array([7, 3, 7, 7])).tolist()
    [0, 0, 1, 2]
    """
    order, counts = np.argsort(keys, kind="stable"), np.empty(len(keys), np.int64)
    counts[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return counts


def split_in(name: str) -> tuple[str | None, str]:
    """The split that a name mentions, and the rest of the name.

    >>> split_in("X_val"), split_in("Training set"), split_in("contest")
    (('validation', 'x'), ('train', 'set'), (None, 'contest'))
    """
    words = re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    splits = [SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS]
    rest = "_".join(word for word in words if word not in SPLIT_WORDS)
    return (splits[0] if len(splits) == 1 else None), rest


def listed(names: Iterable[object], most: int = 5) -> str:
    """The first few names, for a message."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" * (len(texts) > most))


def unread(what: str, names: Iterable[object]) -> list[str]:
    """A note that names what a reader passed over, if there is any."""
    return [f"These {what} were not read: {text}."] if (text := listed(names, 10)) else []


def _kind(values: np.ndarray | None) -> str:
    if values is None:
        return "absent"
    return "dates" if values.dtype.kind == "M" else "numbers or names"
