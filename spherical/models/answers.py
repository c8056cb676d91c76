"""A model's answers for any number of encoded inputs."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from spherical.data.projection import Projection
from spherical.data.sources import Sources
from spherical.data.values import slices
from spherical.errors import SphericalError
from spherical.geometry.grid import Grid
from spherical.models.modes import evaluating
from spherical.models.network import Network
from spherical.tasks import Task


def source_outputs(model: Network, sources: Sources, rotations: np.ndarray | None = None) -> Tensor:
    """The model's outputs for each input, turned by its rotation."""
    with evaluating(model):
        return torch.cat(
            [
                model.outputs(model.projection.sample(sources[rows], turned))
                for rows, turned in _chunks(model, len(sources), rotations)
            ]
        )


def answers(
    model: Network, sources: Sources, seed: int | None = None, targets: np.ndarray | None = None
) -> np.ndarray:
    """The task's record of each input, upright or else under the random rotations of ``seed``.

    A classification's records are the classes given, and need no encoded ``targets``.
    """
    projection, task, records = model.projection, model.task, []
    assert targets is not None or task.name == "classification"
    rotations = None if seed is None else projection.random_rotations(len(sources), seed)
    with evaluating(model):
        for rows, turned in _chunks(model, len(sources), rotations):
            chunk = sources[rows]
            outputs = model.outputs(projection.sample(chunk, turned), in_units=False)
            wanted = outputs if targets is None else task.batch(targets[rows], turned)
            records.append(
                task.records(outputs, wanted, partial(projection.signals, chunk, turned))
            )
    return np.concatenate(records)


def _chunks(
    model: Network, count: int, rotations: np.ndarray | None
) -> Iterator[tuple[slice, np.ndarray | None]]:
    channels = max(model.config.width, model.task.outputs * model.task.dense)
    for rows in slices(count, len(model.grid) * channels):
        yield rows, None if rotations is None else rotations[rows]


def paired(
    projection: Projection, task: Task, inputs: Any, targets: Any, grid: Grid | None = None
) -> tuple[Sources, np.ndarray]:
    """A user's inputs and targets, checked and encoded."""
    wanted, sources = (
        task.encode(targets, grid or getattr(inputs, "grid", None)),
        projection.encode(inputs, grid),
    )
    if not 0 < len(sources) == len(wanted):
        raise SphericalError(f"there are {len(sources)} inputs and {len(wanted)} targets")
    return sources, wanted
