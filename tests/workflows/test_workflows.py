"""Installing from a wheel, sweeping, comparing and studies, with real processes."""

import json
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from spherical import SphericalError, load
from spherical.analysis.evaluation import evaluate
from spherical.files import read_json, write_json
from spherical.workflows.compare import rank
from spherical.workflows.scaffold import create_project
from spherical.workflows.tools import run
from tests.conftest import ROOT
from tests.projects import dvc, python, shrink

pytestmark = pytest.mark.xdist_group("workflows")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Made by `spherical init` from a wheel, outside the checkout."""
    folder = tmp_path_factory.mktemp("installed")
    python("-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder)
    python("-m", "spherical", "init", "project", cwd=folder)
    assert (folder / "project/dvc.yaml").read_bytes() == (ROOT / "dvc.yaml").read_bytes()
    shrink(folder / "project", ["spectral", "mlp"])
    return folder / "project"


def spherical(project, *arguments, check=True):
    return python("-m", "spherical", *arguments, cwd=project, check=check)


def test_init_never_overwrites(tmp_path):
    (tmp_path / "params.yaml").write_text("mine")
    with pytest.raises(SphericalError, match="not an empty folder"):
        create_project(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_sweep_survives_a_bad_combination_and_is_compared(project):
    before = run("git", "diff", cwd=project), run("git", "status", "--short", cwd=project)
    log = spherical(project, "sweep", "lmax=2,12,3", "--models", "spectral", "--json", check=False)
    first, bad, last = json.JSONDecoder().raw_decode(log[log.index("[") :])[0]
    assert [row["status"] for row in (first, bad, last)] == ["done", "failed", "done"]
    assert "cannot resolve lmax 12" in bad["cause"]
    assert (run("git", "diff", cwd=project), run("git", "status", "--short", cwd=project)) == before
    difference = dvc(project, "params", "diff", first["experiment"], last["experiment"], "--json")
    assert json.loads(difference)["params.yaml"] == {"lmax": {"old": 2, "new": 3, "diff": 1}}

    refs = run("git", "show-ref", cwd=project)
    spherical(project, "sweep", "lmax=2,3", "--models", "spectral")
    assert run("git", "show-ref", cwd=project) == refs

    spherical(project, "compare")
    table = pd.read_csv(project / "output/comparison/comparison.csv")
    assert dict(zip(table["lmax"], table["params"], strict=True)) == {2: 969, 3: 1241}
    assert table["validation_rotated_acc"].is_monotonic_decreasing


def test_a_sweep_continues_after_its_worker_is_killed(project):
    arguments = ["sweep", "dim=4", "--models", "spectral"]

    def running():
        found = psutil.process_iter(["cmdline", "cwd"])
        return [p for p in found if Path(p.info["cwd"] or "/").is_relative_to(project)]

    with subprocess.Popen([sys.executable, "-m", "spherical", *arguments], cwd=project) as sweep:
        while not any("stages.plan" in (process.info["cmdline"] or []) for process in running()):
            with pytest.raises(subprocess.TimeoutExpired):
                sweep.wait(0.1)
        for process in running():
            with suppress(psutil.NoSuchProcess):
                process.kill()
    assert "done" in spherical(project, *arguments)


def test_ranking_uses_validation_and_spreads_over_seeds():
    def row(lmax, seed, validation, test):
        settings = {"lmax": lmax, "dim": 8, "training.seed": seed, "rank": 2}
        figures = {"validation_rotated_acc": validation, "canonical_acc": test, "rotated_acc": test}
        return {
            "model": "m",
            "seed": seed,
            "settings": settings,
            "params": 1,
            "latency_ms": 1,
        } | figures

    table, axes = rank(
        [row(2, 0, 0.5, 0.9), row(4, 0, 0.6, 0.1), row(4, 1, 0.8, 0.1), row(4, 1, 0, 0)]
    )
    assert axes == ["lmax", "dim"] and table["lmax"].tolist() == [4, 2]
    best = table.iloc[0]
    assert (best["seeds"], best["validation_rotated_acc"]) == (2, 0.7)
    assert best["validation_rotated_std"] == pytest.approx(0.02**0.5, abs=1e-6)


def test_a_study_writes_only_its_own_folder(project):
    # The study's seeds must win over the model's own.
    models = {"only": ["mlp"], "mlp": {"training": {"seed": 7}}}
    run_ = {"projection": {"sampling": "point"}, "models": models}
    write_json(
        project / "studies/tiny.yaml", {"title": "Tiny", "seeds": [0, 1], "runs": {"point": run_}}
    )
    spherical(project, "study", "tiny")
    metrics = read_json(project / "output/studies/tiny/metrics.json")["point/mlp"]
    errors = [seed["logit_error"] for seed in metrics["seeds"].values()]
    assert errors[0] != errors[1] and metrics["logit_error"] == pytest.approx(
        sum(errors) / 2, rel=1e-2
    )
    assert not (project / "output/metrics.json").exists() and not (project / "dvc.lock").exists()


def test_a_record_study_keeps_a_checkpoint_that_evaluates_to_its_figures(project, mnist):
    train, test = (
        [part[:count] for part in split] for split, count in [(mnist.train, 200), (mnist.test, 100)]
    )
    np.savez(
        project / "few.npz", x_train=train[0], y_train=train[1], x_test=test[0], y_test=test[1]
    )
    options = {"widths": [2], "bands": [3, 2], "zoom": 2, "features": 8}
    projection = {"grid": "driscoll_healy", "map": "s2cnn", "sampling": "point", "quantise": True}
    run_ = {
        "data": {"path": "few.npz"},
        "projection": projection,
        "models": {"only": [], "spin": {"options": options, "training": {"distortion": 1}}},
    }
    record = {
        "rows": [{"series": "ours", "label": "a|b", "rotated": "few/spin", "upright": "few/spin"}],
        "published": [{"label": "theirs", "source": "a test", "params": 10, "r_r": 99}],
    }
    study = {"title": "Few", "seeds": [0, 1], "seeds_of": {"few": [3]}, "runs": {"few": run_}}
    write_json(project / "studies/few.yaml", study | {"keep": {"rr": "few/spin"}, "record": record})
    spherical(project, "study", "few")
    folder = project / "output/studies/few"
    (figures,) = read_json(folder / "metrics.json")["few/spin"].values()
    again = evaluate(load(folder / "rr.pt"), str(project / "few.npz"), seeds=[1])
    assert np.trace(again.pop("rotated_confusions")) == round(100 * figures["rotated_acc"])
    assert again.pop("images") == 100 and again.items() <= figures.items()
    minutes, upright = figures["training_seconds"] / 60, 100 * figures["canonical_acc"]
    row = rf"| ours | a\|b | 3 | {figures['params']} | {minutes:.0f} | {upright:.2f} ("
    assert (
        row in (folder / "report.md").read_text()
        and "| below |" in (folder / "report.md").read_text()
    )
