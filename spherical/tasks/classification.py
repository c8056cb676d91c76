"""One label for each input."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from spherical.data.values import as_inputs
from spherical.errors import SphericalError
from spherical.limits import MAX_CLASSES
from spherical.tasks.accuracy import accuracy_summary, confusion_matrix

if TYPE_CHECKING:
    from torch import Tensor


class Classification:
    """Made from a model's config, or from a mapping with its keys."""

    score = "acc"

    def __init__(self, config: Iterable[tuple[str, Any]] | dict[str, Any]) -> None:
        settings = dict(config)
        self.outputs: int = settings["classes"]
        self.named = settings.get("class_names") is not None
        self.labelled = settings.get("labels") is not None
        self.labels = [str(label) for label in settings.get("labels") or range(self.outputs)]
        self.names: list[str] = settings.get("class_names") or self.labels

    def find(self, targets: Any) -> np.ndarray:
        """Each target's class, or −1. Targets are the data's own labels, or the classes' names."""
        distinct, positions = np.unique(as_labels(targets), return_inverse=True)
        texts = [str(label) for label in distinct.tolist()]
        # With no labels on record, the classes' numbers stand in, unless their names are numbers.
        numbered = not self.labelled and any(name.isdecimal() for name in self.names)
        keys = [self.names] if numbered else [self.labels, self.names]
        best = max(keys, key=lambda key: len(set(key) & set(texts)))
        index_of = {text: index for index, text in enumerate(best)}
        return np.array([index_of.get(text, -1) for text in texts], np.int64)[positions]

    def encode(self, targets: Any) -> np.ndarray:
        """As `find`, but every target must have a class."""
        classes = self.find(targets)
        if (classes < 0).any():
            unknown = np.unique(as_labels(targets)[classes < 0]).tolist()
            raise SphericalError(
                f"the labels {_few(unknown)} are not among the model's classes, "
                f"{_few(self.names)}. Leave them out, or fit with new_head=True to learn others"
            )
        return classes

    def settings_for(self, targets: Any, new_head: bool) -> dict[str, Any]:
        """The config's keys for learning ``targets``: its own classes, if they suit."""
        if not new_head and (self.labelled or (self.find(targets) >= 0).all()):
            return {}
        labels = np.unique(as_labels(targets)).tolist()
        if not 2 <= len(labels) <= MAX_CLASSES:
            raise SphericalError(
                f"the targets have {len(labels):,} different label(s); "
                f"classification takes 2 to {MAX_CLASSES:,}"
            )
        if all(str(label).isdecimal() for label in labels):
            labels.sort(key=int)
        names = self.names if self.named and not new_head else None
        return {"classes": len(labels), "labels": labels, "class_names": names}

    def loss(self, outputs: "Tensor", targets: "Tensor", smoothing: float) -> "Tensor":
        from torch.nn import functional

        return functional.cross_entropy(outputs, targets, label_smoothing=smoothing)

    @property
    def guessing_loss(self) -> float:
        return math.log(self.outputs)

    def answers(self, outputs: "Tensor") -> np.ndarray:
        return outputs.argmax(dim=1).numpy()

    def scored(self, targets: np.ndarray, answers: np.ndarray) -> float:
        return float((answers == targets).mean())

    def summary(
        self, targets: np.ndarray, canonical: np.ndarray, rotated: np.ndarray
    ) -> dict[str, Any]:
        return accuracy_summary(targets, canonical, rotated)

    def confusions(self, targets: np.ndarray, answers: np.ndarray) -> list[list[int]]:
        return confusion_matrix(targets, answers, self.outputs)


def as_labels(targets: Any) -> np.ndarray:
    """One whole number or name for each example.

    >>> as_labels([[1.0], [2.0]]).tolist()
    [1, 2]
    """
    labels = np.asarray(as_inputs(targets))
    if labels.shape[1:] not in ((), (1,)) or not labels.ndim:
        raise SphericalError(f"expected one label for each input, not shape {labels.shape}")
    labels = labels.ravel()
    if labels.dtype.kind == "O":
        if any(label is None or label != label for label in labels):
            raise SphericalError("some labels are missing")
        labels = np.array(labels.tolist())
    if labels.dtype.kind == "f" and not (np.isfinite(labels) & (labels == labels.round())).all():
        raise SphericalError("labels must be whole numbers or names")
    return labels.astype(np.int64 if labels.dtype.kind in "fiu" else str)


def _few(labels: list[Any]) -> str:
    return ", ".join(map(repr, labels[:10])) + ", …" * (len(labels) > 10)
