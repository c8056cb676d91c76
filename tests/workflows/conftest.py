import json
import shutil
import zipfile

import pytest

from spherical.files import write_file
from spherical.workflows.memo import open_memo
from spherical.workflows.params import read_params
from spherical.workflows.plan import Planner
from spherical.workflows.tools import run
from tests.conftest import ROOT
from tests.projects import python, set_params, shrink, write_bars

DATA = "models/private.npz"
MODEL = """
import os
import signal
import sys
from pathlib import Path

from helper import POSITION
from spherical.models import mlp

assert Path(__file__).with_name("notes.txt").exists()
# On a cluster, say where a training starts. On the second node, stay until that is killed.
if (node := os.environ.get("NODE")) and sys.argv[0].endswith("train.py"):
    with Path(os.environ["DVC_ROOT"], "trainings.txt").open("a") as file:
        print(node, os.environ.get("HF_TOKEN", ""), file=file)
    if node == "second":
        signal.pause()


def build(domain, *, dim: int = 16):
    return mlp.build(domain, dim=dim, position=POSITION)
"""


@pytest.fixture(scope="session")
def shared_memo(tmp_path_factory):
    return tmp_path_factory.mktemp("memo")


@pytest.fixture
def sketch(tmp_path, monkeypatch, shared_memo):
    """The working folder holds params, stages and data: enough for `plan`, in this process."""
    folder = tmp_path / "sketch"
    shutil.copytree(ROOT / "stages", folder / "stages")
    shutil.copy(ROOT / "params.yaml", folder)
    shrink(folder, ["spectral", "mlp"])
    monkeypatch.chdir(folder)
    monkeypatch.setenv("DVC_ROOT", str(shared_memo))
    return folder


@pytest.fixture(scope="session")
def swept(tmp_path_factory):
    """Made from a wheel, with an untracked model, helper and data, and then swept."""
    folder = tmp_path_factory.mktemp("installed")
    python("-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder)
    python("-m", "spherical", "init", "a project", cwd=folder)
    project = folder / "a project"
    made = {path.name for path in project.iterdir() if not path.name.startswith(".")}
    assert made == {"README.md", "params.yaml", "dvc.yaml", "stages", "data", "models"}
    assert not [*project.glob("models/*")]
    assert (folder / "spherical/_project/studies/controls.yaml").is_file()

    shrink(project, ["mlp", "mine"])
    write_bars(project / DATA, seed=1)
    set_params(project, data={"path": DATA})
    files = {"models/mine.py": MODEL, "models/notes.txt": "", "helper.py": "POSITION = True"}
    files["ray.py"] = "raise SystemExit('with no address, nothing may import Ray')"
    for name, text in files.items():
        write_file(project / name, text)
    before = state(project)
    arguments = "sweep", "training.epochs=1,0,3", "--models", "mine", "--jobs", "2", "--json"
    log = python("-m", "spherical", *arguments, cwd=project, check=False)
    assert state(project) == before
    (project / "ray.py").unlink()
    return project, json.JSONDecoder().raw_decode(log[log.index("[\n") :])[0], log


def state(project):
    return run("git", "diff", cwd=project), run("git", "status", "--short", cwd=project)


def stamps():
    with open_memo() as memo:
        return Planner(memo).stamps(read_params())


def changed(before):
    return {stage for stage, stamp in stamps().items() if stamp != before[stage]}
