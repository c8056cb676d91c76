"""One or several numbers at each point."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from spherical.data.values import Inputs
from spherical.errors import SphericalError
from spherical.tasks.amounts import AmountTask, as_amounts
from spherical.tasks.maps import areas, as_maps, map_chunks, on_own_grid

if TYPE_CHECKING:
    from torch import Tensor, nn

    from spherical.geometry.grid import Grid

# Integers with no more different values than this are taken to be labels.
FEW_VALUES = 32


class FieldTask(AmountTask):
    """A record has, for each channel: whether it counts, its relative error, the baseline's
    relative error, and its mean squared error."""

    name, score, score_name, is_share, dense = "field", "error", "relative error", False, True

    def __init__(self, config: Iterable[tuple[str, Any]] | dict[str, Any]) -> None:
        super().__init__(config)
        self.persists = bool(self.settings.get("predicts_inputs"))
        self.band: int = dict(self.settings.get("projection") or {}).get("band_limit", 0)
        if self.persists:
            self.baseline_name = "persistence"

    @property
    def head_layout(self) -> object:
        """A head that starts at persistence suits only the statistics that it was made for."""
        return self.outputs, self.persists and np.stack(self._persistence()).tolist()

    def settings_for(
        self, targets: Any, new_head: bool, grid: "Grid | None" = None
    ) -> dict[str, Any]:
        maps = self._maps(targets, grid)
        chunks = (as_amounts(chunk, axes=2) for chunk in map_chunks(maps))
        count = (*maps.shape, 1)[2]
        return self.amount_settings(chunks, count, (grid or self.grid).weights, new_head)

    def encode(self, targets: Any, grid: "Grid | None" = None) -> np.ndarray:
        maps = self._maps(targets, grid)
        self.require_channels((*maps.shape, 1)[2])
        if all(np.isnan(as_amounts(chunk, axes=2)).all() for chunk in map_chunks(maps)):
            raise SphericalError("every target is missing")
        return on_own_grid(self, maps, grid, self.placed)

    def placed(self, chunk: Any, grid: "Grid") -> np.ndarray:
        """Values on ``grid``, as ``(n, points, channels)`` on the model's."""
        from spherical.geometry.resampling import resample

        values = as_amounts(chunk, axes=2)
        return (
            values
            if grid.matches(self.grid)
            else resample(values, grid, self.grid, vectors=self.vectors)
        )

    def batch(self, targets: np.ndarray, rotations: np.ndarray | None) -> "Tensor":
        return self.turned(self.standardised(as_amounts(targets, axes=2)), rotations)

    def turned(self, wanted: "Tensor", rotations: np.ndarray | None) -> "Tensor":
        from spherical.data.turning import turned_smoothly

        if rotations is None:
            return wanted
        return turned_smoothly(wanted, self.grid, rotations, self.band, self.vectors)

    def head(self, features: int, grid: "Grid") -> "nn.Module":
        from spherical.tasks.heads import FieldHead

        start = None
        if self.persists:
            gains, offsets = self._persistence()
            carried = np.eye(self.outputs, features, features - self.input_width)
            start = gains[:, None] * carried, offsets
        return FieldHead(features, self.outputs, start, grid, self.band, self.vectors)

    def loss(self, outputs: "Tensor", targets: "Tensor", smoothing: float) -> "Tensor":
        """Each channel's root mean square error, whose gradient stays large as the error falls."""
        weights = areas(self.grid, ~targets.isnan())
        squares = self._mean_squares(outputs - targets.nan_to_num(), weights)
        return (squares + 1e-20).sqrt().sum() / weights.any(dim=1).sum().clamp(min=1)

    def as_maps(self, outputs: np.ndarray, grid: "Grid") -> tuple[np.ndarray, list[str]]:
        from spherical.geometry.resampling import resample

        return resample(outputs, self.grid, grid, vectors=self.vectors), self.names

    def records(
        self, outputs: "Tensor", targets: "Tensor", inputs: Callable[[], "Tensor"]
    ) -> np.ndarray:
        weights, true = areas(self.grid, ~targets.isnan()), targets.nan_to_num()
        guess = self.standardised(inputs().numpy()).nan_to_num() if self.persists else 0 * true
        size, wrong, trivial = (
            self._mean_squares(values, weights).numpy()
            for values in (true, outputs - true, guess - true)
        )
        relative = np.sqrt(
            np.stack([size, wrong, trivial], axis=1) / size.clip(min=1e-300)[:, None]
        )
        return np.concatenate([relative, wrong[:, None]], axis=1) * (size > 0)[:, None]

    def value(self, mean: np.ndarray) -> float:
        return float(mean[1].sum() / (mean[0].sum() or 1))

    def baseline(self, mean: np.ndarray) -> float:
        return float(mean[2].sum() / (mean[0].sum() or 1))

    def further_figures(self, mean: np.ndarray) -> dict[str, Any]:
        counted = np.flatnonzero(mean[0])
        errors, squares = mean[[1, 3]][:, counted] / mean[0, counted]
        names = [self.names[channel] for channel in counted]
        return {
            "error_of": dict(zip(names, errors, strict=True)),
            "rmse_of": dict(zip(names, self.std[counted] * np.sqrt(squares), strict=True)),
        }

    def _persistence(self) -> tuple[np.ndarray, np.ndarray]:
        """The gains and offsets from standardised inputs to the same values as targets."""
        mean, std = self.settings.get("input_mean") or 0.0, self.settings.get("input_std") or 1.0
        return np.divide(std, self.std), np.subtract(mean, self.mean) / self.std

    def _mean_squares(self, values: "Tensor", weights: "Tensor") -> "Tensor":
        """``(n, channels)``. A vector's components share their mean, which no rotation changes."""
        squares = (values.square() * weights).sum(dim=1) / weights.sum(dim=1).clamp(min=1e-30)
        for east, north in self.vectors:
            squares[:, east] = squares[:, north] = (squares[:, east] + squares[:, north]) / 2
        return squares

    def _maps(self, targets: Any, grid: "Grid | None") -> Inputs:
        maps = as_maps(self, targets, grid, instead="regression")
        if maps.dtype.kind != "f" and len(np.unique(next(map_chunks(maps)))) <= FEW_VALUES:
            what = "a few different whole numbers (save them as floats if they are amounts)"
            raise self.unsuited(what, "segmentation")
        return maps
