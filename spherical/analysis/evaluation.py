"""A model's figures on a test set, upright and rotated."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from spherical.config import Seeds, explained
from spherical.geometry.grid import Grid
from spherical.models.answers import answers, paired
from spherical.models.network import Network
from spherical.training.resources import keep_freed_memory


def evaluate(
    model: Network,
    inputs: Any,
    targets: Any,
    *,
    grid: Grid | None = None,
    rotation_seeds: Sequence[int] = (1, 2, 3),
) -> dict[str, Any]:
    """Score a model upright and under random rotations, as the pipeline does.

    The arguments are those of `fit`. Each of ``rotation_seeds`` gives every input a rotation of
    its own, which turns a map of targets too. The result has the keys of ``metrics.json``, such as
    ``canonical_acc`` and ``rotated_acc``. A classification's also has ``rotated_confusions``, a
    matrix with a row for each true class.
    """
    with explained("rotation_seeds"):
        seeds = TypeAdapter(Seeds).validate_python(list(rotation_seeds))
    keep_freed_memory()
    task = model.task
    sources, wanted = paired(model.projection, task, inputs, targets, grid)
    rotated = np.stack([answers(model, sources, seed, wanted) for seed in seeds])
    confusions = task.confusions(wanted, rotated)
    return {
        "params": model.parameter_count(),
        "images": len(wanted),
        **task.summary(wanted, answers(model, sources, None, wanted), rotated),
        **({"rotated_confusions": confusions} if confusions else {}),
    }
