"""What the two tasks with a target at each point share."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from spherical.data.values import Inputs, as_inputs, slices
from spherical.errors import SphericalError
from spherical.tasks.task import Task

if TYPE_CHECKING:
    import torch
    from torch import Tensor

    from spherical.geometry.grid import Grid


def as_maps(task: Task, targets: Any, grid: "Grid | None", instead: str) -> Inputs:
    """Targets ``(n, points[, channels])``, still unread."""
    maps = as_inputs(
        targets.values if hasattr(targets, "grid") and hasattr(targets, "values") else targets
    )
    grid = grid or task.grid
    if maps.dtype.kind not in "biuf":
        raise task.unsuited("names, and not maps of numbers", "classification")
    if len(maps.shape) == 1:
        raise task.unsuited("one value for each input", instead)
    if len(maps.shape) not in (2, 3) or maps.shape[1] != len(grid):
        raise SphericalError(
            f"task: {task.name} needs a target at each point of the {grid}, but the targets have "
            f"shape {maps.shape}; for a few values for each input, use task: regression"
        )
    return maps


def map_chunks(maps: Inputs) -> Iterator[np.ndarray]:
    return (maps[rows] for rows in slices(len(maps), math.prod(maps.shape[1:])))


def on_own_grid(
    task: Task, maps: Inputs, grid: "Grid | None", placed: Callable[[Any, "Grid"], np.ndarray]
) -> np.ndarray:
    """An array that is there already stays where it is, on disk too."""
    if isinstance(maps, np.ndarray) and (grid is None or grid.matches(task.grid)):
        return maps
    return np.concatenate([placed(chunk, grid or task.grid) for chunk in map_chunks(maps)])


def areas(grid: "Grid", present: "Tensor") -> "Tensor":
    """Each point's share of the sphere, or zero where ``(n, points, …)`` is not present."""
    return _shares(grid, present.device).view(-1, *[1] * (present.ndim - 2)) * present


@lru_cache(maxsize=2)
def _shares(grid: "Grid", device: "torch.device") -> "Tensor":
    import torch

    return torch.tensor(grid.weights / grid.weights.sum(), dtype=torch.float32, device=device)
