"""What users do with the library, as jobs that each run in a fresh process and an empty folder."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import spherical

Call = Callable[[], object]
MakeGrid = Callable[[], "spherical.Grid"]


class Job(NamedTuple):
    what: str
    given: str
    ready: Callable[[], Call]
    """Makes the input, and returns the call to time."""
    files: Call | None = None
    """Writes the job's files beforehand, in another process."""


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def weather(rows: int) -> "spherical.Grid":
    """With both poles, as reanalyses have it."""
    return spherical.latlon(np.linspace(90, -90, rows), np.arange(2 * rows - 2) * 180 / (rows - 1))


def spiral(count: int) -> np.ndarray:
    """Points with even gaps and no symmetry, as the sphere of a brain has them."""
    height, around = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * 2.399963
    radius = np.sqrt(1 - height**2)
    return np.stack([radius * np.cos(around), radius * np.sin(around), height], 1, dtype=np.float32)


def scattered(count: int) -> "spherical.Grid":
    return spherical.points(spiral(count))


def sky(nside: int, order: str = "ring") -> "spherical.Grid":
    return spherical.healpix(nside, order)


def mesh(rank: int) -> "spherical.Grid":
    return spherical.icosphere(rank)
