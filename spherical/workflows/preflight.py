"""Planning many variants of the params at once, with no training.

It runs as a process of its own in the project's folder, so that it imports what the stages will.
"""

import json
import pickle
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from spherical.errors import SphericalError, exit_on_error
from spherical.workflows.imports import is_installed
from spherical.workflows.memo import open_memo
from spherical.workflows.params import as_params
from spherical.workflows.plan import Planner
from spherical.workflows.stamps import summary

Tree = dict[str, Any]


def preflight(variants: list[Tree], stages: list[str]) -> Tree:
    """For each variant: its error, or its models' options and the summaries of these stamps."""
    with open_memo() as memo:
        planner = Planner(memo)
        plans = [_plan(planner, params, stages) for params in variants]
    here = Path.cwd()
    followed = (path.absolute() for path in planner.imports.files())
    own = [path.relative_to(here) for path in followed if path.is_relative_to(here)]
    return {"plans": plans, "code": [str(path) for path in own if not is_installed(path)]}


def _plan(planner: Planner, params: Tree, stages: list[str]) -> Tree:
    try:
        stamps = planner.stamps(as_params(params))
    except SphericalError as error:
        return {"error": str(error)}
    used = {
        name: summary(stamp) for name, stamp in stamps.items() if name.partition("@")[0] in stages
    }
    models = {name: stamps[f"train@{name}"]["settings"]["model"] for name in params["models"]}
    return {"stamps": used, "options": {k: [*v["options"]] for k, v in models.items()}}


if __name__ == "__main__":
    # A user's model may print.
    with exit_on_error(), redirect_stdout(sys.stderr):
        result = preflight(*pickle.load(sys.stdin.buffer))
    json.dump(result, sys.stdout)
