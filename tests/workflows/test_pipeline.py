"""The real `dvc repro`, on a few hundred digits, in a project made by `spherical init`."""

import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from spherical.files import read_json
from spherical.workflows.tools import DVC, environment, run
from tests.conftest import MODELS, ROOT
from tests.loopback_hub import LoopbackHub
from tests.projects import dvc, python, set_params, shrink, stages_run

pytestmark = pytest.mark.xdist_group("pipeline")
NAMES = ["<b>0</b>", "a|b", "$x^$", *"345678"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A whole run, with the model that the docs add, published to a loopback Hub."""
    folder = tmp_path_factory.mktemp("pipeline")
    project = folder / "a project"
    python("-m", "spherical", "init", project)
    page = (ROOT / "docs/your-own-model.md").read_text()
    (project / "spherical/models/gated.py").write_text(
        re.findall(r"```python\n(.*?)```", page, re.S)[0]
    )
    entry = re.findall(r"```yaml\nmodels:\n(.*?)```", page, re.S)[0]
    params = project / "params.yaml"
    params.write_text(params.read_text().replace("\nmodels:\n", "\nmodels:\n" + entry))
    shrink(project, [*MODELS, "gated"])
    set_params(
        project, data={"class_names": NAMES}, publish={"bucket": "hf://buckets/team/models/v"}
    )
    with LoopbackHub(folder / "hub") as hub, pytest.MonkeyPatch.context() as patch:
        for key, value in hub.environment().items():
            patch.setenv(key, value)
        dvc(project, "repro")
        run("git", "add", "--all", cwd=project)
        run("git", "commit", "--message", "Run", cwd=project)
        yield project, hub


@pytest.fixture
def project(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "copy")


def results(project):
    paths = [project / "output/metrics.json", *project.glob("output/checkpoints/*")]
    return {path.name: path.read_bytes() for path in paths}


def test_a_run_reports_every_model_and_publishes(finished):
    project, hub = finished
    metrics = read_json(project / "output/metrics.json")
    assert {name: metrics[name]["params"] for name in MODELS[:4]} == dict(
        zip(MODELS, [2057, 973, 1001, 1001], strict=False)
    )
    assert metrics["exact"]["params"] <= 2057
    assert set(read_json(project / "output/audit.json")) == {*MODELS, "gated"}
    report = (project / "output/report.md").read_text()
    for name, row in metrics.items():
        assert f"| `{name}` | {row['params']} | {100 * row['canonical_acc']:.2f} |" in report
    assert r"\<b\>0\</b\>, a\|b, \$x^\$" in report
    published = {path.split("/", 3)[-1] for path in hub.batches[0]}
    for link in re.findall(r"\]\((.*?)\)", report + (project / "output/details.md").read_text()):
        assert (project / "output" / link).is_file() and link in published
    assert {"README.md", "checkpoints/gated.pt", "checkpoints/exact.json"} <= published


def test_with_nothing_changed_only_publish_runs(finished):
    log = dvc(finished[0], "repro")
    assert stages_run(log) == {"publish"} and "Already published" in log


def test_editing_lmax_retrains_only_what_uses_it(project):
    set_params(project, lmax=4, models={"only": ["spectral", "sola", "mlp", "mlp_aug", "exact"]})
    assert json.loads(dvc(project, "params", "diff", "--json"))["params.yaml"]["lmax"]["new"] == 4
    trained = {stage for stage in stages_run(dvc(project, "repro", "metrics")) if "@" in stage}
    assert trained == {"train@spectral", "evaluate@1"}
    changes = json.loads(dvc(project, "metrics", "diff", "--json"))["output/metrics.json"]
    assert changes["spectral.params"]["new"] == 1513 and not any(
        key.startswith("sola") for key in changes
    )


def test_an_experiment_uploads_nothing(project, finished):
    finished[1].requests.clear()
    log = dvc(project, "exp", "run", "-S", "publish.bucket=hf://buckets/team/models/w")
    assert "nothing is published" in log and not finished[1].requests


def test_with_no_bucket_publish_says_how_to_set_one(project):
    set_params(project, publish={"bucket": None})
    assert "set publish.bucket" in python("-m", "stages.publish", cwd=project)


def test_bad_params_stop_the_run_before_any_work(project):
    before = results(project)
    set_params(project, lmax=12, data={"limit": 200})
    log = dvc(project, "repro", check=False)
    assert stages_run(log) == {"plan"} and "cannot resolve lmax 12" in log
    assert "Traceback" not in log and results(project) == before


def test_kills_and_a_failed_write_end_in_the_same_bytes(project):
    expected = results(project)
    shutil.rmtree(project / ".dvc/cache")
    for path in ("data/signals", "data/predictions", "output/checkpoints"):
        shutil.rmtree(project / path)
    (project / "output/metrics.json").unlink()

    # No file may grow past 1 kB, as on a full disk.
    limited = "import resource, runpy; resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024)); "
    limited += "runpy.run_module('stages.project', run_name='__main__')"
    assert "File too large" in python("-B", "-c", limited, cwd=project, check=False)
    assert not [*project.glob("data/signals/*")]

    # Each kill comes as soon as the stage has written something, and before DVC records it.
    for sign in ("data/signals/*", "output/checkpoints/sola.pt", "data/predictions/*"):
        command = [*DVC, "repro", "metrics"]
        with subprocess.Popen(
            command, cwd=project, env=environment(), start_new_session=True
        ) as process:
            while not [*project.glob(sign)]:
                with pytest.raises(subprocess.TimeoutExpired):
                    process.wait(0.005)
            os.killpg(process.pid, signal.SIGKILL)
    dvc(project, "repro", "metrics")
    assert results(project) == expected


def test_a_local_remote_shares_checkpoints(project, tmp_path):
    dvc(project, "remote", "add", "--default", "shared", tmp_path / "remote")
    dvc(project, "push")
    run("git", "commit", "--all", "--message", "Add a remote", cwd=project)
    run("git", "clone", str(project), str(tmp_path / "clone"))
    dvc(tmp_path / "clone", "pull")
    assert results(tmp_path / "clone") == results(project)
