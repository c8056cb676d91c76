"""From the data's own labels to ordered, named classes."""

import re
from typing import Any

import numpy as np

from spherical.data.examples import Examples, listed
from spherical.data.settings import DataSettings
from spherical.errors import SphericalError
from spherical.limits import MAX_CLASSES


def as_labels(targets: np.ndarray, source: str) -> np.ndarray:
    """Whole numbers, or else names. A name such as "7" is the number."""
    if targets.ndim != 1:
        raise SphericalError(
            f"{source} must hold one label for each example, not an array of shape "
            f"{targets.shape}. For one-hot labels, save their argmax. For other targets, use "
            "task: regression, segmentation or field"
        )
    if targets.dtype.kind in "iu":
        return targets.astype(np.int64)
    if targets.dtype.kind == "f":
        for row in np.flatnonzero(~np.isfinite(targets) | (targets != targets.round()))[:1]:
            raise SphericalError(
                f"{source}: labels must be whole numbers or names, but example {row} has "
                f"{targets[row]}. For amounts, use task: regression"
            )
        return targets.astype(np.int64)
    names = (
        np.strings.decode(targets, "utf-8") if targets.dtype.kind == "S" else targets.astype(str)
    )
    distinct = np.unique(names)
    if "" in distinct:
        raise SphericalError(f"{source}: example {np.argmax(names == '')} has an empty label")
    numbers = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", name, re.ASCII) for name in distinct)
    return names.astype(np.int64) if numbers else names


def natural_key(label: Any) -> tuple[float, list[Any]]:
    """Numbers go by their value, also within names.

    >>> sorted(["n10", "n2", "0.5", "0.25", "-1"], key=natural_key)
    ['-1', '0.25', '0.5', 'n2', 'n10']
    """
    text = str(label)
    pieces = re.split(r"(\d+)", text)
    value = float(text) if re.fullmatch(r"-?\d+(\.\d+)?", text) else np.inf
    return value, [(int(piece), piece) if odd % 2 else piece for odd, piece in enumerate(pieces)]


def classified(examples: Examples, settings: DataSettings) -> tuple[Examples, dict[str, Any]]:
    """The examples that are kept, and what a model knows of its classes."""
    labels = np.asarray(examples.targets)
    present = sorted(np.unique(labels).tolist(), key=natural_key)
    # A half turn makes a 9 of a 6.
    default = [9] if examples.is_mnist and 9 in present else []
    asked = default if settings.drop_labels is None else settings.drop_labels
    dropped = matching(asked, present, "drop_labels")
    classes = [label for label in present if label not in dropped]

    if len(classes) > MAX_CLASSES:
        raise SphericalError(
            f"the data has {len(classes):,} different labels ({listed(classes, 3)}), but the "
            f"limit is {MAX_CLASSES:,} classes. For amounts, use task: regression"
        )
    if len(classes) < 2:
        raise SphericalError(f"the data has {len(classes)} class(es); at least 2 are needed")
    trained = set(np.unique(labels[examples.rows_of("train")]).tolist())
    if unknown := [label for label in classes if label not in trained]:
        raise SphericalError(
            f"the validation or test set has labels that training lacks: {listed(unknown)}. "
            "data.drop_labels can leave them out"
        )

    kept = np.flatnonzero(np.isin(labels, classes))
    names, notes = class_names(settings, classes, present), []
    if dropped:
        notes.append(
            f"{len(labels) - len(kept):,} examples were dropped for their label: {listed(dropped)}."
        )
    if renamed := [f"{a} as {b}" for a, b in zip(classes, names, strict=True) if str(a) != b]:
        notes.append(f"Labels were renamed: {listed(renamed, 20)}.")
    if len({str(label).casefold() for label in classes}) < len(classes):
        notes.append("Some labels differ only in their capitals, and count as different classes.")
    config = {"classes": len(classes), "class_names": names, "labels": classes}
    return examples.take(kept).noting(*notes), config


def class_indices(labels: np.ndarray, classes: list[Any]) -> np.ndarray:
    order = np.argsort(classes)
    return order[np.searchsorted(classes, labels, sorter=order)]


def class_names(settings: DataSettings, classes: list[Any], present: list[Any]) -> list[str]:
    names = settings.class_names or {}
    if isinstance(names, dict):
        given = dict(zip(matching([*names], present, "class_names"), names.values(), strict=True))
        names = [given.get(label, str(label)) for label in classes]
    if len(names) != len(classes) or len(set(names)) != len(names):
        raise SphericalError(
            f"data.class_names must hold {len(classes)} different names, for {listed(classes, 20)}"
        )
    return names


def matching(asked: list[Any], present: list[Any], key: str) -> list[Any]:
    """The data's labels that a setting names, whether either writes them as numbers or as text."""
    by_text = {str(label): label for label in present}
    if absent := [label for label in asked if str(label) not in by_text]:
        raise SphericalError(
            f"data.{key} names labels that the data lacks: {listed(absent)}. "
            f"It has {listed(present, 20)}"
        )
    return [by_text[str(label)] for label in asked]
