import errno
import json
import re
import shutil
from pathlib import Path

import pytest
import torch

import spherical
from spherical import SphericalError
from spherical.files import read_json, sha256
from tests.conftest import FIXTURES, MODELS, ROOT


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


@pytest.mark.parametrize("path", sorted(ROOT.glob("output/studies/*/*.pt")), ids=lambda p: p.stem)
def test_the_studies_checkpoints_load(path):
    assert spherical.load(path).config.name == read_json(path.with_suffix(".json"))["name"]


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


@pytest.mark.parametrize("name", ["spectral", "spin"])
@pytest.mark.parametrize("version", [1, 2])
def test_a_config_whose_whole_floats_were_saved_as_integers_still_loads(name, version, tmp_path):
    path = tmp_path / f"{name}.pt"
    for suffix in (".pt", ".json"):
        shutil.copy(FIXTURES / f"{name}{suffix}", tmp_path)
    if version == 2:
        spherical.save(spherical.load(path), path)
    text = path.with_suffix(".json").read_text()
    assert f'"format_version": {version}' in text and "130.0" in text
    path.with_suffix(".json").write_text(re.sub(r"(\d)\.0\b", r"\1", text))
    assert spherical.load(path).config == spherical.load(FIXTURES / f"{name}.pt").config


@pytest.mark.parametrize(
    ("change", "part"),
    [
        (lambda model: setattr(model, "head", torch.nn.Linear(16, 3)), "head.bias"),
        (lambda model: setattr(model.body, "activation1", torch.nn.ReLU()), "body.activation1"),
    ],
)
def test_saving_refuses_a_model_that_could_not_be_rebuilt_and_keeps_the_old_file(
    path, change, part
):
    model = spherical.load(path)
    change(model)
    with pytest.raises(SphericalError, match=f"{part} is not as spectral builds it"):
        spherical.save(model, path)
    assert spherical.load(path).parameter_count() == 2057


def test_a_failed_write_names_the_file_and_keeps_the_old_pair(path, monkeypatch):
    write = Path.write_bytes

    def full_disk(file, content):
        if content.startswith(b"{"):
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(file, content)

    monkeypatch.setattr(Path, "write_bytes", full_disk)
    with pytest.raises(OSError, match=r"No space left.*spectral\.json"):
        spherical.save(spherical.make_model("mlp"), path)
    assert spherical.load(path).parameter_count() == 2057 and len([*path.parent.iterdir()]) == 2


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
        ("spectral", {"classes": 1001}, "classes: input should be less than or equal to 1000"),
        ("spectral", {"grid": "healpix"}, "grid must be a grid"),
        ("spectral", {"channels": 2, "vectors": [(0, 1)]}, "vectors need values on a grid"),
        ("spectral", {"depth": 3}, "depth: unknown key"),
        ("exact", {"widths": [4]}, "one entry each"),
    ],
)
def test_bad_settings_are_named(name, settings, message):
    with pytest.raises(SphericalError, match=message):
        spherical.make_model(name, **settings)
