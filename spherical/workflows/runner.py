"""Running the pipeline on other params, in a scratch copy that shares the project's DVC cache."""

import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

from dvc.config import Config
from tqdm import tqdm

from spherical.errors import SphericalError
from spherical.files import read_json, write_file
from spherical.workflows import paths, tools
from spherical.workflows.stamps import summary

# What a run writes for itself, and so must not reach in the workspace.
OWN = {
    *(paths.LOCK, paths.PLAN, paths.ICOSPHERE, paths.SIGNALS, paths.PREDICTIONS, paths.TIMINGS),
    *(paths.OUTPUT, Path(".git")),
}


class Run(NamedTuple):
    key: str
    """Equal for runs with the same params, code and data."""
    files: dict[str, bytes]
    """params.yaml, dvc.yaml and the project's own code."""
    stamps: dict[str, dict[str, str]]
    """The summary of each stage's stamp when the run was checked."""
    targets: list[str]
    threads: int
    workspace: str
    """The project's folder, from which the data is found."""
    cache: str


class Outcome(NamedTuple):
    files: dict[str, bytes]
    """dvc.lock and all of output/."""
    error: str | None = None


def execute_all(runs: list[Run], jobs: int, label: str) -> Iterator[tuple[int, Outcome]]:
    """Each run's index and outcome, as it ends."""
    pool = ThreadPoolExecutor(jobs)
    try:
        indices = {pool.submit(execute, run): index for index, run in enumerate(runs)}
        for future in tqdm(as_completed(indices), label, len(runs), unit="run", disable=None):
            yield indices.pop(future), future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def execute(run: Run) -> Outcome:
    """A repeat takes finished stages from the cache, and continues an interrupted training."""
    home = Path(run.workspace, paths.PRIVATE, "runs", run.key)
    (home / "resume").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        copy = Path(scratch, "project")
        _lay_out(run, copy, home / "resume")
        variables = {"DVC_ROOT": run.workspace, "DVC_SITE_CACHE_DIR": str(Path(scratch, "site"))}
        try:
            env = tools.environment(run.threads) | variables
            tools.run(*tools.DVC, "repro", *run.targets, cwd=copy, env=env)
        except SphericalError as error:
            return Outcome({}, str(error))
        for stage, expected in run.stamps.items():
            if summary(read_json(copy / paths.stamp(stage))) != expected:
                return Outcome({}, f"the data or a library that `{stage}` uses changed meanwhile")
        written = filter(Path.is_file, [copy / paths.LOCK, *(copy / paths.OUTPUT).rglob("*")])
        files = {path.relative_to(copy).as_posix(): path.read_bytes() for path in written}
    shutil.rmtree(home, ignore_errors=True)
    return Outcome(files)


def _lay_out(run: Run, copy: Path, resume: Path) -> None:
    for name, content in run.files.items():
        write_file(copy / name, content)
    for folder in ".dvc", paths.RESUME.parent:
        (copy / folder).mkdir(exist_ok=True)
    (copy / paths.RESUME).symlink_to(resume)
    with Config.init(copy / ".dvc").edit() as config:
        config["core"] = {"no_scm": True, "analytics": False, "check_update": False}
        # Links, so that a large data set is not copied for each run.
        config["cache"] = {"dir": run.cache, "type": "reflink,hardlink,symlink,copy"}
    # A model may open a file that lies beside its code.
    laid = [*map(Path, run.files), paths.RESUME]
    for parent in {parent for path in laid for parent in path.parents}:
        for entry in Path(run.workspace, parent).glob("*"):
            path = parent / entry.name
            if not (path in OWN or entry.name == "__pycache__" or (copy / path).exists()):
                (copy / path).symlink_to(entry)
