"""Read the data, split it, put it on the sphere, and print what was read."""

from typing import Any

from spherical.workflows.mesh import read_mesh
from spherical.workflows.signals import write_signals
from spherical.workflows.stamps import run_stage


def main(task: str, projection: dict[str, Any]) -> None:
    print(write_signals(task, projection, read_mesh()))


if __name__ == "__main__":
    run_stage("project", main)
