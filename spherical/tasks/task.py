"""What every task provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from spherical.errors import SphericalError
from spherical.tasks.intervals import bootstrap_summary

if TYPE_CHECKING:
    from torch import Tensor, nn

    from spherical.geometry.grid import Grid


class Task(ABC):
    """Made from a model's config, or from a mapping with its keys.

    Raw targets are encoded once, and then read a batch at a time. A head's outputs and a batch's
    targets are standardised. From the two comes one small record for each example, and the mean
    of the records gives the score.
    """

    name: ClassVar[str]
    score: ClassVar[str]
    score_name: ClassVar[str]
    higher_is_better: ClassVar[bool]
    is_share: ClassVar[bool]
    """Whether the score is shown in per cent."""
    dense: ClassVar[bool] = False
    """Whether there is a target at each point."""
    has_classes: ClassVar[bool] = True
    baseline_name: str
    guessing_loss: float = 1.0
    names: list[str]
    """One for each of the head's outputs."""

    def __init__(self, config: Iterable[tuple[str, Any]] | dict[str, Any]) -> None:
        self.settings = dict(config)

    @property
    def outputs(self) -> int:
        return len(self.names)

    @property
    def head_layout(self) -> object:
        """Where this differs, a model needs a new head."""
        return self.outputs

    @property
    def input_width(self) -> int:
        """The last of a dense head's features are the input's channels, and then its masks."""
        return self.settings["channels"] * (2 if self.settings["masked"] else 1)

    @cached_property
    def grid(self) -> "Grid":
        from spherical.geometry.grids import grid_from_spec

        return grid_from_spec(self.settings["grid"])

    @abstractmethod
    def settings_for(
        self, targets: Any, new_head: bool, grid: "Grid | None" = None
    ) -> dict[str, Any]:
        """The config's keys that ``targets`` decide, unless they are settled and stay."""

    @abstractmethod
    def encode(self, targets: Any, grid: "Grid | None" = None) -> np.ndarray:
        """Check raw targets, which lie on ``grid`` if they are dense."""

    def batch(self, targets: np.ndarray, rotations: np.ndarray | None) -> "Tensor":
        """Some rows of the encoded targets, each turned by its rotation."""
        import torch

        return torch.tensor(targets)

    def turned(self, wanted: "Tensor", rotations: np.ndarray | None) -> "Tensor":
        """An upright `batch`, turned on its own device."""
        return wanted

    def head(self, features: int, grid: "Grid") -> "nn.Module":
        from torch import nn

        return nn.Linear(features, self.outputs)

    def units(self) -> "nn.Module | None":
        """What takes the head's outputs to the targets' own units."""
        return None

    @abstractmethod
    def loss(self, outputs: "Tensor", targets: "Tensor", smoothing: float) -> "Tensor": ...

    def head_loss(
        self, head: "nn.Module", features: "Tensor", targets: "Tensor", smoothing: float
    ) -> "Tensor":
        """What training minimises."""
        return self.loss(head(features), targets, smoothing)

    def predictions(self, outputs: "Tensor") -> np.ndarray:
        """What a model's outputs say: values, or the indices of classes."""
        return outputs.numpy(force=True)

    def described(self, outputs: "Tensor") -> list[dict[str, Any]]:
        """Each example's prediction in words, for a task that is not dense."""
        raise NotImplementedError

    def as_maps(self, outputs: np.ndarray, grid: "Grid") -> tuple[np.ndarray, list[str]]:
        """A dense task's predictions ``(n, points, channels)`` on ``grid``, and their names."""
        raise NotImplementedError

    def usable(self, targets: Any) -> tuple[np.ndarray | None, dict[str, int]]:
        """Which examples the model can be scored on, None for all; and the others by label."""
        return None, {}

    @abstractmethod
    def records(
        self, outputs: "Tensor", targets: "Tensor", inputs: Callable[[], "Tensor"]
    ) -> np.ndarray:
        """One row for each example. ``inputs`` gives the signals, should the baseline need them."""

    @abstractmethod
    def scored(self, targets: np.ndarray, records: np.ndarray) -> float: ...

    @abstractmethod
    def summary(
        self, targets: np.ndarray, canonical: np.ndarray, rotated: np.ndarray
    ) -> dict[str, Any]:
        """The metrics, from the upright records and those of each rotated set."""

    def confusions(self, targets: np.ndarray, records: np.ndarray) -> list[list[int]] | None:
        return None

    def unsuited(self, what: str, *others: str) -> SphericalError:
        return SphericalError(
            f"the targets are {what}, which does not suit task: {self.name}; "
            f"use task: {' or '.join(others)}"
        )


class AveragedTask(Task):
    """A task whose figures are functions of the mean record."""

    @abstractmethod
    def value(self, mean: np.ndarray) -> float: ...

    @abstractmethod
    def baseline(self, mean: np.ndarray) -> float: ...

    def further_figures(self, mean: np.ndarray) -> dict[str, Any]:
        return {}

    def scored(self, targets: np.ndarray, records: np.ndarray) -> float:
        return self.value(records.mean(axis=0))

    def summary(
        self, targets: np.ndarray, canonical: np.ndarray, rotated: np.ndarray
    ) -> dict[str, Any]:
        from spherical.files import rounded

        figures = bootstrap_summary(
            self.value, self.score, self.higher_is_better, canonical, rotated
        )
        figures[f"baseline_{self.score}"] = self.baseline(canonical.mean(axis=0))
        for kind, mean in ("canonical", canonical.mean(0)), ("rotated", rotated.mean((0, 1))):
            figures |= {f"{kind}_{key}": value for key, value in self.further_figures(mean).items()}
        return rounded(figures, 6)
