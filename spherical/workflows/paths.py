"""Where the stages keep their files. dvc.yaml names the same paths."""

import os
from pathlib import Path

PARAMS = Path("params.yaml")
LOCK = Path("dvc.lock")
PLAN = Path("data/plan")
ICOSPHERE = Path("data/icosphere.npz")
SIGNALS = Path("data/signals")
RESUME = Path("data/resume")
PREDICTIONS = Path("data/predictions")
TIMINGS = Path("data/timings.npz")
STUDY_DATA = Path("data/studies")
OUTPUT = Path("output")
SAMPLES = OUTPUT / "predictions.npz"
# What stays on this machine, shared by the workspace and its experiments.
PRIVATE = Path(".dvc/tmp/spherical")


def stamp(stage: str) -> Path:
    """The stamp of a stage, or of ``train@MODEL``."""
    return PLAN / f"{stage.replace('train@', 'models/')}.json"


def checkpoint(name: str) -> Path:
    return OUTPUT / "checkpoints" / f"{name}.pt"


def curve(name: str) -> Path:
    return OUTPUT / "curves" / f"{name}.json"


def trained_files(name: str) -> list[Path]:
    return [checkpoint(name), checkpoint(name).with_suffix(".json"), curve(name)]


def predictions(seed: int | None) -> Path:
    """The answers under a seed's rotations, or upright."""
    return PREDICTIONS / f"{'canonical' if seed is None else seed}.npz"


def workspace() -> Path:
    """The user's own folder, even from an experiment's copy of it, which lacks untracked data."""
    return repository() if Path(".dvc").is_dir() else Path.cwd()


def repository() -> Path:
    return Path(os.environ.get("DVC_ROOT", ".")).absolute()


def in_experiment() -> bool:
    return "DVC_EXP_BASELINE_REV" in os.environ
