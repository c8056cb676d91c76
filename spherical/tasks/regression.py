"""One or several numbers for each input."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from spherical.data.values import as_inputs
from spherical.errors import SphericalError
from spherical.tasks.amounts import AmountTask, as_amounts

if TYPE_CHECKING:
    from torch import Tensor

    from spherical.geometry.grid import Grid


class Regression(AmountTask):
    """A record has, for each target: whether it is there, the squared error, y and y²."""

    name, score, score_name, is_share = "regression", "rmse", "RMSE", False

    def settings_for(
        self, targets: Any, new_head: bool, grid: "Grid | None" = None
    ) -> dict[str, Any]:
        values = self._values(targets, grid)
        return self.amount_settings([values], values.shape[1], None, new_head)

    def encode(self, targets: Any, grid: "Grid | None" = None) -> np.ndarray:
        values = self._values(targets, grid)
        self.require_channels(values.shape[1])
        if np.isnan(values).all():
            raise SphericalError("every target is missing")
        return values

    def batch(self, targets: np.ndarray, rotations: np.ndarray | None) -> "Tensor":
        return self.standardised(targets)

    def loss(self, outputs: "Tensor", targets: "Tensor", smoothing: float) -> "Tensor":
        present = ~targets.isnan()
        errors = (outputs - targets.nan_to_num()) * present
        return errors.square().sum() / present.sum().clamp(min=1)

    def described(self, outputs: "Tensor") -> list[dict[str, Any]]:
        if self.outputs == 1:
            return [{"value": value} for (value,) in outputs.tolist()]
        return [{"values": dict(zip(self.names, row, strict=True))} for row in outputs.tolist()]

    def records(
        self, outputs: "Tensor", targets: "Tensor", inputs: Callable[[], "Tensor"]
    ) -> np.ndarray:
        y = targets.numpy()
        return np.nan_to_num(np.stack([~np.isnan(y), (outputs.numpy() - y) ** 2, y, y**2], axis=1))

    def value(self, mean: np.ndarray) -> float:
        return self._rmse(mean[1], mean[0])

    def baseline(self, mean: np.ndarray) -> float:
        return self._rmse(_scatter(mean), mean[0])

    def further_figures(self, mean: np.ndarray) -> dict[str, Any]:
        varies = _scatter(mean) > 1e-12
        shares = mean[1, varies] / _scatter(mean)[varies]
        figures: dict[str, Any] = {"r2": 1 - shares.mean() if varies.any() else None}
        if self.outputs > 1:
            figures["rmse_of"] = {
                name: std * (errors / count) ** 0.5 if count else None
                for name, std, count, errors in zip(self.names, self.std, *mean[:2], strict=True)
            }
        return figures

    def _rmse(self, squares: np.ndarray, counts: np.ndarray) -> float:
        return float(squares @ self.std**2 / (counts.sum() or 1)) ** 0.5

    def _values(self, targets: Any, grid: "Grid | None") -> np.ndarray:
        given = as_inputs(targets)
        points = len(grid or self.grid)
        if len(given.shape) not in (1, 2) or given.shape[1:] == (points,):
            raise self.unsuited(
                f"of shape {given.shape}, a map for each input", "field", "segmentation"
            )
        array = np.asanyarray(given)
        if array.dtype.kind not in "biuf":
            raise self.unsuited("names, and not numbers", "classification")
        return as_amounts(array, axes=1)


def _scatter(mean: np.ndarray) -> np.ndarray:
    """The squared error that the targets' own mean would have."""
    return (mean[3] - mean[2] ** 2 / mean[0].clip(min=1e-300)).clip(min=0)
