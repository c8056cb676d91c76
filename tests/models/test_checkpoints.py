import json
import shutil

import numpy as np
import onnxruntime
import pytest
import torch

import spherical
from spherical import SphericalError
from spherical.export import export_onnx
from spherical.files import read_json, sha256
from tests.conftest import FIXTURES, MODELS


@pytest.fixture
def path(tmp_path):
    for suffix in (".pt", ".json"):
        shutil.copy(FIXTURES / f"spectral{suffix}", tmp_path)
    return tmp_path / "spectral.pt"


def edit_config(path, **changes):
    config = read_json(path.with_suffix(".json")) | changes
    path.with_suffix(".json").write_text(json.dumps(config))


@pytest.mark.parametrize(
    ("name", "options", "count"),
    [("spectral", {}, 2057), ("sola", {}, 973), ("mlp", {}, 1001), ("mlp_aug", {}, 1001),
     ("mlp", {"position": False}, 1001), ("sola", {"variant": "softmax", "heads": 4}, 973)],
)  # fmt: skip
def test_models_have_the_cards_sizes(name, options, count):
    model = spherical.make_model(name, rank=2, dim=16, lmax=6, classes=9, **options)
    assert sum(value.numel() for value in model.state_dict().values()) == count


@pytest.mark.parametrize("name", [*MODELS, "spin"])
def test_version_1_checkpoints_give_the_logits_that_they_gave_when_saved(name, digits):
    model = spherical.load(FIXTURES / f"{name}.pt")
    expected = torch.tensor(read_json(FIXTURES / "logits.json")[name])
    torch.testing.assert_close(model(model.project(digits[0][:2])), expected, atol=2e-3, rtol=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_the_cards_way_of_loading(name):
    model = spherical.make_model(**read_json(FIXTURES / f"{name}.json"))
    state = torch.load(FIXTURES / f"{name}.pt", weights_only=True)
    keys = model.load_state_dict(state, strict=False)
    assert not keys.missing_keys and not keys.unexpected_keys
    assert set(state) == set(dict(model.named_parameters()))
    signals = torch.rand(3, 162)
    assert torch.equal(model(signals), spherical.load(FIXTURES / f"{name}.pt")(signals))


@pytest.mark.parametrize("name", MODELS)
def test_gradients_are_finite_on_a_blank_image_and_at_the_poles(name):
    model = spherical.load(FIXTURES / f"{name}.pt")
    poles = (model.vertices[:, 2].abs() == 1).float()
    assert poles.sum() == 2
    signals = torch.stack(
        [0 * poles, poles, 0 * poles + model.config.input_mean[0]]
    ).requires_grad_()
    gradients = torch.autograd.grad(model(signals).square().sum(), [signals, *model.parameters()])
    assert all(gradient.isfinite().all() for gradient in gradients)
    assert model(signals[:0]).shape == (0, 9)


def test_saving_keeps_precision_and_is_repeatable(tmp_path):
    model = spherical.make_model("exact", rank=1, channels=2, dtype=torch.float64)
    for name in "ab":
        spherical.save(model, tmp_path / f"{name}.pt")
    assert (tmp_path / "a.pt").read_bytes() == (tmp_path / "b.pt").read_bytes()
    signals = torch.rand(2, 42, 2, dtype=torch.float64)
    assert torch.equal(spherical.load(tmp_path / "a.pt")(signals), model(signals))


def test_a_config_saved_again_by_an_editor_still_loads(path):
    config = path.with_suffix(".json")
    config.write_bytes(
        json.dumps(read_json(config), indent=4).replace("\n", "\r\n").encode("utf-8-sig")
    )
    assert spherical.load(path).parameter_count() == 2057


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda p: p.write_bytes(p.read_bytes()[:-100]), "spectral.pt .* truncated or altered"),
        (
            lambda p: shutil.copy(FIXTURES / "mlp.json", p.with_suffix(".json")),
            "another checkpoint",
        ),
        (lambda p: edit_config(p, lmax=5), "spectral.json was altered"),
        (lambda p: edit_config(p, format_version=3), "format version 3"),
        (lambda p: p.with_suffix(".json").unlink(), "no config spectral.json .* model card's"),
        (lambda p: p.with_suffix(".json").write_text("{"), "not valid JSON"),
        (lambda p: p.with_suffix(".json").write_text("[]"), "not a config of ours"),
        (lambda p: p.unlink(), "not a checkpoint"),
    ],
)
def test_damage_is_refused_by_name(path, damage, message):
    damage(path)
    with pytest.raises(SphericalError, match=message):
        spherical.load(path)


def test_a_pickled_object_is_refused_even_with_a_right_checksum(path):
    torch.save(torch.nn.Linear(1, 1), path)
    checksums = read_json(path.with_suffix(".json"))["checksums"]
    edit_config(path, checksums=checksums | {"weights": sha256(path.read_bytes())})
    with pytest.raises(SphericalError, match="not a plain state dict"):
        spherical.load(path)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("nothing", {}, "unknown model"),
        ("spectral", {"lmax": 12}, "cannot resolve lmax 12"),
        ("spectral", {"dim": 10**9}, "dim"),
        ("spectral", {"rank": 20}, "rank"),
        ("spectral", {"depth": 3}, "depth: unknown key"),
        ("exact", {"widths": [4]}, "one entry each"),
    ],
)
def test_bad_settings_are_named(name, settings, message):
    with pytest.raises(SphericalError, match=message):
        spherical.make_model(name, **settings)


@pytest.mark.parametrize("name", ["spectral", "sola", "mlp", "exact", "softmax"])
def test_onnx_agrees_with_torch_on_digits(name, digits, tmp_path):
    if name == "softmax":
        model = spherical.make_model("sola", variant="softmax", heads=4)
    else:
        model = spherical.load(FIXTURES / f"{name}.pt")
    export_onnx(model, tmp_path / "model.onnx")
    signals = model.project(digits[0][:11])
    (logits,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(
        None, {"signals": signals.numpy()}
    )
    np.testing.assert_allclose(logits, model(signals).detach(), atol=1e-3)
    assert spherical.__path__[0].encode() not in (tmp_path / "model.onnx").read_bytes()
