"""`fit` and `evaluate`, on arrays as a user holds them."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import nn

import spherical
from spherical import SphericalError
from tests.conftest import FIXTURES


def fit(digits, name="spectral", **settings):
    torch.manual_seed(0)
    model = spherical.make_model(name)
    training, held = ([part[rows] for part in digits] for rows in (slice(800), slice(800, None)))
    return model, spherical.fit(model, *training, validation=held, **settings), held


def weights(model):
    return torch.cat([parameter.detach().flatten() for parameter in model.parameters()])


def interrupt_after(model, calls):
    remaining = iter(range(calls))

    def hook(*_):
        if model.training and next(remaining, None) is None:
            handle.remove()
            raise KeyboardInterrupt

    handle = model.body.register_forward_hook(hook)


@pytest.mark.parametrize("optimiser", ["soap", "adamw"])
def test_a_small_data_set_is_learned_and_evaluates_to_the_last_epochs_figure(digits, optimiser):
    model, history, held = fit(digits, epochs=8, batch_size=32, optimiser=optimiser)
    figures = spherical.evaluate(model, *held, rotation_seeds=[1])
    assert figures["canonical_acc"] == history[-1]["validation_acc"] > 0.6
    assert set(model.state_dict()) == set(spherical.make_model("spectral").state_dict())


def test_rotation_in_training_is_seeded_and_changes_the_result(digits):
    first, again, upright = (
        fit(digits, "mlp", epochs=1, rotate=on)[0].head.weight for on in (True, True, False)
    )
    assert torch.equal(first, again) and not torch.equal(first, upright)


@pytest.mark.parametrize("name", ["spectral", "mlp"])
def test_training_continues_from_a_loaded_models_weights(digits, name):
    model = spherical.load(FIXTURES / f"{name}.pt")
    signals = model.project(digits[0][:50])
    before = model(signals).log_softmax(dim=1)
    spherical.fit(model, digits[0][:300], digits[1][:300], epochs=1, learning_rate=1e-9)
    torch.testing.assert_close(model(signals).log_softmax(dim=1), before, atol=2e-3, rtol=0)


def test_a_new_head_learns_other_classes_on_a_frozen_body(digits, tmp_path):
    model = spherical.load(FIXTURES / "spectral.pt")
    body = weights(model.body.requires_grad_(False))
    names = np.where(digits[1] == 1, "one", "other")
    with pytest.raises(SphericalError, match=r"'one', 'other' are not among.*new_head=True"):
        spherical.fit(model, digits[0], names)
    spherical.fit(model, digits[0][:600], names[:600], new_head=True, epochs=4, batch_size=32)
    spherical.save(model, tmp_path / "ones.pt")
    loaded = spherical.load(tmp_path / "ones.pt")
    assert loaded.class_names == ["one", "other"] and not loaded.config.mnist_style
    assert torch.equal(weights(loaded.body), body)
    assert spherical.evaluate(loaded, digits[0][600:], names[600:])["rotated_acc"] > 0.95


@pytest.mark.parametrize("optimiser", ["soap", "adamw"])
@pytest.mark.parametrize("same_object", [True, False])
def test_interrupted_training_is_whole_and_resumes_to_the_same_bytes(
    digits, tmp_path, optimiser, same_object
):
    data, file = [part[:256] for part in digits], tmp_path / "progress"
    settings = {"epochs": 3, "batch_size": 16, "rotate": True, "optimiser": optimiser}
    fresh = spherical.make_model("spectral", dim=4)
    expected, model = deepcopy(fresh), deepcopy(fresh)
    history = spherical.fit(expected, *data, validation=data, **settings)

    interrupt_after(model, 2 * 16 + 5)
    with pytest.raises(KeyboardInterrupt):
        spherical.fit(model, *data, validation=data, resume=file, **settings)
    spherical.save(model, tmp_path / "interrupted.pt")
    figures = spherical.evaluate(spherical.load(tmp_path / "interrupted.pt"), *data)
    assert figures["canonical_acc"] == pytest.approx(history[1]["validation_acc"], abs=1e-6)

    with pytest.raises(SphericalError, match="does not hold the progress"):
        spherical.fit(fresh, *data, resume=file, **settings | {"epochs": 4})
    model = model if same_object else fresh
    # One more epoch is all that there is time for.
    interrupt_after(model, 16)
    resumed = spherical.fit(model, *data, validation=data, resume=file, **settings)
    assert torch.equal(weights(model), weights(expected)) and not file.exists()
    assert [record["loss"] for record in resumed] == [record["loss"] for record in history]


def test_a_users_layer_named_standardise_is_kept(digits):
    model = spherical.make_model("spectral", dim=4)
    model.body.add_module("standardise", layer := nn.LayerNorm(4))
    spherical.fit(model, digits[0][:64], digits[1][:64], epochs=2, batch_size=16)
    assert model.body.standardise is layer and (layer.weight != 1).all()


def test_divergence_is_named_and_leaves_the_weights_as_they_were(digits):
    model = spherical.load(FIXTURES / "spectral.pt")
    before = weights(model)
    with pytest.raises(SphericalError, match=r"diverged.*learning_rate"):
        spherical.fit(model, *digits, learning_rate=1e6)
    assert torch.equal(weights(model), before)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"device": "cuda:99"}, "cuda:99 is not available"),
        ({"epoch": 3}, "epoch: unknown key"),
        ({"distortion": 1}, "distortion needs flat images"),
        ({"targets": np.arange(19) % 2}, "20 inputs and 19 targets"),
        ({"targets": np.linspace(0, 1, 20)}, "whole numbers or names"),
        ({"targets": np.eye(20)}, "one label for each.*task: regression"),
        ({"targets": ["a"] * 20}, "1 different label"),
        ({"validation": (np.zeros((2, 28, 28), np.uint8), [0, 77])}, "77 are not among"),
    ],
)
def test_bad_arguments_are_named_and_change_nothing(digits, changes, message):
    model = spherical.make_model("spectral", dim=2)
    config, before = model.config, weights(model)
    with pytest.raises(SphericalError, match=message):
        spherical.fit(model, **{"inputs": digits[0][:20], "targets": digits[1][:20]} | changes)
    assert model.config == config and torch.equal(weights(model), before)


def test_labels_and_class_names_both_find_their_classes(digits):
    images, labels = digits[0][:60], np.array([2, 10, 1])[digits[1][:60] % 3]
    model = spherical.make_model("spectral", dim=2, class_names=["low", "middle", "high"])
    spherical.fit(model, images, labels.astype(str), epochs=1)
    names = [{1: "low", 2: "middle", 10: "high"}[label] for label in labels]
    figures = [spherical.evaluate(model, images, t) for t in (labels, torch.tensor(labels), names)]
    assert figures[0] == figures[1] == figures[2]
    counts = np.sum(figures[0]["rotated_confusions"], axis=1) / 3
    assert counts.tolist() == [np.sum(labels == label) for label in (1, 2, 10)]
    assert figures[0]["baseline_acc"] == pytest.approx(counts.max() / 60, abs=1e-6)


def test_classes_come_from_the_targets_unless_the_model_was_made_with_some(digits):
    images, labels = digits[0][:20], np.arange(20) % 3
    for settings, expected in ({}, 3), ({"classes": 5}, 5):
        model = spherical.make_model("spectral", dim=2, **settings)
        spherical.fit(model, images, labels, epochs=1)
        assert model.head.out_features == expected
    with pytest.raises(SphericalError, match="made with 2 classes, but the targets have 3"):
        spherical.fit(spherical.make_model("spectral", classes=2), images, labels)
