"""What the two tasks with numbers as targets share."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from spherical.data.moments import Moments
from spherical.data.values import as_values
from spherical.errors import SphericalError
from spherical.limits import MAX_DIM
from spherical.tasks.task import AveragedTask

if TYPE_CHECKING:
    from torch import Tensor, nn


class AmountTask(AveragedTask):
    higher_is_better = has_classes = False
    baseline_name = "the mean"

    def __init__(self, config: Iterable[tuple[str, Any]] | dict[str, Any]) -> None:
        super().__init__(config)
        settings, count = self.settings, self.settings.get("target_channels", 1)
        self.names = (
            settings.get("target_names")
            or (settings.get("predicts_inputs") and settings.get("channel_names"))
            or [f"target{index}" for index in range(count)]
        )
        self.mean = np.array(settings.get("target_mean") or [0.0] * count)
        self.std = np.array(settings.get("target_std") or [1.0] * count)
        self.vectors: list[list[int]] = settings.get("target_vectors") or []

    def units(self) -> "nn.Module":
        from spherical.tasks.heads import Units

        return Units(self.mean, self.std)

    def standardised(self, values: np.ndarray) -> "Tensor":
        """Centred in float64, with NaN where missing."""
        import torch

        return torch.from_numpy((values - self.mean) / self.std)

    def require_channels(self, count: int) -> None:
        if count != self.outputs:
            raise SphericalError(
                f"there are {count} target channel(s), but the model gives {self.outputs}; "
                "fit with new_head=True to learn other targets"
            )

    def amount_settings(
        self, chunks: Iterable[np.ndarray], count: int, areas: np.ndarray | None, new_head: bool
    ) -> dict[str, Any]:
        if not new_head and self.settings.get("target_mean") is not None:
            return {}
        if count > MAX_DIM:
            raise SphericalError(f"there are {count:,} target channels; the limit is {MAX_DIM:,}")
        moments = Moments(count)
        for chunk in chunks:
            moments.add(chunk, areas)
        for channel in np.flatnonzero(~(moments.high > moments.low)):
            raise SphericalError(f"target channel {channel} is constant or missing in training")
        if any(channel >= count for pair in self.vectors for channel in pair):
            raise SphericalError(f"target_vectors {self.vectors} do not fit {count} channel(s)")
        mean, std = moments.scales(self.vectors)
        names = self.settings.get("target_names") if count == self.outputs else None
        found = {"target_mean": mean.tolist(), "target_std": std.tolist()}
        return found | {"target_channels": count, "target_names": names}


def as_amounts(chunk: Any, axes: int) -> np.ndarray:
    """Floats with an axis of channels after ``axes`` others. Integers keep their values."""
    array = np.asanyarray(chunk)
    values = as_values(array if array.dtype.kind == "f" else array.astype(np.float64))
    return values if values.ndim > axes else values[..., None]
