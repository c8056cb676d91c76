"""The public names, and the pages that teach them."""

import ast
import runpy
import shutil
from pathlib import Path

import pytest

import spherical
from tests.conftest import FIXTURES, ROOT, python_blocks


def run_page(page):
    names = {}
    exec("\n".join(python_blocks(page)), names)
    return names


def test_every_public_name_is_offered_and_is_declared_where_it_lives():
    tree = ast.parse(Path(spherical.__file__).read_text())
    (typed,) = [node for node in tree.body if isinstance(node, ast.If)]
    homes = {node.names[0].name: node.module for node in typed.body}
    assert sorted(homes) == dir(spherical) and {"fit", "read", "plot", "layers"} <= set(homes)
    for name in set(homes) - {"layers"}:
        assert getattr(spherical, name).__module__ == homes[name]
    with pytest.raises(AttributeError, match="no attribute 'train'"):
        spherical.train  # noqa: B018


def test_the_api_reference_is_that_of_todays_docstrings():
    page = runpy.run_path(str(ROOT / "docs/build_api.py"))["page"]()
    assert page == (ROOT / "docs/api.md").read_text("utf-8"), "run python docs/build_api.py"


def test_the_tutorial_does_what_it_says(tmp_path, monkeypatch):
    shutil.copytree(FIXTURES, tmp_path / "output/checkpoints")
    monkeypatch.chdir(tmp_path)
    names = run_page("tutorial")
    assert names["figures"]["rotated_acc"] > 0.95 and names["errors"]["generic"] < 1e-5
    assert names["layers"]["conv1"]["generic"] < 1e-5 < names["layers"]["activation1"]["generic"]
    assert spherical.load("shapes.pt").class_names == ["cross", "ring"]


def test_the_example_of_a_field_learns_and_moves():
    names = run_page("tasks")
    assert names["figures"]["rotated_error"] < 0.1 * names["figures"]["baseline_error"]
    assert names["predicted"].shape == (50, 3072, 1)
