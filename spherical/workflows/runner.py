"""Running the pipeline on other params, in a scratch copy that shares the project's DVC cache."""

import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from pathlib import Path
from socket import gethostname

from dvc.config import Config
from tqdm import tqdm

from spherical.errors import SphericalError
from spherical.files import read_json, write_file
from spherical.workflows import memo, paths, tools
from spherical.workflows.cluster import Cluster
from spherical.workflows.runs import Outcome, Outcomes, Run
from spherical.workflows.stamps import summary

# What a run writes for itself, and so must not reach in the workspace.
OWN = {
    *(paths.LOCK, paths.PLAN, paths.ICOSPHERE, paths.SIGNALS, paths.PREDICTIONS, paths.TIMINGS),
    *(paths.OUTPUT, Path(".git")),
}


def execute_all(
    runs: list[Run], jobs: int | None, cluster: Cluster | None, label: str
) -> Iterator[tuple[int, Outcome]]:
    """Each run's index and outcome, as it ends."""
    if runs:
        ordered = {index: runs[index] for index in starting_order(runs)}
        ended = cluster.outcomes(execute, ordered, jobs) if cluster else _here(ordered, jobs)
        with closing(ended):
            yield from tqdm(ended, label, len(runs), unit="run", disable=None)


def starting_order(runs: list[Run]) -> list[int]:
    """First one run of each projection, which the others then find in the cache. Long runs go
    before short ones, so that no core ends much later than the rest."""
    by_length = sorted(range(len(runs)), key=lambda index: -runs[index].epochs)
    leaders: dict[str, int] = {}
    for index in by_length:
        leaders.setdefault(str([runs[index].stamps[s] for s in ("icosphere", "project")]), index)
    return [*dict.fromkeys([*leaders.values(), *by_length])]


def _here(runs: dict[int, Run], jobs: int | None) -> Outcomes:
    pool = ThreadPoolExecutor(tools.share_cores(jobs)[0])
    try:
        indices = {pool.submit(execute, run): index for index, run in runs.items()}
        for future in as_completed(indices):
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
        if gethostname() != run.host:
            variables[memo.FOLDER] = f"memo-{gethostname()}"
        try:
            env = tools.environment(run.threads) | variables
            tools.run(*tools.DVC, "repro", *run.targets, cwd=copy, env=env)
        except SphericalError as error:
            return Outcome({}, str(error))
        for stage, expected in run.stamps.items():
            if change := _change(expected, summary(read_json(copy / paths.stamp(stage)))):
                return Outcome({}, f"`{stage}` is not as it was checked on {run.host}: {change}")
        written = filter(Path.is_file, [copy / paths.LOCK, *(copy / paths.OUTPUT).rglob("*")])
        files = {path.relative_to(copy).as_posix(): path.read_bytes() for path in written}
    shutil.rmtree(home, ignore_errors=True)
    return Outcome(files)


def _change(before: dict[str, str], now: dict[str, str]) -> str | None:
    for key in before | now:
        if before.get(key) != now.get(key):
            return f"{key} is {now.get(key, 'missing')}, not {before.get(key, 'missing')}"
    return None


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
