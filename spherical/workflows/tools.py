"""Running git and DVC."""

import os
import subprocess
import sys
from pathlib import Path

import psutil

from spherical.errors import SphericalError

DVC = (sys.executable, "-m", "dvc")


def environment(threads: int | None = None) -> dict[str, str]:
    """Stages call ``python``, which must be this one even if no environment is activated."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    limits = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(threads))
    return {**os.environ, "PATH": path, **(limits if threads else {})}


def run(
    *command: str, cwd: Path | None = None, env: dict[str, str] | None = None, given: bytes = b""
) -> str:
    done = subprocess.run(
        command, cwd=cwd, env=env or environment(), input=given, capture_output=True
    )
    if done.returncode:
        raise SphericalError(cause((done.stdout + done.stderr).decode(errors="replace")))
    return done.stdout.decode(errors="replace")


def cause(log: str) -> str:
    """A stage's own message if it left one, else the log's end."""
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    own = [line.removeprefix("error: ") for line in lines if line.startswith("error: ")]
    return " ".join(own or lines[-3:])


def require_project() -> None:
    if not (Path("dvc.yaml").is_file() and Path("params.yaml").is_file()):
        raise SphericalError(
            "run this in a project's top folder, beside dvc.yaml; `spherical init DIR` makes one"
        )


def share_cores(jobs: int | None) -> tuple[int, int]:
    """How many runs to start at a time, and how many threads each may use."""
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()
    jobs = jobs or cores
    return jobs, max(1, cores // jobs)
