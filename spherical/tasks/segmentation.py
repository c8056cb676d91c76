"""One label at each point."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from spherical.data.values import Inputs, as_values
from spherical.errors import SphericalError
from spherical.tasks.classes import ClassTask
from spherical.tasks.maps import areas, as_maps, map_chunks, on_own_grid
from spherical.tasks.task import AveragedTask

if TYPE_CHECKING:
    from torch import Tensor, nn

    from spherical.geometry.grid import Grid

MISSING = -1


class Segmentation(ClassTask, AveragedTask):
    """A record has, for each class, the area that is right, that is predicted, and that is true."""

    name, score, score_name, dense = "segmentation", "miou", "mIoU", True

    @property
    def background(self) -> int | None:
        """The background's class, if there are several others."""
        label = str(self.settings.get("background_label"))
        return self.labels.index(label) if label in self.labels and self.outputs > 2 else None

    @property
    def head_layout(self) -> object:
        return self.outputs, self.background

    def settings_for(
        self, targets: Any, new_head: bool, grid: "Grid | None" = None
    ) -> dict[str, Any]:
        return self.class_settings(self._distinct(self._maps(targets, grid)), new_head, "field")

    def encode(self, targets: Any, grid: "Grid | None" = None) -> np.ndarray:
        maps = self._maps(targets, grid)
        self.require_known(self._distinct(maps))
        return on_own_grid(self, maps, grid, self.placed)

    def placed(self, chunk: Any, grid: "Grid") -> np.ndarray:
        """Labels on ``grid``, as whole numbers on the model's; negative where they are missing."""
        from spherical.geometry.resampling import resample

        labels = self._labels(chunk)
        return (
            labels
            if grid.matches(self.grid)
            else resample(labels, grid, self.grid, method="nearest")
        )

    def batch(self, targets: np.ndarray, rotations: np.ndarray | None) -> "Tensor":
        import torch

        labels = self._labels(targets)
        distinct = np.unique(labels)
        classes = np.where(distinct < 0, MISSING, self.classes_of(distinct.tolist()))
        return self.turned(torch.from_numpy(classes[np.searchsorted(distinct, labels)]), rotations)

    def turned(self, wanted: "Tensor", rotations: np.ndarray | None) -> "Tensor":
        from spherical.data.turning import turned_to_nearest

        return wanted if rotations is None else turned_to_nearest(wanted, self.grid, rotations, [])

    def head(self, features: int, grid: "Grid") -> "nn.Module":
        from spherical.tasks.heads import ForegroundHead, LabelHead

        if self.background is None:
            return LabelHead(features, self.outputs)
        return ForegroundHead(features, self.input_width, self.outputs, self.background)

    def head_loss(
        self, head: "nn.Module", features: "Tensor", targets: "Tensor", smoothing: float
    ) -> "Tensor":
        """With a background, the other classes' loss is a mean over their own area alone."""
        from torch.nn import functional

        from spherical.tasks.heads import ForegroundHead

        if not isinstance(head, ForegroundHead):
            return super().head_loss(head, features, targets, smoothing)
        weights, is_background = areas(self.grid, targets != MISSING), targets == head.background
        outline = functional.binary_cross_entropy_with_logits(
            head.background_odds(features), is_background.to(features), reduction="none"
        )
        classes, shares = targets.masked_fill(is_background, MISSING), weights * ~is_background
        # Leaving out the background is quicker, but on a GPU its size would be waited for.
        if features.is_cpu:
            example, point = (classes != MISSING).nonzero().T
            chosen = features.flatten(0, 1).index_select(0, point * len(targets) + example)
            features = chosen[:, None]
            classes, shares = classes[None, example, point], shares[None, example, point]
        naming = functional.cross_entropy(
            head.classes(features).mT,
            classes - (classes > head.background).long(),
            ignore_index=MISSING,
            reduction="none",
            label_smoothing=smoothing,
        )
        return _mean(outline, weights) + _mean(naming, shares)

    def loss(self, outputs: "Tensor", targets: "Tensor", smoothing: float) -> "Tensor":
        from torch.nn import functional

        # Classes first, since torch's softmax is slow along a short last axis.
        losses = functional.cross_entropy(
            outputs.mT, targets, ignore_index=MISSING, reduction="none", label_smoothing=smoothing
        )
        return _mean(losses, areas(self.grid, targets != MISSING))

    def as_maps(self, outputs: np.ndarray, grid: "Grid") -> tuple[np.ndarray, list[str]]:
        from spherical.geometry.resampling import resample

        labels = np.array(self.labels, int)[outputs.argmax(axis=-1, keepdims=True)]
        return resample(labels, self.grid, grid, method="nearest"), ["label"]

    def records(
        self, outputs: "Tensor", targets: "Tensor", inputs: Callable[[], "Tensor"]
    ) -> np.ndarray:
        given, true = outputs.argmax(dim=-1), targets.clamp(min=0)
        weights = areas(self.grid, targets != MISSING).double()
        empty = weights.new_zeros(len(weights), self.outputs)
        counted = (true, weights * (given == true)), (given, weights), (true, weights)
        return np.stack([empty.scatter_add(1, *pair).numpy() for pair in counted], axis=1)

    def value(self, mean: np.ndarray) -> float:
        overlaps = self._overlaps(mean)
        return float(np.mean([*overlaps.values()])) if overlaps else 0.0

    def baseline(self, mean: np.ndarray) -> float:
        commonest = np.arange(self.outputs) == mean[2].argmax()
        return self.value(np.stack([commonest * mean[2], commonest * mean[2].sum(), mean[2]]))

    def further_figures(self, mean: np.ndarray) -> dict[str, Any]:
        return {"iou_of": self._overlaps(mean)}

    def _overlaps(self, mean: np.ndarray) -> dict[str, float]:
        """Intersection over union, for each class that the targets have, less the background."""
        background = str(self.settings.get("background_label"))
        return {
            name: float(right / (given + true - right))
            for name, label, right, given, true in zip(self.names, self.labels, *mean, strict=True)
            if true > 0 and label != background
        }

    def _maps(self, targets: Any, grid: "Grid | None") -> Inputs:
        maps = as_maps(self, targets, grid, instead="classification")
        if maps.shape[2:] not in ((), (1,)):
            raise self.unsuited(f"{maps.shape[2]} values at each point", "field")
        return maps

    def _distinct(self, maps: Inputs) -> list[int]:
        found = np.unique(np.concatenate([np.unique(self._labels(c)) for c in map_chunks(maps)]))
        if not (found >= 0).any():
            raise SphericalError("every label is missing")
        return found[found >= 0].tolist()

    def _labels(self, chunk: Any) -> np.ndarray:
        array = np.asanyarray(chunk)
        if array.dtype.kind == "f":
            array = np.nan_to_num(as_values(array), nan=MISSING)
            if (array != array.round()).any():
                raise self.unsuited("amounts, and not whole numbers", "field")
        return np.ma.filled(array.astype(np.int32), MISSING).reshape(array.shape[:2])


def _mean(losses: "Tensor", weights: "Tensor") -> "Tensor":
    return (losses * weights).sum() / weights.sum().clamp(min=1e-30)
