"""A model's answers for any number of encoded inputs."""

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
    """The logits of each input, turned by its rotation."""
    outputs = []
    with evaluating(model):
        for part in slices(len(sources), len(model.grid) * model.config.width):
            turned = None if rotations is None else rotations[part]
            outputs.append(model.outputs(model.projection.sample(sources[part], turned)))
    return torch.cat(outputs)


def answers(model: Network, sources: Sources, seed: int | None = None) -> np.ndarray:
    """Each input's class, upright or else under the random rotations of ``seed``."""
    rotations = None if seed is None else model.projection.random_rotations(len(sources), seed)
    return model.task.answers(source_outputs(model, sources, rotations))


def paired(
    projection: Projection, task: Task, inputs: Any, targets: Any, grid: Grid | None = None
) -> tuple[Sources, np.ndarray]:
    """A user's inputs and targets, checked and encoded."""
    wanted, sources = task.encode(targets), projection.encode(inputs, grid)
    if not 0 < len(sources) == len(wanted):
        raise SphericalError(f"there are {len(sources)} inputs and {len(wanted)} targets")
    return sources, wanted
