"""The folder that holds a data set once it is split and projected."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spherical.data.sources import Sources
from spherical.errors import SphericalError

SOURCES, TARGETS = "sources.npy", "targets.npy"
CONFIG, SUMMARY, EXAMPLES = "config.json", "summary.json", "examples.npz"


class Split(NamedTuple):
    inputs: Sources
    targets: np.ndarray


def open_split(folder: Path, name: str) -> Split:
    """The ``train``, ``validation`` or ``test`` set. Its inputs, and any maps, stay on disk."""
    targets = np.load(folder / name / TARGETS, mmap_mode="r")
    return Split(
        Sources.open(folder / name / SOURCES), targets if targets.ndim > 1 else np.array(targets)
    )


@contextmanager
def writing(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder, whose files take their places in ``folder`` if the block succeeds."""
    scratch, is_new = folder / ".partial", not folder.exists()
    # A process that was killed may have left one.
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    try:
        yield scratch
        names = [path.relative_to(scratch) for path in scratch.rglob("*") if path.is_file()]
        # All the old files go first, so that an interruption cannot mix them with new ones.
        for name in names:
            (folder / name).unlink(missing_ok=True)
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            (scratch / name).replace(folder / name)
        is_new = False
    finally:
        shutil.rmtree(folder if is_new else scratch)


def require_space(folder: Path, size: int, what: str) -> None:
    if size > (free := shutil.disk_usage(folder).free):
        raise SphericalError(
            f"{what} needs {size / 2**30:,.1f} GiB of disk space in {folder.parent}, but "
            f"{free / 2**30:,.1f} GiB are free. Make room, or set data.limit"
        )
