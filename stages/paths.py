"""Where the stages keep their files. dvc.yaml names the same paths."""

from pathlib import Path

PLAN = Path("data/plan")
ICOSPHERE = Path("data/icosphere.npz")
SIGNALS = Path("data/signals")
PREDICTIONS = Path("data/predictions")
TIMINGS = Path("data/timings.npz")
OUTPUT = Path("output")
CHECKPOINTS = OUTPUT / "checkpoints"


def checkpoint(name: str) -> Path:
    return CHECKPOINTS / f"{name}.pt"
