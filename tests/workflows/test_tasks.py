"""Every stage on the tasks beyond classification, in this process."""

import runpy
import sys

import numpy as np
import pytest

from spherical import icosphere
from spherical.files import read_json
from spherical.workflows import paths
from tests.projects import set_params

pytestmark = pytest.mark.xdist_group("pipeline")
STAGES = ["plan", "icosphere", "project", "train spectral", "evaluate 1", "evaluate canonical"]


@pytest.mark.parametrize(
    ("task", "score", "target"),
    [
        ("regression", "rmse", lambda maps: maps.std(axis=1)),
        ("segmentation", "miou", lambda maps: (maps > 0).astype(int)),
        ("field", "error", np.tanh),
    ],
)
def test_a_task_reaches_its_metrics_curves_and_predictions(
    sketch, monkeypatch, task, score, target
):
    maps = np.random.default_rng(0).normal(size=(40, 3)) @ icosphere(1).points.T
    np.savez("maps.npz", x=maps, y=target(maps))
    data = {"path": "maps.npz", "grid": {"kind": "icosphere", "rank": 1}}
    set_params(sketch, task=task, data=data, models={"only": ["spectral"]})
    for stage in [*STAGES, "metrics"]:
        monkeypatch.setattr(sys, "argv", stage.split())
        runpy.run_path(f"stages/{sys.argv[0]}.py", run_name="__main__")
    metrics = read_json(paths.OUTPUT / "metrics.json")["spectral"]
    kinds = "canonical", "rotated", "validation_rotated", "baseline"
    assert all(metrics[f"{kind}_{score}"] > 0 for kind in kinds)
    last = read_json(paths.OUTPUT / "curves.json")[-1]
    assert last["validation_score"] == last[f"validation_{score}"]
    shown = np.load(paths.SAMPLES)
    assert shown["spectral/targets"].shape == shown["spectral/predictions"].shape
