"""Imports run one way, and the docs lead somewhere."""

import ast
import re

from tests.conftest import ROOT

# Each may import only those before it. Modules at the package's top stand apart.
ORDER = ["ops", "geometry", "data layers", "tasks", "models", "training", "analysis"]
LEVELS = {name: level for level, names in enumerate(ORDER) for name in names.split()}
BELOW_ALL = {"config", "errors", "files", "lazy", "limits"}


def imported(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_run_one_way():
    upward = [
        (str(path.relative_to(ROOT)), module)
        for package, level in LEVELS.items()
        for path in (ROOT / "spherical" / package).rglob("*.py")
        for module in imported(path)
        if module.startswith("spherical.")
        and (target := module.split(".")[1]) not in {package, *BELOW_ALL}
        and LEVELS.get(target, len(ORDER)) >= level
    ]
    assert not upward


def test_only_the_workflows_know_of_dvc_and_nothing_of_the_stages():
    users = {
        (module.split(".")[0], path.relative_to(ROOT / "spherical").parts[0])
        for path in (ROOT / "spherical").rglob("*.py")
        for module in imported(path)
        if module.split(".")[0] in ("dvc", "stages")
    }
    assert users == {("dvc", "workflows")}


def test_every_link_in_the_docs_leads_to_a_file_and_a_heading():
    broken = []
    for page in ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md"):
        prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)
        for name, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", prose):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, name, anchor))
    assert not broken


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
