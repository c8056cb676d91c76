"""Runs on a real Ray cluster of two nodes."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from spherical import SphericalError
from spherical.files import read_yaml
from spherical.workflows import tools
from spherical.workflows.cluster import Cluster
from spherical.workflows.experiments import finished_experiments
from spherical.workflows.runs import Needs, Outcome, Run
from spherical.workflows.sweep import run_sweep
from spherical.workflows.tools import run
from tests.loopback_cluster import add_node, loopback_cluster, pull_the_plug
from tests.projects import python

pytestmark = [pytest.mark.process, pytest.mark.xdist_group("workflows")]
TOKEN = "hf_only_for_the_machine_that_publishes"


@pytest.fixture(scope="module")
def cluster():
    with loopback_cluster() as nodes:
        add_node(nodes, "head")
        yield nodes


@pytest.fixture
def second(cluster):
    """Ray only counts its GPU, so none need exist."""
    return next(iter(cluster.worker_nodes), None) or add_node(cluster, "second", num_gpus=1)


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def stand_ins(folder, **needs):
    """Runs for a function other than the runner's."""
    places = "here", str(folder), str(folder / "cache")
    return {key: Run(key, {}, {}, [], 1, Needs(*each), 1, *places) for key, each in needs.items()}


def test_runs_get_what_they_ask_for_and_end_alone(cluster, second, tmp_path):
    def execute(run):
        if run.key == "broken":
            raise OSError("the disk is full")
        if run.key == "endless":
            tools.run("sh", "-c", "sleep 600 & echo $! > new && mv new pid; wait", cwd=tmp_path)
        return Outcome({key: os.environ.get(key) for key in ("NODE", "CUDA_VISIBLE_DEVICES")})

    runs = stand_ins(tmp_path, broken=(1, 0), large=(2, 0), gpu=(1, 1), endless=(1, 0))
    outcomes = Cluster(cluster.address).outcomes(execute, runs, None)
    ended = dict(next(outcomes) for _ in range(3))
    assert ended["gpu"] == Outcome({"NODE": "second", "CUDA_VISIBLE_DEVICES": "0"})
    assert ended["large"].error == "no usable node of the cluster has 2 core(s)"
    assert ended["broken"].error == "OSError: the disk is full"
    wait_for((tmp_path / "pid").exists)
    stage = psutil.Process(int((tmp_path / "pid").read_text()))
    with pytest.raises(KeyboardInterrupt):
        outcomes.throw(KeyboardInterrupt)
    wait_for(lambda: not stage.is_running() or stage.status() == psutil.STATUS_ZOMBIE)


def test_no_run_goes_to_an_unfit_node_or_waits_in_silence(
    cluster, second, tmp_path, capsys, monkeypatch
):
    def execute(run):
        return Outcome({}, "torch is 1.0" if os.environ["NODE"] == "head" else None)

    runs = stand_ins(tmp_path, a=(1, 0), b=(1, 0), c=(1, 0))
    outcomes = Cluster(cluster.address).outcomes(execute, runs, 1)
    assert next(outcomes) == ("a", Outcome({}))
    assert re.search("Leaving out the node 127.0.0.1.*torch is 1.0", capsys.readouterr().err)

    # The node now sees a folder at the cache's path, but not the one that the command sees.
    (tmp_path / "cache").rename(tmp_path / "shared")
    (tmp_path / "cache").mkdir()
    assert "cache is not shared with here" in next(outcomes)[1].error
    (tmp_path / "shared").replace(tmp_path / "cache")

    pull_the_plug(cluster, second)
    monkeypatch.setattr("spherical.workflows.cluster.WATCH_SECONDS", 0.1)
    monkeypatch.setattr("spherical.workflows.cluster._say", sys.exit)
    with pytest.raises(SystemExit, match=r"No node with 1 core\(s\) is left"):
        next(outcomes)


def test_a_killed_node_costs_only_its_run(cluster, second, swept, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(swept[0], tmp_path / "copy"))
    expected = experiments()
    shutil.rmtree(".git/refs/exps")
    for entry in Path(".dvc/cache/runs").glob("*/*/*"):
        if "stages.train" in read_yaml(entry)["cmd"]:
            shutil.rmtree(entry.parent)
    command = [sys.executable, "-m", "spherical", "sweep", "training.epochs=1,3", "--models=mine"]
    with subprocess.Popen(
        [*command, "--json", "--ray", cluster.address],
        stdout=subprocess.PIPE,
        env=os.environ | {"HF_TOKEN": TOKEN},
    ) as sweep:
        wait_for(lambda: "second" in trainings() or sweep.poll() is not None)
        pull_the_plug(cluster, second)
        rows = json.loads(sweep.communicate(timeout=600)[0])
    assert [row["cause"] for row in rows] == [None, None]
    assert sorted(trainings()) == ["head", "head", "second"]
    assert experiments() == expected and len(expected) == 2
    logs = Path(os.environ["RAY_TMPDIR"]).glob("ray/session_latest/logs/*.*")
    assert TOKEN not in "".join(path.read_text(errors="replace") for path in logs)


def trainings():
    """What the swept model noted on the nodes: their names, and any token that it saw."""
    return Path("trainings.txt").read_text().split() if Path("trainings.txt").exists() else []


def experiments():
    """Every file of each, but for the timings and the lock's checksums of those."""
    timings = r'seconds": [\d.e-]+|path: output/curves\S*(\n\+ +(hash|md5|size): \S+)+'
    return {
        name: re.sub(rf"{timings}|\nindex .*", "", run("git", "diff", baseline, commit))
        for name, baseline, commit in finished_experiments()
    }


def test_an_address_where_nothing_listens_is_named(cluster):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
    code = f"from spherical.workflows.cluster import _connected as c; c('{address}').__enter__()"
    brief = {"RAY_gcs_rpc_server_connect_timeout_s": "0", "RAY_py_gcs_connect_timeout_s": "1"}
    log = python("-c", code, check=False, **brief)
    assert re.search(f"SphericalError: --ray {address}: .*must be running", log)
    assert log.count("Failed to get cluster ID") == 1


@pytest.mark.parametrize(
    ("axis", "address", "message"),
    [
        ("dim=4", "local", "HOST:PORT"),
        ("dim=4", "", "HOST:PORT"),
        (f"data.url=http://me:{TOKEN}@127.0.0.1:1/", "127.0.0.1:1", "may hold a token"),
        (f"data.url='http://127.0.0.1:1/?key={TOKEN}'", "127.0.0.1:1", "may hold a token"),
        ("training.device=cuda:1", "127.0.0.1:1", "Ray picks"),
    ],
)
def test_what_cannot_go_to_a_cluster_is_refused(swept, monkeypatch, axis, address, message):
    monkeypatch.chdir(swept[0])
    monkeypatch.setattr(Cluster, "outcomes", None)
    with pytest.raises(SphericalError, match=message) as refusal:
        run_sweep([axis], ["mine"], [], None, address)
    assert TOKEN not in str(refusal.value)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(SphericalError, match=r"pip install \"\.\[ray\]\""):
        Cluster("127.0.0.1:1")
