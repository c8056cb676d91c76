"""What the runner is given for one run, and what it gives back. Both may cross a network."""

from collections.abc import Generator
from typing import NamedTuple


class Needs(NamedTuple):
    cores: int
    gpus: int

    def __str__(self) -> str:
        return f"{self.cores} core(s){' and a GPU' * self.gpus}"


class Run(NamedTuple):
    key: str
    """Equal for runs with the same params, code and data."""
    files: dict[str, bytes]
    """params.yaml, dvc.yaml and the project's own code."""
    stamps: dict[str, dict[str, str]]
    """The summary of each stage's stamp when the run was checked."""
    targets: list[str]
    threads: int
    needs: Needs
    epochs: int
    """Of all its models together: a rough guide to its length."""
    host: str
    """The machine that checked it."""
    workspace: str
    """The project's folder, from which the data is found."""
    cache: str


class Outcome(NamedTuple):
    files: dict[str, bytes]
    """dvc.lock and all of output/."""
    error: str | None = None


# Each run's index and outcome, as it ends. Closing it drops the runs that have not ended.
Outcomes = Generator[tuple[int, Outcome], None, None]
