"""One label for each input."""

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from spherical.data.labels import as_labels
from spherical.data.values import as_inputs
from spherical.errors import SphericalError
from spherical.tasks.accuracy import accuracy_summary, confusion_matrix
from spherical.tasks.classes import ClassTask

if TYPE_CHECKING:
    from torch import Tensor

    from spherical.geometry.grid import Grid


class Classification(ClassTask):
    """An example's record is the class that it was given."""

    name, score, score_name = "classification", "acc", "accuracy"

    def as_labels(self, targets: Any) -> np.ndarray:
        """One whole number or name for each example."""
        given = as_inputs(targets)
        if given.shape[1:] not in ((), (1,)) or not given.shape:
            what = f"of shape {given.shape}, and not one label for each input"
            raise self.unsuited(what, "regression", "segmentation", "field")
        labels = np.asarray(given).ravel()
        if labels.dtype.kind == "O":
            if any(label is None or label != label for label in labels):
                raise SphericalError("some labels are missing")
            labels = np.array(labels.tolist())
        return as_labels(labels, "the targets")

    def find(self, targets: Any) -> np.ndarray:
        """Each target's class, or −1."""
        distinct, positions = np.unique(self.as_labels(targets), return_inverse=True)
        return self.classes_of(distinct.tolist())[positions]

    def settings_for(
        self, targets: Any, new_head: bool, grid: "Grid | None" = None
    ) -> dict[str, Any]:
        distinct = np.unique(self.as_labels(targets)).tolist()
        return self.class_settings(distinct, new_head, instead="regression")

    def encode(self, targets: Any, grid: "Grid | None" = None) -> np.ndarray:
        self.require_known(np.unique(self.as_labels(targets)).tolist())
        return self.find(targets)

    def loss(self, outputs: "Tensor", targets: "Tensor", smoothing: float) -> "Tensor":
        from torch.nn import functional

        return functional.cross_entropy(outputs, targets, label_smoothing=smoothing)

    def described(self, outputs: "Tensor") -> list[dict[str, Any]]:
        chances, classes = (part.tolist() for part in outputs.softmax(dim=1).max(dim=1))
        pairs = zip(classes, chances, strict=True)
        return [{"label": self.names[index], "probability": chance} for index, chance in pairs]

    def usable(self, targets: Any) -> tuple[np.ndarray, dict[str, int]]:
        known = self.find(targets) >= 0
        if not known.any():
            raise SphericalError(f"none of its labels is a class of the model: {self.names[:10]}")
        return known, dict(Counter(map(str, self.as_labels(targets)[~known])))

    def records(
        self, outputs: "Tensor", targets: "Tensor", inputs: Callable[[], "Tensor"]
    ) -> np.ndarray:
        return self.predictions(outputs)

    def scored(self, targets: np.ndarray, records: np.ndarray) -> float:
        return float((records == targets).mean())

    def summary(
        self, targets: np.ndarray, canonical: np.ndarray, rotated: np.ndarray
    ) -> dict[str, Any]:
        return accuracy_summary(targets, canonical, rotated)

    def confusions(self, targets: np.ndarray, records: np.ndarray) -> list[list[int]]:
        return confusion_matrix(targets, records, self.outputs)
