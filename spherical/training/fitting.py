"""From a user's arrays to a trained model."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from spherical.config import explained
from spherical.data.checks import located
from spherical.data.projection import Projection
from spherical.data.scaling import measure
from spherical.data.sources import Sources
from spherical.data.values import slices
from spherical.errors import SphericalError
from spherical.geometry.grid import Grid
from spherical.models.answers import paired
from spherical.models.config import ModelConfig
from spherical.models.network import Network
from spherical.tasks import TASKS
from spherical.training.loop import Training
from spherical.training.progress import ProgressFile
from spherical.training.resources import (
    keep_freed_memory,
    require_device,
    require_memory,
    require_trainable,
)
from spherical.training.settings import TrainingSettings

LOW_VARIANCE = 0.5


def fit(
    model: Network,
    inputs: Any,
    targets: Any,
    *,
    validation: tuple[Any, Any] | None = None,
    grid: Grid | None = None,
    new_head: bool = False,
    class_names: list[str] | None = None,
    resume: str | os.PathLike[str] | None = None,
    label: str = "training",
    **settings: Any,
) -> list[dict[str, float]]:
    """Train ``model`` in place, from the weights that it has, and return a record of each epoch.

    ``inputs`` are images ``(n, height, width[, channels])`` or values ``(n, points[, channels])``
    in their own units. Values lie on the model's grid, unless ``grid`` names another. ``targets``
    has, by the model's task, a label ``(n,)``, numbers ``(n[, targets])``, a label at each point
    ``(n, points)`` or numbers at each point ``(n, points[, channels])``. NaN marks a missing value
    or target. ``validation`` is a pair like ``inputs`` and ``targets``.

    A model that is fresh from `make_model` first measures each channel's statistics,
    and takes its classes from ``targets`` if they are not its own. A trained model keeps both.
    With ``new_head``, it gets an untrained head for other ``targets``, whose classes
    ``class_names`` may name in sorted order. Parameters that do not require gradients stay fixed.

    The other settings are the keys of ``training`` in params.yaml, such as ``epochs``,
    ``learning_rate``, ``optimiser`` and ``rotate``.

    If training is interrupted, the model is left as it was after its last finished epoch.
    ``resume`` names a file that keeps that epoch, so that the same call goes on from there and
    ends with the same weights. The file is deleted at the end.
    """
    with explained(label):
        chosen = TrainingSettings(**settings)
    # Everything is checked before the model is touched.
    config = _config_for(model, inputs, targets, grid, new_head, class_names)
    projection, task = (
        Projection(config, model.vertices.dtype, model.grid),
        TASKS[config.task](config),
    )
    examples = paired(projection, task, inputs, targets, grid)
    held = None if validation is None else paired(projection, task, *validation, grid)
    if len(examples[0]) < 2:
        raise SphericalError("training needs at least 2 examples")
    if chosen.label_smoothing and not task.has_classes:
        warnings.warn(
            f"{label}: label_smoothing has no effect, since task: {task.name} has no classes",
            stacklevel=2,
        )
    chosen = chosen.model_copy(update={"batch_size": min(chosen.batch_size, len(examples[0]))})
    require_device(chosen.device)
    require_trainable(model, chosen)
    file = None if resume is None else ProgressFile(Path(resume), config, chosen, *examples)
    if file:
        file.read(torch.device("cpu"))

    keep_freed_memory()
    with _prepared(model, chosen):
        require_memory(model, chosen.batch_size)
        replace_head = new_head or task.head_layout != model.task.head_layout
        model.configure(config)
        if replace_head:
            model.replace_head()
        return Training(model, examples, chosen, label).run(held, file)


def _config_for(
    model: Network,
    inputs: Any,
    targets: Any,
    grid: Grid | None,
    new_head: bool,
    class_names: list[str] | None,
) -> ModelConfig:
    config = model.config
    if (
        not new_head
        and getattr(model.head, "out_features", model.task.outputs) != model.task.outputs
    ):
        raise SphericalError("the model's head was replaced by hand; pass new_head=True instead")
    fresh = not config.measured and model.head_is_untrained
    changes = {}
    if new_head or model.head_is_untrained:
        changes = model.task.settings_for(targets, new_head, grid or getattr(inputs, "grid", None))
    if class_names is not None:
        changes["class_names"] = list(class_names)
    if new_head:
        # `predict` must not treat the new task's pictures as handwritten digits.
        changes["mnist_style"] = False
    with explained(config.name):
        config = ModelConfig(**config.model_dump() | changes)
    if fresh and not isinstance(inputs, Sources):
        config = measure(config, inputs, grid)
        _warn_of_lost_variance(model, config, inputs, grid)
    return config


def _warn_of_lost_variance(
    model: Network, config: ModelConfig, inputs: Any, grid: Grid | None
) -> None:
    given = located(config, model.grid, inputs, grid)
    sample = given.inputs[next(slices(len(given.inputs), 16 * len(given.grid or range(4096))))]
    shares = Projection(config, grid=model.grid).kept_variance(sample, given.grid)
    if (best := max((share for share in shares if share is not None), default=1)) < LOW_VARIANCE:
        warnings.warn(
            f"band_limit {config.projection.band_limit} keeps at most {best:.0%} of a channel's "
            "variance. Raise it if the detail matters, and check the order of the points.",
            stacklevel=4,
        )


@contextmanager
def _prepared(model: Network, settings: TrainingSettings) -> Iterator[None]:
    """Seeded, and with the device and threads that were asked for; afterwards all as before."""
    home, threads, asked = model.vertices.device, torch.get_num_threads(), settings.model_fields_set
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.manual_seed(settings.seed)
        try:
            torch.set_num_threads(settings.threads if "threads" in asked else threads)
            model.to(settings.device if "device" in asked else home)
            yield
        finally:
            torch.set_num_threads(threads)
            model.to(home).eval()
