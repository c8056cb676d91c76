"""Labelled arrays, and their division into training, validation and test sets."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spherical.data.settings import DataSettings
from spherical.errors import SphericalError
from spherical.files import write_arrays


class Split(NamedTuple):
    sources: np.ndarray
    labels: np.ndarray

    def save(self, path: Path) -> None:
        write_arrays(path, self._asdict())

    @classmethod
    def load(cls, path: Path) -> "Split":
        with np.load(path) as arrays:
            return cls(arrays["sources"], arrays["labels"])


@dataclass(frozen=True)
class RawData:
    """What a reader returns. Labels are numbers or names, as the files have them."""

    train: Split
    test: Split | None = None
    is_mnist: bool = False


def divide(raw: RawData, settings: DataSettings) -> tuple[dict[str, Split], list[str]]:
    """The three sets, with labels numbered from 0, and the classes' names."""
    present = np.unique(raw.train.labels)
    dropped = _dropped_labels(raw, settings, [str(label) for label in present])
    classes = present[~np.isin(present.astype(str), dropped)]
    names = settings.class_names or [str(label) for label in classes]
    if len(classes) < 2:
        raise SphericalError(f"the data has {len(classes)} class(es); at least 2 are needed")
    if len(names) != len(classes) or len(set(names)) != len(names):
        raise SphericalError(f"data.class_names must hold {len(classes)} different names")

    generator = np.random.default_rng(settings.seed)

    def usable(split: Split) -> np.ndarray:
        kept = np.flatnonzero(~np.isin(split.labels, np.setdiff1d(present, classes)))
        if unknown := np.setdiff1d(split.labels[kept], classes).tolist():
            raise SphericalError(f"the test set has labels that training lacks: {unknown[:5]}")
        return np.sort(generator.permutation(kept)[: settings.limit])

    def take(split: Split, rows: np.ndarray) -> Split:
        return Split(split.sources[rows], np.searchsorted(classes, split.labels[rows]))

    rows = usable(raw.train)
    if raw.test is None:
        rows, test_rows = _hold_out(rows, raw.train.labels, settings.test_fraction, generator)
        test = take(raw.train, test_rows)
    else:
        test = take(raw.test, usable(raw.test))
    rows, held = _hold_out(rows, raw.train.labels, settings.validation_fraction, generator)
    splits = {"train": take(raw.train, rows), "validation": take(raw.train, held), "test": test}
    if min(len(split.labels) for split in splits.values()) < 2:
        raise SphericalError("too few examples: training, validation and test each need 2 or more")
    if test.sources.shape[1:] != raw.train.sources.shape[1:]:
        raise SphericalError(
            f"training inputs have shape {raw.train.sources.shape[1:]}, "
            f"but test inputs {test.sources.shape[1:]}"
        )
    return splits, names


def _dropped_labels(raw: RawData, settings: DataSettings, present: list[str]) -> list[str]:
    if settings.drop_labels is None:
        # A half turn makes a 9 of a 6.
        return ["9"] if raw.is_mnist else []
    dropped = [str(label) for label in settings.drop_labels]
    if absent := sorted(set(dropped) - set(present)):
        raise SphericalError(f"data.drop_labels names labels that the data lacks: {absent}")
    return dropped


def _hold_out(
    rows: np.ndarray, labels: np.ndarray, fraction: float, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Set aside the same share of each class, and leave each class at least one row."""
    shuffled = generator.permutation(rows)
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    ends = np.cumsum(np.unique(labels[rows], return_counts=True)[1])
    held = np.concatenate(
        [
            members[: min(max(1, round(fraction * len(members))), len(members) - 1)]
            for members in np.split(by_class, ends[:-1])
        ]
    )
    # Shuffled, so that the first few hundred held-out rows are a fair sample.
    return np.setdiff1d(rows, held), generator.permutation(held)
