"""Training on another device, within its memory, and on the threads that help."""

import numpy as np
import pytest
import torch
from torch import nn

import spherical
from spherical import SphericalError
from spherical.geometry.quadrature import gauss
from spherical.training import resources, soap
from tests.training.other_device import Crossings

GRID = gauss(8)
VALUES = np.random.default_rng(0).normal(size=(8, len(GRID), 2)).astype(np.float32)
IMAGES, LABELS = VALUES[:, :64, 0].reshape(8, 8, 8), np.arange(8) % 2
ON_GRID = {"grid": GRID, "band_limit": 3, "channels": 2}
SMALL = {"widths": [2], "bands": [3], "knots": [2], "features": 2}
CASES = {
    "exact": ("exact", SMALL, IMAGES, LABELS, {}),
    "distorted": (
        "sola",
        {"dim": 2, "projection": {"sampling": "point"}},
        IMAGES,
        LABELS,
        {"distortion": 1, "optimiser": "adamw"},
    ),
    "regression": (
        "spin",
        {"task": "regression", "widths": [2], "bands": [3, 2], "features": 2},
        IMAGES,
        VALUES[:, 0],
        {},
    ),
    "segmentation": (
        "mlp",
        {"task": "segmentation", "dim": 2, "background_label": 0, **ON_GRID},
        VALUES,
        np.digitize(VALUES[..., 0], [-0.5, 0.5]),
        {},
    ),
    "winds": (
        "spectral",
        {"task": "field", "dim": 2, "lmax": 3, "vectors": [[0, 1]], "target_vectors": [[0, 1]]}
        | {"target_channels": 2, **ON_GRID},
        VALUES,
        VALUES,
        {},
    ),
}


@pytest.mark.filterwarnings("ignore:band_limit")
@pytest.mark.parametrize("case", CASES)
def test_no_step_reads_from_another_device_or_copies_to_it(case, monkeypatch):
    name, options, inputs, targets, settings = CASES[case]
    model, crossings, marks = spherical.make_model(name, **options), Crossings(), []
    monkeypatch.setattr(resources, "total_memory", lambda device: 2**30)
    monkeypatch.setattr(soap, "STEPS_PER_BASIS", 2)
    monkeypatch.setattr(type(model), "head_is_untrained", True)
    model.to("meta").body.register_forward_pre_hook(
        lambda body, _: marks.append(len(crossings.seen)) if body.training else None
    )
    with crossings:
        spherical.fit(model, inputs, targets, epochs=1, batch_size=2, rotate=True, **settings)
    # SOAP finds its first bases on the host. The second step, and the third with new bases, follow.
    assert len(marks) == 4 and crossings.seen[marks[1] : marks[3]] == []


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_the_memory_check_measures_the_path_that_will_run(device, monkeypatch):
    model, batch_size, asked = spherical.make_model("spectral", oversampling=2).to(device), 512, []
    needed = resources.TEMPORARIES * resources._bytes_kept(model, batch_size)

    monkeypatch.setattr(resources, "total_memory", lambda on: asked.append(on.type) or 1.1 * needed)
    resources.require_memory(model, batch_size)
    assert asked == [device]
    monkeypatch.setattr(resources, "total_memory", lambda on: 0.9 * needed)
    monkeypatch.setattr(type(model), "head_is_untrained", True)
    with pytest.raises(SphericalError, match=f"on {device} with batch_size {batch_size}"):
        spherical.fit(model, IMAGES.repeat(64, 0), LABELS.repeat(64), batch_size=batch_size)


@pytest.mark.parametrize(("own_layer", "expected"), [(None, 1), (nn.Tanh(), 2)])
def test_torch_keeps_its_threads_only_where_it_does_much_of_the_work(digits, own_layer, expected):
    model, counts = spherical.make_model("mlp"), set()
    if own_layer:
        model.body.activation2 = own_layer
        model.body.requires_grad_(False)
    model.body.register_forward_hook(
        lambda body, *_: counts.add(torch.get_num_threads()) if body.training else None
    )
    spherical.fit(model, digits[0][:128], digits[1][:128], epochs=1, threads=2)
    assert counts == {expected}
