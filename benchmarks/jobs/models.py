"""Training and evaluating each task, the audit, and export."""

from functools import cache, partial
from typing import Any

import numpy as np
import torch

import spherical
from benchmarks.jobs import Call, Job, mesh, noise, sky, weather

# The model for each task, with its default options.
MODELS = {
    "classification": "exact",
    "regression": "spectral",
    "segmentation": "spin",
    "field": "operator",
}
# The number of maps, their nside and the band limit.
SIZES = (700, 6, 12), (70, 40, 37)
TRAINING: dict[str, Any] = {"epochs": 1, "batch_size": 16, "rotate": True, "learning_rate": 1e-3}


def example(task: str, count: int, nside: int, band: int) -> tuple[Any, np.ndarray, np.ndarray]:
    from spherical.geometry.transforms import synthesis

    grid = sky(nside)
    inputs = synthesis(grid, band)(torch.tensor(noise((band + 1) ** 2, count))).T.numpy().copy()
    targets = {
        "classification": np.arange(count) % 3,
        "regression": inputs.std(axis=1),
        "segmentation": np.digitize(inputs, [-1, 1]),
        "field": -inputs,
    }
    model = spherical.make_model(MODELS[task], task=task, grid=grid, band_limit=band)
    return model, inputs, targets[task]


def fitting(task: str, *size: int) -> Call:
    return partial(spherical.fit, *example(task, *size), **TRAINING)


def evaluating(task: str, *size: int) -> Call:
    model, inputs, targets = example(task, *size)
    spherical.fit(model, inputs[:4], targets[:4], **TRAINING)
    return partial(spherical.evaluate, model, inputs, targets, rotation_seeds=[1])


def auditing(name: str, **settings: Any) -> Call:
    return partial(spherical.audit, spherical.make_model(name, **settings))


def exporting(name: str, **settings: Any) -> Call:
    model = spherical.make_model(name, **settings)
    return lambda: spherical.export_onnx(model, "model.onnx")


def stepping(name: str, **settings: Any) -> Call:
    signals = torch.rand(32, len(mesh(5)))
    model = cache(lambda: spherical.make_model(name, rank=5, lmax=62, **settings))
    return lambda: model()(signals).sum().backward()


_ON_A_SKY = {"grid": {"kind": "healpix", "nside": 20, "order": "ring"}, "lmax": 29, "dim": 12}
_SUBJECTS: dict[str, tuple[str, dict[str, Any]]] = {
    "`exact`, rank 2, band limit 10": ("exact", {}),
    "`spectral`, nside 20, lmax 29": ("spectral", _ON_A_SKY),
}
TASKS = [
    Job(
        f"{what}: {task}, `{MODELS[task]}`",
        "{} maps of nside {}, band limit {}".format(*size),
        partial(ready, task, *size),
    )
    for what, ready in [("train an epoch", fitting), ("evaluate", evaluating)]
    for task in MODELS
    for size in SIZES
] + [
    Job(f"make {what}, and take a gradient", "32 maps of rank 5", partial(stepping, name, **more))
    for what, name, more in [
        ("`spectral` with lmax 62", "spectral", dict[str, Any]()),
        ("`sola`", "sola", {}),
        ("softmax `sola` with 4 heads", "sola", {"variant": "softmax", "heads": 4}),
    ]
]
ANALYSES = [
    Job(what, given, partial(ready, name, **settings))
    for what, ready in [("`spherical.audit`", auditing), ("`spherical.export_onnx`", exporting)]
    for given, (name, settings) in _SUBJECTS.items()
] + [
    Job(
        "`spherical.audit`",
        "`exact`, 181 × 360, band limit 31",
        partial(auditing, "exact", grid=weather(181).spec),
    )
]
