"""What the two tasks with classes share."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from spherical.data.labels import natural_key
from spherical.errors import SphericalError
from spherical.limits import MAX_CLASSES
from spherical.tasks.task import Task

if TYPE_CHECKING:
    from torch import Tensor


class ClassTask(Task):
    higher_is_better = is_share = True
    baseline_name = "the commonest class"

    def __init__(self, config: Iterable[tuple[str, Any]] | dict[str, Any]) -> None:
        super().__init__(config)
        settings = self.settings
        self.labelled = settings.get("labels") is not None
        self.counted = "classes" in getattr(config, "model_fields_set", settings)
        labels = settings.get("labels") or range(settings.get("classes", 2))
        self.labels = [str(label) for label in labels]
        self.names = settings.get("class_names") or self.labels
        self.guessing_loss = math.log(len(self.labels))

    def predictions(self, outputs: "Tensor") -> np.ndarray:
        return outputs.argmax(dim=-1).numpy(force=True)

    def classes_of(self, distinct: list[Any]) -> np.ndarray:
        """Each label's class, or −1. Labels are the data's own, or else the classes' names."""
        texts = [str(label) for label in distinct]
        # With no labels on record, the classes' numbers stand in, unless their names are numbers.
        numbered = not self.labelled and any(name.isdecimal() for name in self.names)
        keys = [self.names] if numbered else [self.labels, self.names]
        best = max(keys, key=lambda key: len(set(key) & set(texts)))
        index_of = {text: index for index, text in enumerate(best)}
        return np.array([index_of.get(text, -1) for text in texts], np.int64)

    def require_known(self, distinct: list[Any]) -> None:
        if unknown := [
            x for x, at in zip(distinct, self.classes_of(distinct), strict=True) if at < 0
        ]:
            raise SphericalError(
                f"the labels {_few(unknown)} are not among the model's classes, "
                f"{_few(self.names)}. Leave them out, or fit with new_head=True to learn others"
            )

    def class_settings(self, distinct: list[Any], new_head: bool, instead: str) -> dict[str, Any]:
        """Classes that the model was made with stay, and take the labels in order if need be."""
        settled = self.counted and not new_head
        if settled and (self.labelled or (self.classes_of(distinct) >= 0).all()):
            return {}
        if settled and len(distinct) != self.outputs:
            raise SphericalError(
                f"the model was made with {self.outputs} classes, but the targets have "
                f"{len(distinct):,} different label(s): {_few(distinct)}"
            )
        if not 2 <= len(distinct) <= MAX_CLASSES:
            raise SphericalError(
                f"the targets have {len(distinct):,} different label(s), but {self.name} takes "
                f"2 to {MAX_CLASSES:,}"
                + f"; for amounts, use task: {instead}"
                * (len(distinct) > 2)
            )
        labels = sorted(distinct, key=natural_key)
        names = None if new_head else self.settings.get("class_names")
        return {"classes": len(labels), "labels": labels, "class_names": names}


def _few(labels: list[Any]) -> str:
    return ", ".join(map(repr, labels[:10])) + ", …" * (len(labels) > 10)
