"""DVC does not follow imports, so dvc.yaml must list what each stage imports."""

from pathlib import Path

import pytest

from spherical.files import read_yaml
from stages.imports import imported_files
from stages.params import read_params
from stages.plan import checked_recipe
from tests.conftest import ROOT

STAGES = {
    name: stage.get("do", stage) for name, stage in read_yaml(ROOT / "dvc.yaml")["stages"].items()
}


@pytest.fixture(autouse=True)
def in_the_project(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.mark.parametrize("name", STAGES)
def test_deps_cover_imports(name):
    module, deps = STAGES[name]["cmd"].split()[2], STAGES[name]["deps"]
    files = {path for path in imported_files(module) if path.name != "__init__.py"}
    assert Path("spherical/errors.py") in files
    assert not {path for path in files if not any(path.is_relative_to(dep) for dep in deps)}


def test_a_recipe_names_just_the_sources_of_its_model():
    params = read_params()
    sources = {name: checked_recipe(params, name)["sources"] for name in params.models}
    assert [name for name in sources if "spherical/layers/attention.py" in sources[name]] == [
        "sola"
    ]
    assert "spherical/geometry/neighbourhoods.py" in sources["sola"]
    assert "spherical/models/mlp.py" in sources["mlp_aug"]


def test_the_library_knows_nothing_of_the_stages():
    modules = [".".join(path.with_suffix("").parts) for path in Path("spherical").rglob("*.py")]
    assert {path.parts[0] for module in modules for path in imported_files(module)} == {"spherical"}
