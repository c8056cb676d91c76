"""The pages on sky maps, climate fields and brain surfaces, followed as a reader would."""

import re
import runpy
import shlex
import sys

import pytest
from PIL import Image

from spherical.cli import app
from spherical.files import parse_yaml, read_json
from tests.conftest import ROOT
from tests.projects import dvc, set_params

pytestmark = pytest.mark.process


def blocks(page, language):
    text = (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8").replace("\\\n", "")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def without_decimals(text):
    """The last digits may differ between machines, and the table's widths with them."""
    return re.sub(r"\.\d+|-{3,}", "", text).split()


@pytest.mark.parametrize(
    ("page", "split", "whole_pipeline"),
    [
        ("sky-maps", "within each class", False),
        ("climate-fields", "in order of time", False),
        ("brain-surfaces", "each subject whole", True),
    ],
)
def test_the_page_works(page, split, whole_pipeline, tmp_path, monkeypatch, capsys):
    def command(line):
        capsys.readouterr()
        app(shlex.split(line)[1:], standalone_mode=False)
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    command("spherical init .")
    exec("\n".join(blocks(page, "python")), {})
    assert Image.open(f"{page}.png").size == Image.open(ROOT / "docs" / f"{page}.png").size
    inspect, predict, evaluate = "".join(blocks(page, "sh")).splitlines()
    assert without_decimals(command(inspect)) == without_decimals(*blocks(page, "text"))

    params = parse_yaml(*blocks(page, "yaml"), page)
    set_params(tmp_path, models={"only": []})
    set_params(tmp_path, **params)
    quick = {"training": {"epochs": 3, "threads": 1}, "evaluation": {"rotation_seeds": [1]}}
    set_params(tmp_path, **quick, latency={"repeats": 10}, analysis={"audit_images": 2})
    if whole_pipeline:
        dvc(tmp_path, "repro", "report")
        assert "patient" in (tmp_path / "output/report.md").read_text(encoding="utf-8")
    else:
        for stage, *arguments in ["plan"], ["icosphere"], ["project"], ["train", "exact"]:
            monkeypatch.setattr(sys, "argv", [stage, *arguments])
            runpy.run_path(f"stages/{stage}.py", run_name="__main__")
    assert split in read_json(tmp_path / "data/signals/summary.json")["split"]

    assert "probability" in command(predict)
    [scores] = parse_yaml(command(f"{evaluate} --sets 1 --json"), "the output")
    assert min(scores["canonical_acc"], scores["rotated_acc"]) > 0.85
