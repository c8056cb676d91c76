"""Installing from a wheel, sweeping, comparing and studies, with real processes."""

import json
import os
import shutil
import signal
import subprocess
import sys
from socket import gethostname
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

from spherical import SphericalError, evaluate, load
from spherical.files import read_json, write_file, write_json
from spherical.workflows import paths
from spherical.workflows.compare import compare_experiments
from spherical.workflows.experiments import finished_experiments
from spherical.workflows.runner import execute, starting_order
from spherical.workflows.scaffold import create_project
from spherical.workflows.study import run_study
from spherical.workflows.sweep import run_sweep
from spherical.workflows.tools import run
from spherical.workflows.variants import checked_variants
from tests.conftest import FIXTURES, ROOT
from tests.projects import dvc, in_git, python, write_bars
from tests.workflows.conftest import DATA

pytestmark = [pytest.mark.process, pytest.mark.xdist_group("workflows")]


@pytest.fixture
def project(swept, tmp_path, monkeypatch):
    monkeypatch.chdir(copy := shutil.copytree(swept[0], tmp_path / "copy"))
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield copy
    sys.modules.pop("helper", None)


def test_init_never_overwrites(tmp_path):
    (tmp_path / "params.yaml").write_text("mine")
    with pytest.raises(SphericalError, match="not an empty folder"):
        create_project(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_sweep_reaches_the_model_and_gives_its_runs_to_dvc(swept):
    project, (first, bad, last), log = swept
    assert [row["status"] for row in (first, bad, last)] == ["done", "failed", "done"]
    assert "training.epochs" in bad["cause"] and "Skipping training.epochs=0" in log
    names = first["experiment"], last["experiment"]
    difference = json.loads(dvc(project, "params", "diff", *names, "--json"))
    assert difference == {"params.yaml": {"training.epochs": {"old": 1, "new": 3, "diff": 2}}}
    shown = dvc(project, "exp", "show", "--csv")
    assert all(name in shown for name in names) and "mine.rotated_acc" in shown
    curve = run("git", "show", f"{ref(project, names[1])}:output/curves/mine.json", cwd=project)
    assert len(json.loads(curve)) == 3
    assert in_git(project, "helper.py") and in_git(project, "models/mine.py")
    assert not in_git(project, DATA) and not in_git(project, "datasets/private.npz")
    assert str(project.parent) not in run("git", "log", "--all", "--patch", cwd=project)


def ref(project, name):
    return run("git", "for-each-ref", "--format=%(refname)", f"**/{name}", cwd=project).strip()


def test_experiments_can_be_pushed_pulled_and_compared(project, tmp_path, monkeypatch):
    run("git", "clone", "--bare", ".", str(tmp_path / "origin"))
    run("git", "clone", str(tmp_path / "origin"), str(tmp_path / "clone"))
    for folder in project, tmp_path / "clone":
        write_file(
            folder / ".dvc/config.local", "[core]\nremote = s\n['remote \"s\"']\nurl = ../../s"
        )
    dvc(project, "exp", "push", tmp_path / "origin")
    dvc(tmp_path / "clone", "exp", "pull", "origin")
    monkeypatch.chdir(tmp_path / "clone")
    rows = compare_experiments([], tmp_path / "table")
    assert {row["training.epochs"] for row in rows} == {1, 3}
    # The clone's workspace lacks the model's file.
    assert all(row["latency_ms"] is None for row in rows)
    dvc(tmp_path / "clone", "exp", "apply", finished_experiments()[0].name)
    write_file(tmp_path / "clone/models/notes.txt", "")
    assert load(paths.checkpoint("mine")).parameter_count() == rows[0]["params"]


def test_other_data_or_code_is_run_again_and_gets_a_row_of_its_own(project, swept, monkeypatch):
    def sweep():
        return run_sweep(["training.epochs=1"], ["mine"], [], 2)[0]["experiment"]

    first, refs = swept[1][0]["experiment"], run("git", "show-ref")
    assert sweep() == first and run("git", "show-ref") == refs
    write_bars(project / DATA, seed=2)
    with monkeypatch.context() as patch:
        patch.setattr("spherical.workflows.sweep.execute_all", lambda *_: [])
        other_data = sweep()
    write_file(project / "helper.py", "POSITION = False")
    other_code = sweep()
    assert len({first, other_data, other_code}) == 3
    compare_experiments([first, other_code], project / "table")
    table = pd.read_csv(project / "table/comparison.csv")
    assert [*table][:6] == ["model", "dim", "lmax", "data", "code", "seeds"] and len(table) == 2
    assert table["latency_ms"].count() == 1


def test_a_run_whose_data_changed_after_its_check_is_not_kept(project):
    own = {"only": ["mine"], "mine": {"training": {"threads": 3, "device": "cuda"}}}
    (variant,) = checked_variants([[{"models": own}]], 1, [])
    assert variant.run.needs == (3, 1)
    write_bars(project / DATA, seed=2)
    shutil.copytree(paths.PRIVATE / "memo", memo := paths.PRIVATE / f"memo-{gethostname()}")
    shutil.rmtree(paths.PRIVATE / "memo")
    files, error = execute(variant.run._replace(targets=["plan"], host="head"))
    assert "`project` is not as it was checked on head: the checksum of its data" in error
    assert not files and [*paths.PRIVATE.glob("memo*")] == [memo]


def test_each_projection_starts_first_and_then_the_longest_runs():
    runs = [
        SimpleNamespace(epochs=epochs, stamps={"icosphere": {}, "project": {"data": data}})
        for epochs, data in [(5, "a"), (1, "b"), (9, "a"), (2, "b"), (7, "a")]
    ]
    assert starting_order(runs) == [2, 3, 4, 0, 1]


def test_a_killed_sweep_continues_its_training(project):
    arguments = ["-m", "spherical", "sweep", "training.epochs=40", "--models", "mine", "--jobs=2"]
    with subprocess.Popen([sys.executable, *arguments], start_new_session=True) as sweep:
        while not (progress := [*paths.PRIVATE.glob("runs/*/resume/mine.*.pt")]):
            with pytest.raises(subprocess.TimeoutExpired):
                sweep.wait(0.01)
        os.killpg(sweep.pid, signal.SIGKILL)
    # A mark that only a training which continues can carry to its end.
    kept = torch.load(progress[0])
    kept["history"][0]["loss"] = 123.0
    torch.save(kept, progress[0])
    name = json.loads(python(*arguments, "--json"))[0]["experiment"]
    curve = json.loads(run("git", "show", f"{ref(project, name)}:output/curves/mine.json"))
    assert (curve[0]["loss"], len(curve)) == (123, 40) and not [*paths.PRIVATE.glob("runs/*")]


@pytest.mark.parametrize(
    ("axes", "message"),
    [(["lmax=2,3"], "lmax would have no effect"), (["dim=0,-1"], "dim: input should be greater")],
)
def test_a_sweep_that_can_show_nothing_is_refused(project, axes, message):
    with pytest.raises(SphericalError, match=message):
        run_sweep(axes, ["mine"], [], 1)


def test_an_experiment_of_the_first_release_is_compared(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES.parent / "experiment_v1", tmp_path / "old"))
    write_file(tmp_path / "old/dvc.yaml", "stages: {}")
    shutil.copytree(ROOT / ".dvc/plots", ".dvc/plots")
    run("git", "init")
    run("git", "add", "--all")
    run("git", "-c", "user.name=a", "-c", "user.email=a@localhost", "commit", "--message", "Old")
    head = run("git", "rev-parse", "HEAD").strip()
    run("git", "update-ref", f"refs/exps/{head[:2]}/{head[2:]}/old", head)
    (row,) = compare_experiments(["old"], tmp_path / "table")
    assert (row["dim"], row["params"], row["rotated_acc"]) == (4, 113, 0.176667)
    assert 1 / 9 <= row["baseline_acc"] < 0.2 and row["latency_ms"] > 0


SCRIPT = """
import shutil

import numpy as np


def make_data(folder):
    print("making")
    shutil.copy("datasets/private.npz", folder / "bars.npz")


def findings(models, data, folder):
    count = len(np.load(data / "bars.npz")["y_test"])
    shares = {row: np.float32(model.parameter_count() / count) for row, model in models.items()}
    rows = [{"row": row, "share": share} for row, share in shares.items()]
    return [{"title": "Sizes", "text": "One *row* each.", "rows": rows}]
"""


def test_a_study_writes_its_own_folder_and_a_repeat_makes_and_trains_nothing(project, monkeypatch):
    write_file(project / "studies/bars.py", SCRIPT)
    # The study's seeds must win over the model's own.
    models = {"only": ["mlp"], "mlp": {"training": {"seed": 7}}}
    runs = {"a": {"data": {"path": "data/studies/bars/bars.npz"}, "models": models}}
    study = {"title": "Bars", "seeds": [0, 1], "runs": runs, "script": "bars"}
    write_json(project / "studies/bars.yaml", study | {"keep": {"first": "a/mlp"}})
    assert "making" in python("-m", "spherical", "study", "bars", "--jobs=1")
    assert [path.name for path in paths.OUTPUT.iterdir()] == ["studies"] and not paths.LOCK.exists()
    assert not run("git", "status", "--short", "data")

    folder, data = project / "output/studies/bars", np.load("datasets/private.npz")
    metrics = read_json(folder / "metrics.json")["a/mlp"]
    errors = [seed["logit_error"] for seed in metrics["seeds"].values()]
    assert errors[0] != errors[1] and metrics["logit_error"] == pytest.approx(np.mean(errors), 0.01)
    again = evaluate(load(folder / "first.pt"), data["x_test"], data["y_test"], rotation_seeds=[1])
    assert again["rotated_acc"] == metrics["seeds"]["0"]["rotated_acc"]
    share = metrics["params"] / 20
    assert read_json(folder / "findings.json")[0]["rows"] == [{"row": "a/mlp", "share": share}]

    written = (folder / "metrics.json").read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr("spherical.workflows.runner.execute", None)
        write_json(project / "studies/bars.yaml", study | {"script": None})
        run_study("bars", 1)
    assert (folder / "metrics.json").read_bytes() == written

    # A second training would take another time, and so add a curve to the cache.
    cached = set(project.glob(".dvc/cache/**/*"))
    changes = {"seeds": [0], "notes": ["A note."], "audit": False}
    write_json(project / "studies/bars.yaml", study | changes)
    assert "making" not in python("-m", "spherical", "study", "bars")
    assert set(project.glob(".dvc/cache/**/*")) == cached
    report = (folder / "report.md").read_text()
    assert f"| row | share |\n| --- | ---: |\n| a/mlp | {share:.4g} |" in report
    assert "A note." in report and "logit" not in report


def test_a_study_checks_its_last_run_before_it_trains_its_first(project):
    runs = {"good": {"dim": 5}, "bad": {"models": {"mlp": {"options": {"depth": 1}}}}}
    write_json(project / "studies/late.yaml", {"title": "Late", "seeds": [0], "runs": runs})
    cached = set(project.glob(".dvc/cache/**/*"))
    with pytest.raises(SphericalError, match=r"late\.yaml: runs\.bad: .*depth"):
        run_study("late", 1)
    assert set(project.glob(".dvc/cache/**/*")) == cached
