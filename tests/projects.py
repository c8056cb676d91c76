"""Temporary copies of the project, and real processes in them."""

import subprocess
import sys

import numpy as np

from spherical.files import read_yaml, write_json
from spherical.workflows.overrides import merged
from spherical.workflows.tools import environment, run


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


def write_bars(path, seed=0, **replaced):
    """Small noisy images of one, two or three bars, with a test set of their own."""
    generator, arrays = np.random.default_rng(seed), {}
    for part, count in ("train", 60), ("test", 20):
        labels = np.arange(count) % 4 % 3
        images = generator.integers(0, 60, (count, 8, 8), np.uint8)
        for bar in range(3):
            images[labels >= bar, 1 + 2 * bar] += 190
        arrays |= {f"x_{part}": images, f"y_{part}": labels}
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, **arrays | replaced)


def shrink(project, models):
    """Untracked data in a new folder, a coarse mesh, two epochs and one rotated set."""
    write_bars(project / "datasets/private.npz")
    set_params(
        project,
        rank=1,
        dim=4,
        lmax=2,
        data={"path": "datasets/private.npz"},
        projection={"band_limit": 4},
        training={"threads": 1, "epochs": 2, "batch_size": 16},
        models={"only": models, **{name: {"training": {"epochs": 2}} for name in models}},
        evaluation={"rotation_seeds": [1]},
        latency={"repeats": 10},
        analysis={"audit_images": 2, "lens_images": 6},
    )


def in_git(project, path):
    """Whether git holds this file's contents anywhere, in a commit or not."""
    blob = run("git", "hash-object", str(path), cwd=project).strip()
    return blob in run("git", "cat-file", "--batch-all-objects", "--batch-check", cwd=project)
