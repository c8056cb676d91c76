"""Running a stage from its stamp, which `plan` wrote: its settings, its code and its libraries."""

from collections.abc import Callable
from typing import Any

from diskcache import Cache

from spherical.errors import SphericalError, exit_on_error
from spherical.files import read_json
from spherical.workflows import paths
from spherical.workflows.imports import Imports
from spherical.workflows.memo import digest, open_memo

# The memo's key for the folders that models put on `sys.path` themselves.
ADDED_FOLDERS = "added folders"


def project_imports(memo: Cache) -> Imports:
    return Imports(memo, memo.get(ADDED_FOLDERS, []))


def run_stage(stage: str, main: Callable[..., None], *arguments: str) -> None:
    """Call ``main`` with the command's arguments, and the stage's settings as keywords."""
    with exit_on_error():
        main(*arguments, **read_stamp(stage)["settings"])


def read_stamp(stage: str) -> dict[str, Any]:
    if not paths.stamp(stage).is_file():
        raise SphericalError(f"{paths.stamp(stage)} is missing; `dvc repro plan` writes it")
    stamp = read_json(paths.stamp(stage))
    with open_memo() as memo:
        changed = project_imports(memo).changed(stamp["code"] | stamp.get("model_code", {}))
    if changed:
        raise changed_since_plan(changed[0])
    return stamp


def summary(stamp: dict[str, Any]) -> dict[str, str]:
    """Short, but enough to say in what two stamps differ."""
    return stamp["libraries"] | {
        f"the checksum of its {part}": digest(value) for part, value in stamp.items()
    }


def changed_since_plan(what: str) -> SphericalError:
    """To go on would put results in DVC's cache under a stamp that does not describe them."""
    return SphericalError(f"{what} has changed since `plan` ran; run `dvc repro` again")
