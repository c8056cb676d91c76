"""Small checkpoints of format version 2, which every later release must open.

``python -m tests.stored_checkpoints`` writes those that are missing, as for a new model. It never
replaces one: a checkpoint that stops working means that the code must change.
"""

from typing import Any

import numpy as np
import torch

import spherical
from spherical.geometry.harmonics import harmonics
from tests.conftest import FIXTURES

FOLDER = FIXTURES.with_name("v2")
TASKS = ["classification", "regression", "segmentation", "field"]
WITHOUT_MAPS = {"power", "sno"}
OPTIONS: dict[str, dict[str, Any]] = {
    "exact": {"widths": [2, 2], "bands": [3, 2], "knots": [2, 2], "features": 3},
    "operator": {"dim": 2, "blocks": 1, "width": 1, "knots": 2},
    "power": {},
    "spin": {"widths": [2], "bands": [3, 2], "knots": 2, "features": 3},
    "spectral": {"dim": 3, "lmax": 3},
    "sola": {"dim": 4, "layers": 1, "rings": 1},
    "graph": {"widths": [2, 3], "order": 2},
    "planar": {"widths": [2, 3], "depth": 1, "grid": spherical.gauss(4)},
    "mlp": {"dim": 3},
    "mlp_aug": {"dim": 3},
    "sno": {"dim": 3, "lmax": 2},
}
# Between them, the tasks and these variants use every kind of grid and nearly every key.
VARIANTS: dict[str, dict[str, Any]] = {
    "exact-classification": {"class_names": ["ash", "elm", "oak"], "mnist_style": True},
    "exact-regression": {"grid": spherical.gauss(5)},
    "operator-field": {"axis": True, "rotations": "polar", "lead": 2},
    "operator-segmentation": {"axis": True, "odd_channels": [0], "width": 2},
    "spin-classification": {"spin": 2, "zoom": 2.0},
    "spectral-regression": {"oversampling": 2.0, "dtype": torch.float64},
    "sola-regression": {"grid": spherical.driscoll_healy(4), "rank": 1},
    "sola-segmentation": {"variant": "softmax", "heads": 2, "bias": True, "residual": True},
    "planar-classification": {"grid": None, "projection": {"grid": "driscoll_healy"}},
    "mlp-segmentation": {"background_label": None},
    "mlp-field": {"predicts_inputs": False, "target_names": ["a", "b", "c"]},
    "mlp_aug-classification": {"projection": {"map": "s2cnn", "sampling": "point"}},
}
MOVED = {"sola-field": spherical.healpix(3)}
EXAMPLES = 8


def answers(model: spherical.Network, inputs: np.ndarray) -> dict[str, np.ndarray]:
    with torch.no_grad():
        found = {"projected": model(model.project(inputs)).numpy()}
        if model.config.image_shape is None:
            found["direct"] = model(inputs).numpy()
    return found


def _settings(task: str) -> dict[str, Any]:
    if task == "classification":
        return {"rank": 1}
    if task == "regression":
        grid = spherical.healpix(2, "nested")
        return {"grid": grid, "masked": True, "target_names": ["mass", "age"]}
    if task == "segmentation":
        xyz = spherical.healpix(2).points @ spherical.random_rotations(1, 0)[0]
        return {"grid": spherical.points(xyz.astype(np.float32)), "background_label": 0}
    grid = spherical.latlon(np.linspace(90, -90, 6), np.arange(-180, 180, 40))
    winds = {"channels": 3, "channel_names": ["z", "u", "v"], "vectors": [(1, 2)]}
    return {"grid": grid, "predicts_inputs": True, **winds}


def _data(model: spherical.Network) -> tuple[np.ndarray, Any]:
    rng, task = np.random.default_rng(0), model.config.task
    if task == "classification":
        images = rng.integers(256, size=(EXAMPLES, 3, 3), dtype=np.uint8)
        return images.repeat(3, axis=1).repeat(4, axis=2), ["ash", "elm", "oak", "elm"] * 2
    values = harmonics(model.grid.points, 2) @ rng.normal(size=(EXAMPLES, 9, model.config.channels))
    if task == "regression":
        # An offset that float32 would not survive.
        values = 2.7255 + 1e-6 * values
        values[::2, 20:24] = np.nan
        return values, rng.normal([1e3, 0], [10, 1], (EXAMPLES, 2))
    if task == "segmentation":
        return values.astype(np.float32), 2 * np.digitize(values[..., 0], [-0.3, 0.3])
    values = ([500, 0, 0] + 10 * values).astype(np.float32)
    return values, np.roll(values, 1, axis=0)


def _write(name: str, task: str) -> None:
    case = f"{name}-{task}"
    torch.manual_seed(0)
    settings = _settings(task) | OPTIONS[name] | VARIANTS.get(case, {})
    settings = {key: value for key, value in settings.items() if value is not None}
    model = spherical.make_model(name, task=task, band_limit=3, **settings)
    inputs, targets = _data(model)
    spherical.fit(model, inputs, targets, epochs=1, threads=1)
    # So that weights which start at zero count too.
    for parameter in model.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    if case in MOVED:
        inputs = spherical.resample(inputs, model.grid, MOVED[case], vectors=model.config.vectors)
        model = model.on(MOVED[case])
    spherical.save(model, FOLDER / f"{case}.pt")
    found: dict[str, Any] = answers(model.eval(), inputs[:2])
    np.savez_compressed(FOLDER / f"{case}.npz", inputs=inputs[:2], **found)


if __name__ == "__main__":
    for name in OPTIONS:
        for task in TASKS[:2] if name in WITHOUT_MAPS else TASKS:
            if not (FOLDER / f"{name}-{task}.pt").exists():
                _write(name, task)
