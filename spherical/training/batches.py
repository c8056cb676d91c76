"""Shuffled and augmented batches."""

from collections.abc import Iterator

import numpy as np
from torch import Tensor

from spherical.data.distortion import distort
from spherical.data.sources import Sources
from spherical.data.values import slices
from spherical.models.network import Network
from spherical.training.settings import TrainingSettings


def batches(
    model: Network,
    sources: Sources,
    targets: np.ndarray,
    settings: TrainingSettings,
    generator: np.random.Generator,
    limit: int | None = None,
) -> Iterator[tuple[Tensor, Tensor]]:
    """One epoch of whole batches, or at most ``limit``: the body's field, and the targets."""
    size, projection = settings.batch_size, model.projection
    count = min(len(sources) // size, limit or len(sources))
    order = generator.permutation(len(sources))[: count * size]
    # Many batches are sampled at a time, which is quicker.
    for part in slices(len(order), len(model.grid) * model.config.width, multiple=size):
        rows = order[part]
        rotations = projection.random_rotations(len(rows), generator) if settings.rotate else None
        chosen = sources[rows]
        if settings.distortion:
            chosen = distort(chosen, settings.distortion, generator)
        fields = projection.sample(chosen, rotations).split(size)
        wanted = model.task.batch(targets[rows], rotations)
        wanted = wanted.to(model.vertices if wanted.is_floating_point() else model.vertices.device)  # type: ignore[arg-type]
        yield from zip(map(model.as_field, fields), wanted.split(size), strict=True)
