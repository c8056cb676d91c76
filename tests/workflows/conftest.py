import shutil

import pytest

from spherical.workflows.memo import open_memo
from spherical.workflows.params import read_params
from spherical.workflows.plan import Planner
from tests.conftest import ROOT
from tests.projects import shrink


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


def stamps():
    with open_memo() as memo:
        return Planner(memo).stamps(read_params())


def changed(before):
    return {stage for stage, stamp in stamps().items() if stamp != before[stage]}
