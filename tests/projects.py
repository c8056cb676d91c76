"""Temporary copies of the project, and real processes in them."""

import subprocess
import sys

from spherical.files import read_yaml, write_json
from spherical.workflows.study import merged
from spherical.workflows.tools import environment


def python(*arguments, cwd=None, check=True, **variables):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=environment() | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    assert (done.returncode == 0) == check, done.stdout
    return done.stdout


def dvc(project, *arguments, check=True):
    return python("-m", "dvc", *arguments, cwd=project, check=check)


def stages_run(log):
    return {line.split("'")[1] for line in log.splitlines() if line.startswith("Running stage")}


def set_params(project, **overrides):
    write_json(project / "params.yaml", merged(read_yaml(project / "params.yaml"), overrides))


def shrink(project, models):
    """A few hundred digits, one epoch and one rotated set."""
    set_params(
        project,
        data={"limit": 300},
        training={"threads": 1, "epochs": 1},
        models={"only": models, **{name: {"training": {"epochs": 1}} for name in models}},
        evaluation={"rotation_seeds": [1]},
        latency={"repeats": 10},
        analysis={"audit_images": 2, "lens_images": 10},
    )
