"""A grid of settings, as experiments on DVC's queue."""

import re
import time
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import psutil
from dvc.repo import Repo
from tqdm import tqdm

from spherical.errors import SphericalError
from spherical.files import read_yaml, sha256
from spherical.workflows.experiments import finished_experiments
from spherical.workflows.tools import DVC, cause, environment, require_project, run, share_cores

MAX_COMBINATIONS = 1000
SOURCES = ("dvc.yaml", "params.yaml", "spherical", "stages")
POLL_SECONDS = 2


def run_sweep(
    axes: list[str], models: list[str], seeds: list[str], jobs: int | None
) -> list[dict[str, Any]]:
    """Queue each combination that has not finished, wait for all, and say how each ended."""
    require_project()
    params = read_yaml(Path("params.yaml"))
    if unknown := [name for name in models if name not in params["models"]]:
        raise SphericalError(f"params.yaml has no model {unknown[0]}; it has {[*params['models']]}")
    jobs, threads = share_cores(jobs)
    others = [f"~models.{name}" for name in params["models"] if models and name not in models]
    combinations = _combinations(
        [*axes, *([f"training.seed={','.join(seeds)}"] if seeds else [])], params
    )

    # Queued runs see only what git tracks, so anything else that they need is copied in.
    data = Path(params["data"]["path"])
    inside = [str(data)] if not data.is_absolute() and ".." not in data.parts else []
    untracked = _source_files("--others")
    copied = [*untracked, *(path for path in inside if not run("git", "ls-files", "--", path))]
    shared = [*others, f"training.threads={threads}"]
    if not inside:
        shared.append(f"data.path='{data.resolve()}'")
    state = _fingerprint(data, others)
    names = {_name(settings, state): settings for settings in combinations}

    head = run("git", "rev-parse", "HEAD").strip()

    def finished() -> set[str]:
        return {exp.name for exp in finished_experiments() if exp.baseline == head} & set(names)

    done, queue = finished(), _queue()
    for name, settings in tqdm(names.items(), desc="queueing", disable=None):
        if name in done or queue.get(name) in ("Queued", "Running"):
            continue
        if queue.get(name) == "Failed":
            run(*DVC, "queue", "remove", name)
        options = [f"--set-param={setting}" for setting in [*shared, *settings]]
        options += [f"--copy-paths={path}" for path in copied]
        run(*DVC, "exp", "run", "--queue", "--name", name, *options, "metrics")

    with tqdm(total=len(names), desc="experiments", disable=None) as progress:
        while waiting := [
            s for n, s in _queue().items() if n in names and s in ("Queued", "Running")
        ]:
            # Workers leave when they find the queue empty, and die with the machine.
            if "Queued" in waiting and not _has_workers():
                run(*DVC, "queue", "start", "--jobs", str(jobs), env=environment(threads))
            progress.update(len(names) - len(waiting) - progress.n)
            time.sleep(POLL_SECONDS)
        progress.update(len(names) - progress.n)

    done = finished()
    return [
        {"experiment": name, "settings": settings, "status": "done" if name in done else "failed"}
        | {"cause": None if name in done else _failure(name)}
        for name, settings in names.items()
    ]


def _combinations(axes: list[str], params: dict[str, Any]) -> list[list[str]]:
    choices: dict[str, list[str]] = {}
    for axis in axes:
        key, _, values = axis.partition("=")
        if not re.fullmatch(r"[\w.-]+=[\w.+-]+(,[\w.+-]+)*", axis):
            raise SphericalError(
                f"expected KEY=VALUE,... with no spaces, as in lmax=2,4, not {axis!r}"
            )
        if key in choices:
            raise SphericalError(f"{key} is given twice")
        section: Any = params
        for part in key.split("."):
            if not isinstance(section, dict) or part not in section:
                raise SphericalError(f"params.yaml has no key {key}")
            section = section[part]
        choices[key] = [f"{key}={value}" for value in dict.fromkeys(values.split(","))]
    if (count := prod(map(len, choices.values()))) > MAX_COMBINATIONS:
        raise SphericalError(f"that is {count} combinations; the limit is {MAX_COMBINATIONS}")
    return [[*settings] for settings in product(*choices.values())]


def _source_files(*kinds: str) -> list[Path]:
    listing = run("git", "ls-files", "-z", "--exclude-standard", *kinds, *SOURCES)
    return [Path(name) for name in listing.split("\0")[:-1]]


def _fingerprint(data: Path, overrides: list[str]) -> str:
    """Changes with the code, the params and the data, so that no stale result counts as done."""
    sources = sorted(path for path in _source_files("--cached", "--others") if path.is_file())
    inputs = sorted(path for path in [data, *data.rglob("*")] if path.is_file())
    state = [sha256(path.read_bytes()) for path in sources], overrides
    return repr((state, [(str(p), p.stat().st_size, p.stat().st_mtime_ns) for p in inputs]))


def _name(settings: list[str], state: str) -> str:
    short = [re.sub(r"\W", "_", s.split("=")[0].split(".")[-1] + s.split("=")[1]) for s in settings]
    return "-".join([*short, sha256(repr((sorted(settings), state)).encode())[:6]])


def _queue() -> dict[str, str]:
    """The status of the newest task of each name."""
    with Repo() as repo:
        tasks = sorted(repo.experiments.celery_queue.status(), key=lambda task: task["timestamp"])
    # DVC lists a task as running for ever if its worker was killed.
    lost = None if _has_workers() else "Running"
    return {task["name"]: "Lost" if task["status"] == lost else task["status"] for task in tasks}


def _has_workers() -> bool:
    """DVC's own check is a ping, which a busy worker can miss."""
    return any(
        "queue-worker" in (process.info["cmdline"] or []) and process.info["cwd"] == str(Path.cwd())
        for process in psutil.process_iter(["cmdline", "cwd"])
    )


def _failure(name: str) -> str:
    try:
        return cause(run(*DVC, "queue", "logs", name))
    except SphericalError as error:
        return str(error)
