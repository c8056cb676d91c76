"""The real `dvc repro`, on a few dozen untracked images, in a project made by `spherical init`."""

import json
import re
import shutil

import numpy as np
import pytest

from spherical import SphericalError, load
from spherical.files import read_json, write_file
from spherical.training.loop import Training
from spherical.workflows import paths
from spherical.workflows.experiments import finished_experiments
from spherical.workflows.params import read_params
from spherical.workflows.plan import write_plan
from spherical.workflows.stamps import read_stamp
from spherical.workflows.tools import run
from stages import project as project_stage
from stages import publish, train
from tests.conftest import ROOT
from tests.loopback_hub import LoopbackHub
from tests.projects import dvc, in_git, python, set_params, shrink, stages_run, write_bars

pytestmark = [pytest.mark.process, pytest.mark.xdist_group("pipeline")]
NAMES = ["<b>0</b>", "a|b", "$x^$"]
DATA = "datasets/private.npz"
# What a worker of DVC's queue does. A real one can fail to leave when the queue is empty.
WORKER = """
import dvc_task.proc.tasks
from dvc.repo import Repo
from dvc.repo.experiments.queue.tasks import run_exp

run_exp(next(Repo().experiments.celery_queue.iter_queued()).asdict())
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A whole run, with the model that the docs add, published to a loopback Hub."""
    folder = tmp_path_factory.mktemp("pipeline")
    project = folder / "a project"
    python("-m", "spherical", "init", project)
    page = (ROOT / "docs/your-own-model.md").read_text()
    write_file(project / "models/gated.py", re.findall(r"```python\n(.*?)```", page, re.S)[0])
    entry = re.findall(r"```yaml\nmodels:\n(.*?)```", page, re.S)[0]
    params = project / "params.yaml"
    params.write_text(params.read_text().replace("\nmodels:\n", "\nmodels:\n" + entry))
    shrink(project, ["gated", "sola"])
    set_params(
        project, data={"class_names": NAMES}, publish={"bucket": "hf://buckets/team/models/v"}
    )
    with LoopbackHub(folder / "hub") as hub, pytest.MonkeyPatch.context() as patch:
        for key, value in hub.environment().items():
            patch.setenv(key, value)
        log = python("-m", "dvc", "repro", cwd=project, PYTHONPROFILEIMPORTTIME="1")
        run("git", "add", "--all", ":!datasets", ":!output/figures/examples.png", cwd=project)
        run("git", "commit", "--message", "Run", cwd=project)
        yield project, hub, log


@pytest.fixture
def project(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(copy := shutil.copytree(finished[0], tmp_path / "copy"))
    return copy


def imported_by_stage(log):
    parts = re.split(r"Running stage '(.*?)'", log)[1:]
    modules = (set(re.findall(r"^import time:.*\| +(\S+)$", part, re.M)) for part in parts[1::2])
    return dict(zip(parts[::2], modules, strict=True))


def run_here(stage, module, *arguments):
    module.main(*arguments, **read_stamp(stage)["settings"])


def test_a_run_reports_every_model_and_publishes(finished):
    project, hub, log = finished
    metrics, report = read_json(project / "output/metrics.json"), project / "output/report.md"
    assert set(read_json(project / "output/audit.json")) == set(metrics) == {"gated", "sola"}
    for name, row in metrics.items():
        assert re.search(rf"`{name}`.* {100 * row['canonical_acc']:.2f}", report.read_text())
    assert r"\<b\>0\</b\>" in report.read_text() and "a|b" in log
    published = {path.split("/", 3)[-1] for path in hub.batches[0]}
    assert {"README.md", "checkpoints/gated.pt", "checkpoints/sola.json"} <= published
    assert not (project / "spherical").exists()


def test_a_stamp_names_every_module_that_its_stage_loaded(finished):
    project, _, log = finished
    loaded = imported_by_stage(log)
    assert "spherical.layers.attention" in loaded["train@sola"] - loaded["train@gated"]
    assert not any("torch" in loaded[stage] for stage in ("icosphere", "metrics", "publish"))
    # What every stage loads in order to read its stamp.
    bookkeeping = set.intersection(*loaded.values())
    for stage in set(loaded) - {"plan"}:
        stamp = read_json(project / paths.stamp(re.sub("evaluate.*", "evaluate", stage)))
        named = {*stamp["code"], *stamp.get("model_code", []), "spherical.layers"}
        ours = {name for name in loaded[stage] if name.startswith("spherical.")}
        assert ours - named <= bookkeeping, stage


def test_with_nothing_changed_nothing_imports_torch(finished):
    log = python("-m", "dvc", "repro", cwd=finished[0], PYTHONPROFILEIMPORTTIME="1")
    assert stages_run(log) == {"plan", "publish"} and "Already published" in log
    assert "pydantic" in imported_by_stage(log)["plan"] and not re.search(r"\| +torch\n", log)


def test_one_edit_shows_in_the_diffs_and_the_plots_overlay_the_models(project):
    set_params(project, lmax=3)
    assert json.loads(dvc(project, "params", "diff", "--json"))["params.yaml"]["lmax"]["new"] == 3
    ran = stages_run(dvc(project, "repro", "metrics", "latency"))
    assert ran == {"plan", "train@gated", "evaluate@1", "evaluate_canonical", "metrics", "latency"}
    diff = json.loads(dvc(project, "metrics", "diff", "--json"))
    assert [*diff] == ["output/metrics.json"] and diff["output/metrics.json"]["gated.params"]
    assert all(key.startswith("gated.") for key in diff["output/metrics.json"])
    plots = json.loads(dvc(project, "plots", "show", "--json"))["data"]
    chart = plots["output/curves.json"][0]["content"]
    lines = {point[chart["encoding"]["color"]["field"]] for point in chart["data"]["values"]}
    assert lines == {"gated", "sola"}


def test_new_test_labels_retrain_nothing_and_an_absolute_path_stays_out_of_the_lock(project):
    write_bars(project.parent / "moved.npz", y_test=np.arange(20) % 3)
    set_params(project, data={"path": str(project.parent / "moved.npz")})
    assert stages_run(dvc(project, "repro", "train")) == {"plan", "project"}
    assert "moved" not in paths.LOCK.read_text()


def test_new_class_names_reach_the_checkpoint_without_training(project, monkeypatch):
    weights = paths.checkpoint("sola").read_bytes()
    set_params(project, data={"class_names": ["x", "y", "z"]})
    write_plan(read_params())
    run_here("project", project_stage)
    monkeypatch.setattr(Training, "run", None)
    run_here("train@sola", train, "sola")
    assert load(paths.checkpoint("sola")).class_names == ["x", "y", "z"]
    assert paths.checkpoint("sola").read_bytes() == weights


def test_an_interrupted_training_continues_to_the_same_bytes(project, monkeypatch):
    expected, epochs, real = paths.checkpoint("sola").read_bytes(), [], Training._epoch
    paths.checkpoint("sola").unlink()

    def stopped_once(self, epoch, bar):
        epochs.append(epoch)
        if epochs == [1, 2]:
            raise KeyboardInterrupt
        return real(self, epoch, bar)

    monkeypatch.setattr(Training, "_epoch", stopped_once)
    with pytest.raises(KeyboardInterrupt):
        run_here("train@sola", train, "sola")
    run_here("train@sola", train, "sola")
    assert epochs == [1, 2, 2] and paths.checkpoint("sola").read_bytes() == expected
    assert not [*paths.RESUME.iterdir()]


def test_the_written_mesh_is_the_one_that_is_read(project):
    arrays = dict(np.load(paths.ICOSPHERE))
    np.savez(paths.ICOSPHERE, **arrays | {"vertices": arrays["vertices"][::-1]})
    for arguments in ("project", project_stage), ("train@sola", train, "sola"):
        with pytest.raises(SphericalError, match="no checkpoint could rebuild it"):
            run_here(*arguments)


@pytest.mark.parametrize("forgotten", [paths.LOCK, paths.PRIVATE / "memo/cache.db"])
def test_a_removed_models_files_go_and_the_users_own_stay(project, forgotten):
    forgotten.unlink()
    shutil.copy(paths.checkpoint("gated"), paths.checkpoint("best"))
    paths.curve("gated").write_text("my notes")
    set_params(project, models={"only": ["sola"]}, evaluation={"rotation_seeds": [2]})
    write_plan(read_params())
    left = {path.name for path in project.glob("output/checkpoints/*")}
    assert left == {"sola.pt", "sola.json", "best.pt"} and paths.curve("gated").exists()
    assert [path.name for path in paths.PREDICTIONS.iterdir()] == ["canonical.npz"]


def test_an_experiment_publishes_nothing_and_puts_no_input_in_git(project, finished, tmp_path):
    picture = shutil.copy(project / "output/figures/examples.png", tmp_path)
    write_file(project / "output/figures/mine.png", "a user's own")
    finished[1].requests.clear()
    log = dvc(project, "exp", "run", "-S", "publish.bucket=hf://buckets/team/models/w")
    assert "nothing is published" in log and not finished[1].requests
    assert in_git(project, "output/report.md") and (project / "output/figures/mine.png").exists()
    assert not in_git(project, DATA) and not in_git(project, picture)


@pytest.mark.parametrize("how", ["--temp", "--queue"])
def test_an_experiment_in_a_copy_finds_untracked_data_and_leaves_it_out_of_git(project, how):
    dvc(project, "exp", "run", how, "-S", "data.seed=1", "project")
    if how == "--queue":
        python("-c", WORKER)
    (experiment,) = finished_experiments()
    assert "path: data/signals\n" in run("git", "diff", "HEAD", experiment.commit, "dvc.lock")
    assert not in_git(project, DATA)


def test_with_no_bucket_publish_says_how_to_set_one(project, capsys):
    set_params(project, publish={"bucket": None})
    write_plan(read_params())
    run_here("publish", publish)
    assert "set publish.bucket" in capsys.readouterr().out


def test_bad_params_stop_the_run_before_any_work(project):
    set_params(project, dim="wide", data={"limit": 20})
    log = dvc(project, "repro", check=False)
    assert stages_run(log) == {"plan"} and "dim: input should be" in log
    assert "Traceback" not in log and not run("git", "diff", "output")
