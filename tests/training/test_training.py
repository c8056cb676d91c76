import numpy as np
import pytest
import torch

import spherical
from spherical.analysis.predictions import predict_sources
from spherical.data.splits import Split
from spherical.training.loop import train
from spherical.training.settings import TrainingSettings
from spherical.training.soap import Soap


def fit(digits, name="spectral", **settings):
    torch.manual_seed(0)
    model = spherical.make_model(name, input_mean=0.2, input_std=0.3)
    sources, labels = model.projection.encode(digits[0]).numpy(), digits[1].astype(np.int64)
    held = Split(sources[800:], labels[800:])
    history = train(model, Split(sources[:800], labels[:800]), held, TrainingSettings(**settings))
    return model, history, held


def test_a_small_data_set_is_learned_and_the_folded_head_scores_the_same(digits):
    model, history, held = fit(digits, epochs=8, batch_size=32)
    accuracy = (predict_sources(model, held.sources) == held.labels).mean()
    assert accuracy == history[-1]["validation_acc"] > 0.7
    assert set(model.state_dict()) == set(spherical.make_model("spectral").state_dict())


def test_rotation_in_training_is_seeded_and_changes_the_result(digits):
    first, again, upright = (
        fit(digits, "mlp", epochs=1, rotate=on)[0].head.weight for on in (True, True, False)
    )
    assert torch.equal(first, again) and not torch.equal(first, upright)


def test_divergence_and_a_missing_device_are_named(digits):
    with pytest.raises(spherical.SphericalError, match=r"diverged.*learning_rate"):
        fit(digits, learning_rate=1e6)
    with pytest.raises(spherical.SphericalError, match="cuda:99 is not available"):
        fit(digits, device="cuda:99")


def test_soap_solves_an_ill_conditioned_least_squares_problem():
    inputs = torch.randn(200, 6) * torch.logspace(0, -2, 6) @ torch.linalg.qr(torch.randn(6, 6)).Q
    targets = inputs @ torch.randn(6, 3) + 0.01 * torch.randn(200, 3)
    weight = torch.nn.Parameter(torch.zeros(6, 3))
    optimiser = Soap([weight])
    for step in range(400):
        (inputs @ weight - targets).square().mean().backward()
        optimiser.step(0.1 * (1 - step / 400))
    torch.testing.assert_close(
        weight.detach(), torch.linalg.lstsq(inputs, targets).solution, atol=0.01, rtol=0
    )
