"""Whole reports with their figures, and what of them is published."""

import json
import re
import shutil

import numpy as np
import pytest
import torch

import spherical
from spherical.files import read_json, write_json
from spherical.hub.fetch import download_run
from spherical.hub.run import publish_run, run_files
from spherical.hub.settings import PRIVATE_FIGURES, PublishSettings
from spherical.report import data_figures
from spherical.report import run as reporting
from spherical.report.run import write_report
from tests.hub.conftest import URI, client  # noqa: F401
from tests.projects import python
from tests.report.runs import small_run

LINK = re.compile(r"(?<!\\)\]\(([^)#]+)\)")
RENDER = """
import json, sys
from pathlib import Path
from spherical.report.run import write_report
output, store, *rest = json.loads(sys.argv[1])
write_report(Path(output), Path(store), *rest)
assert "torch" not in sys.modules
"""
pytestmark = pytest.mark.process


def render(*arguments):
    """In a process of its own, to see that it needs no torch."""
    python("-c", RENDER, json.dumps(arguments, default=str))


def links(files):
    pages = (content.decode() for name, content in files.items() if name.endswith(".md"))
    return {link for page in pages for link in LINK.findall(page)}


def run_usage_example(output, monkeypatch, **inputs):
    (code,) = re.findall(r"```python\n(.*?)```", (output / "model_card.md").read_text(), re.S)
    monkeypatch.chdir(output)
    exec(code, inputs)
    return inputs


@pytest.fixture(scope="module")
def written(untrained):
    render(*untrained)
    return untrained[0]


def test_a_published_run_has_no_local_path_no_inputs_and_no_dead_link(written, client, tmp_path):  # noqa: F811
    (written / "figures/holiday.png").write_bytes(b"mine")
    message = publish_run(written, ["spectral"], PublishSettings(bucket=URI))
    assert message.startswith("Published") and "private bucket, no pictures" in message
    folder = tmp_path / "fetched"
    files = {p.relative_to(folder).as_posix(): p.read_bytes() for p in download_run(URI, folder)}
    assert not {"figures/holiday.png", *PRIVATE_FIGURES} & files.keys()
    assert links(files) <= files.keys() and "figures/errors.png" in links(files)
    assert not [name for name, content in files.items() if b"home_of_alice" in content]
    assert b"mine.npz" in files["report.md"] and b"## The inputs" not in files["report.md"]


@pytest.mark.parametrize("is_mnist", [False, True])
@pytest.mark.parametrize("pictures", [None, False, True])
def test_pictures_go_up_when_asked_for_or_else_for_mnist(written, tmp_path, is_mnist, pictures):
    output = shutil.copytree(written, tmp_path / "output")
    write_json(output / "data.json", read_json(output / "data.json") | {"is_mnist": is_mnist})
    files = run_files(output, ["spectral"], pictures)
    assert ("figures/examples.png" in files) == (is_mnist if pictures is None else pictures)
    assert links(files) <= files.keys()


def test_a_report_without_inputs_removes_their_picture(untrained, written, tmp_path, monkeypatch):
    output = shutil.copytree(written, tmp_path / "output")
    monkeypatch.setattr(reporting, "FIGURES", [data_figures.examples])
    write_report(output, *untrained[1:], inputs=False)
    assert not (output / "figures/examples.png").exists()
    assert "examples.png" not in (output / "report.md").read_text()


def test_the_usage_example_classifies_images(written, monkeypatch):
    names = run_usage_example(written, monkeypatch, images=np.zeros((3, 6, 6, 1), np.uint8))
    assert names["indices"].shape == (3,)


@pytest.mark.parametrize("task", ["regression", "segmentation", "field"])
def test_each_task_on_masked_winds_with_an_up(tmp_path, monkeypatch, task):
    grid, random = spherical.healpix(2, order="nested"), np.random.default_rng(0)
    values = random.standard_normal((20, len(grid), 3))
    values[:, :3, 0] = np.nan
    targets = {
        "regression": values[:, 5, :2],
        "segmentation": (values[..., 1] > 0).astype(int),
        "field": values[..., 1],
    }[task]
    np.savez(tmp_path / "winds.npz", x=values, y=targets)
    data = {"path": str(tmp_path / "winds.npz"), "grid": grid.spec, "vectors": [[1, 2]]}
    output, *rest = small_run(tmp_path, data | {"rotations": "polar"}, task=task)
    render(output, *rest)

    report = (output / "report.md").read_text()
    assert "Only turns about the pole were tested" in report and "any orientation" not in report
    assert "trivial baseline" in report and "figures/predictions.png" in report
    for page in output.glob("*.md"):
        assert not re.search(
            r"accuracy\b[^.]|60 rotations|icosahedral|None|\bnan", page.read_text()
        )
    files = run_files(output, ["spectral"], None)
    assert links(files) <= files.keys() and not files.keys() & PRIVATE_FIGURES
    names = run_usage_example(output, monkeypatch, values=values[:2], grid=grid)
    given = names["logits" if task == "segmentation" else "predictions"]
    assert len(given) == 2 and torch.isfinite(given).all()
