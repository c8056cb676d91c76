"""Train one model."""

import sys
from typing import Any

from spherical.workflows.mesh import read_mesh
from spherical.workflows.stamps import run_stage
from spherical.workflows.training import train_model


def main(name: str, model: dict[str, Any], training: dict[str, Any]) -> None:
    train_model(name, model, training, read_mesh())


if __name__ == "__main__":
    run_stage(f"train@{sys.argv[1]}", main, sys.argv[1])
