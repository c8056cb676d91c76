"""Shuffled and augmented batches, made on the model's device."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from spherical.data.distortion import distort
from spherical.data.projection import Projection
from spherical.data.sources import Sources
from spherical.data.values import slices
from spherical.models.network import Network
from spherical.training.settings import TrainingSettings


class Batches:
    def __init__(
        self, model: Network, sources: Sources, targets: np.ndarray, settings: TrainingSettings
    ) -> None:
        self.model, self.sources, self.targets, self.settings = model, sources, targets, settings
        self.dtype, self.device = model.vertices.dtype, model.vertices.device
        self.projection = model.projection
        if not model.vertices.is_cpu:
            self.projection = Projection(model.config, self.dtype, model.grid, self.device)

    def __len__(self) -> int:
        return len(self.sources) // self.settings.batch_size

    def epoch(
        self, generator: np.random.Generator, limit: int | None = None
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """All whole batches, or at most ``limit``: the body's field, and the targets."""
        model, size = self.model, self.settings.batch_size
        count = min(len(self), limit or len(self))
        order = generator.permutation(len(self.sources))[: count * size]
        # Many batches are made at a time, which is quicker, and spares each step a copy.
        for part in slices(len(order), len(model.grid) * model.config.width, multiple=size):
            fields, wanted = self._augmented(order[part], generator)
            yield from zip(map(model.as_field, fields.split(size)), wanted.split(size), strict=True)

    def _augmented(self, rows: np.ndarray, generator: np.random.Generator) -> tuple[Tensor, Tensor]:
        settings, projection, task = self.settings, self.projection, self.model.task
        rotations = projection.random_rotations(len(rows), generator) if settings.rotate else None
        chosen, wanted = self.sources[rows].to(self.device), task.batch(self.targets[rows], None)
        if settings.distortion:
            chosen = distort(chosen, settings.distortion, generator)
        # Amounts are turned in float64, which Apple's GPUs lack.
        if wanted.is_floating_point() and self.device.type == "mps":
            wanted = wanted.to(torch.float32)
        wanted = task.turned(wanted.to(self.device), rotations)
        wanted = wanted.to(self.dtype) if wanted.is_floating_point() else wanted
        return projection.sample(chosen, rotations), wanted
