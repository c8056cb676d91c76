"""From overrides of params.yaml to checked runs, for sweeps and studies alike."""

import json
import pickle
import re
import sys
from functools import reduce
from pathlib import Path
from socket import gethostname
from typing import NamedTuple

from dvc.config import Config

from spherical.config import SHARED_OPTIONS
from spherical.errors import SphericalError
from spherical.files import read_yaml
from spherical.workflows import paths
from spherical.workflows.memo import digest
from spherical.workflows.overrides import Tree, leaves, overridden, rewritten
from spherical.workflows.params import Params, as_params
from spherical.workflows.runs import Needs, Run
from spherical.workflows.tools import require_project, run

UP_TO_METRICS = ["icosphere", "project", "train", "evaluate", "metrics"]
# The settings that only a later stage reads.
READERS = {
    "analysis.audit_images": "audit",
    "analysis.lens_images": "lens",
    "latency.": "latency",
    "publish.": "publish",
}
NO_DEMANDS: Tree = {"needs": Needs(0, 0), "epochs": 0}


class Variant(NamedTuple):
    run: Run
    error: str | None
    """Why `plan` refuses it."""
    idle: list[str]
    """The keys of its overrides that would have no effect."""


def project_params() -> Tree:
    require_project()
    as_params(params := read_yaml(paths.PARAMS))
    return params


def checked_variants(
    overrides: list[list[Tree]], threads: int, extra_stages: list[str], remote: bool = False
) -> list[Variant]:
    """A variant for each list of overrides, which are applied in turn. Nothing is trained.

    Runs stop at `metrics` and the ``extra_stages``, and use so many ``threads`` unless told others.
    """
    base = overridden(project_params(), {"training": {"threads": threads}})
    variants = [reduce(overridden, steps, base) for steps in overrides]
    if remote:
        for params in variants:
            _require_portable(params)
    stages = [*UP_TO_METRICS, *extra_stages]
    request = pickle.dumps((variants, stages))
    answer = json.loads(run(sys.executable, "-m", "spherical.workflows.preflight", given=request))
    code, original = _project_code(answer["code"]), paths.PARAMS.read_bytes()
    shared: Tree = {
        "targets": ["metrics", *extra_stages],
        "threads": threads,
        "host": gethostname(),
        "workspace": str(Path.cwd()),
        "cache": str(Config(".dvc")["cache"].get("dir") or Path(".dvc/cache").absolute()),
    }
    return [
        Variant(
            Run(
                key=digest(plan, repr(params), code["dvc.yaml"].hex()),
                files=code | {str(paths.PARAMS): rewritten(original, params).encode()},
                stamps=plan.get("stamps", {}),
                **shared | (NO_DEMANDS if "error" in plan else _demands(as_params(params))),
            ),
            plan.get("error"),
            [] if "error" in plan else idle_keys(steps, params, plan["options"], stages),
        )
        for steps, params, plan in zip(overrides, variants, answer["plans"], strict=True)
    ]


def idle_keys(
    overrides: list[Tree], params: Tree, options: dict[str, list[str]], stages: list[str]
) -> list[str]:
    entries = {name: as_params(params).entry(name) for name in options}

    def takes_effect(key: str) -> bool:
        if key in SHARED_OPTIONS:
            return any(key in options[n] and key not in own.options for n, own in entries.items())
        if key.startswith("training."):
            return any(key.partition(".")[2] not in own.training for own in entries.values())
        return all(stage in stages for start, stage in READERS.items() if key.startswith(start))

    return [key for step in overrides for key, _ in leaves(step) if not takes_effect(key)]


def _demands(params: Params) -> Tree:
    trainings = [params.training_of(name) for name in params.models]
    # The stages after training use the shared setting.
    cores = max(each.threads for each in [params.training, *trainings])
    gpus = int(any(each.device != "cpu" for each in trainings))
    return {"needs": Needs(cores, gpus), "epochs": sum(each.epochs for each in trainings)}


def _require_portable(params: Tree) -> None:
    for key, value in leaves(params):
        # Ray would carry it to the nodes, and keeps the command line in its logs.
        if key == "data.url" and re.search(r"//[^/]*@|\?", str(value)):
            raise SphericalError(
                "data.url has a user or a query, which may hold a token, so it is not sent to a "
                "cluster; download the files into the project, and name them in data.path"
            )
        if key.endswith("training.device") and ":" in str(value):
            raise SphericalError(f"{key}: on a cluster, use cuda, since Ray picks each run's GPU")


def _project_code(followed: list[str]) -> dict[str, bytes]:
    """As it is now, so that an edit during a long sweep reaches none of its runs."""
    patterns = "stages/**/*.py", "spherical/**/*.py", "spherical/**/*.j2", "dvc.yaml"
    files = {*map(Path, followed), *(path for each in patterns for path in Path().glob(each))}
    return {path.as_posix(): path.read_bytes() for path in sorted(files)}
