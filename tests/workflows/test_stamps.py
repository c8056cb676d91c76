"""A stage reruns when its stamp changes, so these tests edit something and compare stamps."""

import json
import os
import shutil
import ssl
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
from PIL import Image

from spherical import SphericalError
from spherical.files import read_yaml, write_file, write_json
from spherical.workflows import memo, paths, plan
from spherical.workflows.imports import Imports
from spherical.workflows.params import read_params
from spherical.workflows.stamps import read_stamp
from tests.conftest import ROOT
from tests.projects import set_params, write_bars
from tests.workflows.conftest import changed, stamps

pytestmark = pytest.mark.xdist_group("pipeline")
MEASURING = {"evaluate", "latency", "audit", "lens"}
OWN = "{}\nfrom spherical.models.mlp import build\n"


def append(path, text="\nEDITED = True\n"):
    Path(path).write_text(Path(path).read_text() + text)


def reached(root):
    with memo.open_memo() as store:
        return Imports(store, []).reached(root)


def test_the_pipeline_is_short_and_names_neither_code_nor_data():
    assert len((ROOT / "dvc.yaml").read_text().splitlines()) <= 150
    stages = [stage.get("do", stage) for stage in read_yaml(ROOT / "dvc.yaml")["stages"].values()]
    written = "data/plan/", "data/icosphere.npz", "data/signals", "data/predictions", "output/"
    assert all(dep.startswith(written) for stage in stages for dep in stage.get("deps", []))


def test_an_edit_to_the_library_reaches_just_the_stages_that_run_it(sketch, monkeypatch):
    shutil.copytree(ROOT / "spherical", "spherical", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(plan, "TEMPLATES", sketch / "spherical/report/templates")
    set_params(sketch, models={"only": ["mlp"], "sola": None})
    before = stamps()
    append("spherical/training/loop.py", '\n# A comment.\n"""A docstring."""\n')
    append("spherical/__init__.py", "\n__all__ += ['new']\n")
    append("spherical/layers/__init__.py", "\n__all__ += ['New']\n")
    assert not changed(before)
    for path, expected in {
        "spherical/report/run.py": {"report"},
        "spherical/report/templates/report.md.j2": {"report"},
        "spherical/analysis/lens.py": {"lens"},
        "stages/metrics.py": {"metrics"},
        "spherical/layers/attention.py": {"train@sola", *MEASURING},
    }.items():
        before = stamps()
        append(path)
        assert changed(before) == expected, path


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"lmax": 3}, {"train@spectral"}),
        ({"data": {"class_names": ["a", "b", "c"]}}, {"project"}),
        ({"evaluation": {"rotation_seeds": [1, 2]}}, {"metrics", "report"}),
        ({"latency": {"threads": 2}}, {"latency"}),
        ({"publish": {"timeout_seconds": 9}}, {"publish"}),
    ],
)
def test_a_setting_reaches_just_the_stages_that_use_it(sketch, overrides, expected):
    before = stamps()
    set_params(sketch, **overrides)
    assert changed(before) == expected


@pytest.mark.parametrize(
    ("helper", "statement"),
    [
        ("near.py", "import near"),
        ("models/beside.py", "from .beside import VALUE"),
        ("kit/deep/parts.py", "def later():\n    from kit.deep import parts"),
        ("by_name.py", "import importlib\nimportlib.import_module('by_name')"),
        ("../far/away.py", "import sys\nsys.path.append('../far')\nimport away"),
    ],
)
def test_a_helper_retrains_the_model_that_imports_it(sketch, monkeypatch, helper, statement):
    monkeypatch.setattr(sys, "path", [*sys.path])
    write_file(Path(helper), "VALUE = 1\n")
    write_file(Path("models/mine.py"), OWN.format(statement))
    set_params(sketch, models={"only": ["mlp"], "mine": None})
    search = [*sys.path]
    before = stamps()
    # The next plan is a new process, which has neither that folder nor that module.
    sys.path[:] = search
    sys.modules.pop("away", None)
    assert not changed(before)
    append(helper)
    assert changed(before) == {"train@mine", *MEASURING}


@pytest.mark.parametrize(
    ("code", "attention"),
    [
        ("from spherical.layers import SphereMean", False),
        ("import spherical\nspherical.layers.SphereMean", False),
        ("from spherical.layers import SoLALayer", True),
        ("import spherical as sp\nsp.layers.SoLALayer()", True),
        ("from spherical import layers\ngetattr(layers, name)", True),
        ("from spherical.layers import *", True),
    ],
)
def test_a_lazy_name_leads_to_its_own_module(sketch, code, attention):
    write_file(Path("user.py"), code)
    modules = reached("user")["code"]
    assert ("spherical.layers.attention" in modules) == attention
    assert attention or "spherical.layers.pooling" in modules


@pytest.mark.parametrize("source", [None, {"dir_info": {}}])
def test_a_package_counts_by_its_version_or_if_built_here_by_its_code(sketch, monkeypatch, source):
    site = sketch.parent / "site-packages"
    write_file(site / "extra/__init__.py", "")
    write_file(site / "extra-1.dist-info/top_level.txt", "extra\n")
    if source:
        write_json(site / "extra-1.dist-info/direct_url.json", source)
    write_file(Path("user.py"), "import extra")
    # Without the real packages, which would all be listed again.
    monkeypatch.setattr(sys, "path", [str(site)])
    for version, release in {"1.0": "1.0", "1.0+cu130": "1.0", "1.1+a1": "1.1+a1"}.items():
        write_file(site / "extra-1.dist-info/METADATA", f"Name: extra\nVersion: {version}\n")
        assert reached("user")["libraries"] == {"extra": release}
    assert ("extra" in reached("user")["code"]) == bool(source)


def test_stamps_are_equal_in_two_clones_and_hold_no_path(sketch, monkeypatch):
    write_bars(sketch.parent / "outside.npz")
    set_params(sketch, data={"path": str(sketch.parent / "outside.npz")})
    first = stamps()
    assert {"torch", "tqdm", "psutil"} & {*first["train@mlp"]["libraries"]} == {"torch"}
    assert [name for name in first if "matplotlib" in first[name]["libraries"]] == ["report"]
    monkeypatch.chdir(shutil.copytree(sketch, sketch.parent / "another clone"))
    assert stamps() == first and "/" not in json.dumps(first)


def test_only_training_needs_the_training_device(sketch):
    from stages import icosphere, project, train

    set_params(sketch, training={"device": "cuda:99"})
    plan.write_plan(read_params())
    icosphere.main(**read_stamp("icosphere")["settings"])
    project.main(**read_stamp("project")["settings"])
    with pytest.raises(SphericalError, match="device cuda:99 is not available"):
        train.main("mlp", **read_stamp("train@mlp")["settings"])


def test_data_behind_links_counts_by_its_contents(sketch):
    def draw(path, shade):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.full((8, 8), shade, np.uint8)).save(path)

    store = sketch.parent / "store"
    draw(store / "cats/0.bmp", 1)
    draw(store / "more/1.bmp", 2)
    draw(sketch / "pets/dogs/0.bmp", 3)
    (sketch / "pets/cats").symlink_to(store / "cats")
    (sketch / "pets/dogs/more").symlink_to(store / "more")
    set_params(sketch, data={"path": "pets"}, models={"only": ["mlp"]})
    for path in store / "cats/0.bmp", store / "more/1.bmp":
        before = stamps()
        path.touch()
        assert not changed(before)
        draw(path, 200)
        assert changed(before) == {"project"}


def test_a_file_is_read_again_only_when_it_has_been_touched(sketch, monkeypatch):
    monkeypatch.setattr(memo, "SETTLED_NS", -(10**9))
    path = sketch / "datasets/private.npz"
    with memo.open_memo() as store:
        first, status = memo.file_checksum(path, store), path.stat()
        with monkeypatch.context() as patch:
            patch.setattr(Path, "open", None)
            assert memo.file_checksum(path, store) == first
        while path.stat().st_ctime_ns == status.st_ctime_ns:
            path.write_bytes(bytes(status.st_size))
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        assert memo.file_checksum(path, store) != first


def test_files_under_a_url_count_by_their_contents(sketch, monkeypatch):
    # Plain HTTP needs no certificates, and reading them for each request is slow.
    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", lambda *_, **__: None)

    def write_idx(name, array):
        header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
        write_file(sketch / "served" / name, header + array.astype(np.uint8).tobytes())

    write_idx("train-images-idx3-ubyte", np.arange(20 * 64).reshape(20, 8, 8))
    write_idx("train-labels-idx1-ubyte", np.arange(20) % 2)
    handler = partial(SimpleHTTPRequestHandler, directory=sketch / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        set_params(sketch, data={"url": url}, models={"only": ["mlp"]})
        before = stamps()
        assert not changed(before)
        write_idx("train-labels-idx1-ubyte", np.arange(20) // 10)
        assert changed(before) == {"project"}
        server.shutdown()


def test_a_stage_refuses_code_or_data_that_changed_after_the_plan(sketch):
    from stages import icosphere, project

    plan.write_plan(read_params())
    icosphere.main(**read_stamp("icosphere")["settings"])
    write_bars(sketch / "datasets/private.npz", seed=1)
    with pytest.raises(SphericalError, match="the data has changed since `plan`"):
        project.main(**read_stamp("project")["settings"])
    assert not paths.SIGNALS.exists()
    append("stages/train.py")
    with pytest.raises(SphericalError, match=r"stages\.train has changed since `plan`"):
        read_stamp("train@mlp")
