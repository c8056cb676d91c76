"""The work of the `evaluate` stages."""

from collections.abc import Iterable

import numpy as np

from spherical.analysis.samples import samples
from spherical.data.store import open_split
from spherical.files import write_arrays
from spherical.models.answers import answers
from spherical.models.network import Network
from spherical.workflows import paths

VALIDATION_SEED = 2**32


def write_answers(models: Iterable[tuple[str, Network]], seed: int | None) -> None:
    """Record each model's answers on the test set, under one seed's rotations or upright."""
    # Runs are ranked on the rotated validation set, never on the test set.
    seeds = {"test": seed} | ({"validation": VALIDATION_SEED} if seed is None else {})
    splits = {part: open_split(paths.SIGNALS, part) for part in seeds}
    arrays = {}
    shown: dict[str, np.ndarray] = {}
    for name, model in models:
        arrays[f"params/{name}"] = np.array(model.parameter_count())
        for part, split in splits.items():
            targets = model.task.encode(split.targets)
            arrays[f"{part}/{name}"] = answers(model, split.inputs, seeds[part], targets)
            # Maps are large, and their records hold all that a score needs.
            arrays[f"targets/{part}"] = targets[:0] if model.task.dense else targets
        if seed is None:
            shown |= {f"{name}/{k}": v for k, v in samples(model, *splits["test"]).items()}
    write_arrays(paths.predictions(seed), arrays)
    if seed is None:
        write_arrays(paths.SAMPLES, shown)
