"""A few of a model's predictions, for the report's pictures."""

from typing import Any

import numpy as np

from spherical.models.answers import paired, source_outputs
from spherical.models.network import Network

MAPS, NUMBERS = 2, 1000


def samples(model: Network, inputs: Any, targets: Any) -> dict[str, np.ndarray]:
    """``targets`` and ``predictions`` of the first examples, upright, and ``inputs`` if they are
    maps. Values are in their own units, and classes are indices, with −1 for a missing one."""
    task = model.task
    sources, encoded = paired(model.projection, task, inputs, targets)
    count = MAPS if task.dense else NUMBERS
    wanted = task.batch(encoded[:count], None)
    found = {
        "targets": (wanted if model.units is None else model.units(wanted)).numpy(),
        "predictions": task.predictions(source_outputs(model, sources.first(count))),
    }
    return (
        found | {"inputs": model.projection.signals(sources[:count]).numpy()}
        if task.dense
        else found
    )
