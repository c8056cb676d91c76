"""Record every model's answers on the test set, upright or under one seed's rotations."""

import sys

import numpy as np
from spherical.analysis.predictions import predict_sources

from spherical.data.splits import Split
from spherical.errors import exit_on_error
from spherical.files import write_arrays
from spherical.geometry.rotations import random_rotations
from stages import paths
from stages.models import trained_models
from stages.params import read_params

VALIDATION_SEED = 2**32


def main(seed: str) -> None:
    test = Split.load(paths.SIGNALS / "test.npz")
    if seed == "canonical":
        # Runs are ranked on rotated validation accuracy, never on the test set.
        validation = Split.load(paths.SIGNALS / "validation.npz")
        turns = random_rotations(len(validation.labels), VALIDATION_SEED)
        jobs = {"test": (test, None), "validation": (validation, turns)}
    else:
        jobs = {"test": (test, random_rotations(len(test.labels), int(seed)))}
    arrays = {f"labels/{part}": split.labels for part, (split, _) in jobs.items()}
    for name, model in trained_models(read_params()).items():
        arrays[f"params/{name}"] = np.array(model.parameter_count())
        for part, (split, rotations) in jobs.items():
            arrays[f"{part}/{name}"] = predict_sources(model, split.sources, rotations)
    write_arrays(paths.PREDICTIONS / f"{seed}.npz", arrays)


if __name__ == "__main__":
    with exit_on_error():
        main(sys.argv[1])
