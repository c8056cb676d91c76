"""A model of one's own is `models/NAME.py`, and a checkpoint never names code."""

import shutil
import sys
from pathlib import Path

import pytest
import torch

import spherical
from spherical import SphericalError
from spherical.files import read_json, write_json
from tests.conftest import FIXTURES, python_blocks

HELPED = """
from torch import nn
from own_helper import WIDTH
from spherical.layers import PointwiseLinear, SphereMean
from .parts import Activation

def build(domain, *, channels: int = 1, copy: bool = False):
    linear = PointwiseLinear(domain.channels, WIDTH * channels)
    return nn.Sequential(linear, Activation(), SphereMean(domain.grid))
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "mine/models").mkdir(parents=True)
    (tmp_path / "mine/models/gated.py").write_text(python_blocks("your-own-model")[0])
    monkeypatch.chdir(tmp_path / "mine")
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path not in ("", ".")])


def test_a_colleague_loads_a_checkpoint_by_pointing_at_its_file(tmp_path, monkeypatch):
    model, signals = spherical.make_model("gated", depth=2), torch.rand(2, 162)
    spherical.save(model, tmp_path / "gated.pt")
    assert torch.equal(spherical.load(tmp_path / "gated.pt")(signals), model(signals))

    # Not even a file beside the checkpoint is imported unasked.
    shutil.copy("models/gated.py", tmp_path)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SphericalError, match=r"no models/gated\.py here.*--model-file"):
        spherical.load("gated.pt")
    assert torch.equal(spherical.load("gated.pt", model_file="gated.py")(signals), model(signals))


def test_helpers_are_found_and_options_may_have_any_name():
    Path("models/helped.py").write_text(HELPED)
    Path("models/parts.py").write_text("from torch.nn import Tanh as Activation")
    Path("own_helper.py").write_text("WIDTH = 3")
    spherical.save(spherical.make_model("helped", options={"channels": 5, "copy": True}), "h.pt")
    model = spherical.load("h.pt")
    assert (model.config.channels, model.head.in_features) == (1, 15)


def test_an_edited_file_is_read_again():
    assert spherical.make_model("gated").config.options["depth"] == 1
    file = Path("models/gated.py")
    file.write_text(file.read_text().replace("depth: int = 1", "depth: int = 3"))
    assert spherical.make_model("gated").config.options["depth"] == 3


def test_a_checkpoint_remembers_whether_its_name_is_the_librarys():
    Path("models/mlp.py").write_text("raise SystemExit('an unrelated file was run')")
    assert spherical.make_model("mlp").parameter_count() == 1001
    shutil.copy("models/gated.py", "models/mlp.py")
    spherical.save(spherical.make_model("mlp"), "own.pt")
    assert spherical.load(FIXTURES / "mlp.pt").parameter_count() == 1001
    assert hasattr(spherical.load("own.pt").body, "conv1")


@pytest.mark.parametrize(
    "change", [{"name": "../trap"}, {"name": "os.path"}, {"model_file": "trap.py"}]
)
def test_a_config_cannot_have_other_code_imported(change):
    Path("trap.py").write_text("raise SystemExit('imported')\nbuild = None")
    write_json(Path("config.json"), read_json(FIXTURES / "mlp.json") | change)
    with pytest.raises(SphericalError, match=r"unknown model|must be a pathlib\.Path"):
        spherical.make_model(**read_json(Path("config.json")))


@pytest.mark.parametrize(
    ("text", "message"),
    [("x = 1", "bad.py has no `build`"), ("def build(:", r"bad\.py, line 1")],
)
def test_an_unusable_file_is_named(text, message):
    Path("models/bad.py").write_text(text)
    with pytest.raises(SphericalError, match=message):
        spherical.make_model("bad")
