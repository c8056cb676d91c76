"""A fresh copy of the pipeline."""

import shutil
import tempfile
import tomllib
from pathlib import Path

from spherical.errors import SphericalError
from spherical.workflows.tools import run

PACKAGE = Path(__file__).parents[1]


def copy_project(source: Path, target: Path, package: Path, skip: tuple[str, ...] = ()) -> None:
    """Copy the package, and the files that pyproject.toml packs into a wheel beside it."""
    project = tomllib.loads((source / "pyproject.toml").read_text("utf-8"))
    names = project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    ignore = shutil.ignore_patterns("__pycache__", "_project")
    shutil.copytree(package, target / "spherical", ignore=ignore)
    for name in set(names) - set(skip):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        if (source / name).is_dir():
            shutil.copytree(source / name, target / name, ignore=ignore)
        else:
            shutil.copyfile(source / name, target / name)


def create_project(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SphericalError(f"{folder} is not an empty folder; nothing was written")
    # A wheel carries the project inside the package; in a checkout it lies around the package.
    source = PACKAGE / "_project" if (PACKAGE / "_project").is_dir() else PACKAGE.parent
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        copy_project(source, scratch, PACKAGE)
        run("git", "init", cwd=scratch)
        run("git", "add", "--all", cwd=scratch)
        # DVC's experiments need an author too, so a missing one is set for this repository.
        for key, fallback in ("user.name", "spherical"), ("user.email", "spherical@localhost"):
            if not run("git", "config", "--default", "", key, cwd=scratch).strip():
                run("git", "config", key, fallback, cwd=scratch)
        run("git", "commit", "--message", "Start from spherical init", cwd=scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for entry in scratch.iterdir():
            shutil.move(entry, folder)
