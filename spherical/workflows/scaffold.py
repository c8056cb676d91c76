"""A new project, which uses the installed library."""

import shutil
import tempfile
from pathlib import Path

from spherical.errors import SphericalError
from spherical.workflows.tools import run

_PACKAGE = Path(__file__).parents[1]
# A wheel carries these files inside the package; in a checkout they lie around it.
TEMPLATE = _PACKAGE / "_project" if (_PACKAGE / "_project").is_dir() else _PACKAGE.parent
PROJECT_FILES = [
    *("params.yaml", "dvc.yaml", "stages", "data/mnist"),
    *(".dvc/.gitignore", ".dvc/config", ".dvc/plots", ".dvcignore", ".gitattributes", ".gitignore"),
]


def create_project(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SphericalError(f"{folder} is not an empty folder; nothing was written")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for path in PROJECT_FILES:
            (scratch / path).parent.mkdir(exist_ok=True)
            if (TEMPLATE / path).is_dir():
                ignore = shutil.ignore_patterns("__pycache__")
                shutil.copytree(TEMPLATE / path, scratch / path, ignore=ignore)
            else:
                shutil.copyfile(TEMPLATE / path, scratch / path)
        shutil.copyfile(Path(__file__).with_name("project_readme.md"), scratch / "README.md")
        (scratch / "models").mkdir()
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
