"""The work of the `metrics` stage."""

from typing import Any

import numpy as np

from spherical.files import read_json, rounded
from spherical.tasks import TASKS
from spherical.workflows import paths


def scores(models: list[str], seeds: list[int]) -> dict[str, Any]:
    """The metrics, the confusions and the joined learning curves, from the recorded answers."""
    config = read_json(paths.SIGNALS / "config.json")
    task = TASKS[config["task"]](config)
    canonical, *rotated = (dict(np.load(paths.predictions(s))) for s in [None, *seeds])
    test, validation = canonical["targets/test"], canonical["targets/validation"]
    metrics, confusions, curves = {}, {}, []
    for name in models:
        upright = canonical[f"test/{name}"]
        turned = np.stack([answers[f"test/{name}"] for answers in rotated])
        validated = task.scored(validation, canonical[f"validation/{name}"])
        metrics[name] = {
            "params": int(canonical[f"params/{name}"]),
            **task.summary(test, upright, turned),
            f"validation_rotated_{task.score}": rounded(validated, 6),
        }
        confusions[name] = {
            "canonical": task.confusions(test, upright),
            "rotated": task.confusions(test, turned),
        }
        curves += [{"model": name, **epoch} for epoch in read_json(paths.curve(name))]
    return {"metrics": metrics, "confusions": confusions, "curves": curves}
