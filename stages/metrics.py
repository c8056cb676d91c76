"""Turn the recorded answers into accuracies, intervals and confusion matrices."""

import numpy as np
from spherical.analysis.accuracy import accuracy_summary, confusion_matrix

from spherical.errors import exit_on_error
from spherical.files import read_json, write_json
from stages import paths
from stages.params import read_params


def main() -> None:
    params = read_params()
    classes = read_json(paths.SIGNALS / "dataset.json")["config"]["classes"]
    canonical, *rotated = (
        dict(np.load(paths.PREDICTIONS / f"{seed}.npz"))
        for seed in ["canonical", *params.evaluation.rotation_seeds]
    )
    labels = canonical["labels/test"]
    metrics, confusions = {}, {}
    for name in params.models:
        upright = canonical[f"test/{name}"]
        turned = np.stack([answers[f"test/{name}"] for answers in rotated])
        validated = canonical[f"validation/{name}"] == canonical["labels/validation"]
        metrics[name] = {
            "params": int(canonical[f"params/{name}"]),
            **accuracy_summary(labels, upright, turned),
            "validation_rotated_acc": round(float(validated.mean()), 6),
        }
        confusions[name] = {
            "canonical": confusion_matrix(labels, upright, classes),
            "rotated": confusion_matrix(labels, turned, classes),
        }
    write_json(paths.OUTPUT / "metrics.json", metrics)
    write_json(paths.OUTPUT / "confusions.json", confusions)


if __name__ == "__main__":
    with exit_on_error():
        main()
