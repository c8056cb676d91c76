"""Resampling, rotating and plotting fields."""

from functools import partial
from io import BytesIO
from typing import Any

import numpy as np
import torch

import spherical
from benchmarks.jobs import Call, Job, MakeGrid, mesh, noise, scattered, sky, weather

GRIDS: dict[str, MakeGrid] = {
    "91 × 180": partial(weather, 91),
    "721 × 1440": partial(weather, 721),
    **{f"nside {nside}": partial(sky, nside) for nside in (24, 96, 256)},
    "nside 2,048": partial(sky, 2048, "nested"),
    **{f"icosphere of rank {rank}": partial(mesh, rank) for rank in (3, 4)},
    "163,842 points": partial(scattered, 163_842),
}


def resampling(count: int, source: str, target: str, holes: bool = False, **options: Any) -> Call:
    grids = GRIDS[source](), GRIDS[target]()
    values = noise(count, len(grids[0]))
    if holes:
        values[:, values.shape[1] // 3 : values.shape[1] // 2] = np.nan
    return lambda: spherical.resample(values, *grids, **options)


def rotating(count: int, degree: int) -> Call:
    from spherical.geometry.rotations import rotate_coefficients

    coefficients = torch.randn((degree + 1) ** 2, count, 1)
    return partial(rotate_coefficients, coefficients, spherical.random_rotations(count, 0))


def plotting(name: str) -> Call:
    values = noise(len(grid := GRIDS[name]()))
    return lambda: spherical.plot(values, grid).savefig(BytesIO())


def _resample(what: str, count: int, source: str, target: str, **options: Any) -> Job:
    given = f"{count} map{'s' * (count > 1)}, from {source} to {target}"
    return Job(what, given, partial(resampling, count, source, target, **options))


JOBS = [
    _resample("resample", 37, "nside 24", "91 × 180"),
    _resample("resample", 13, "721 × 1440", "nside 96"),
    _resample("resample", 13, "163,842 points", "icosphere of rank 4"),
    _resample("resample", 1, "nside 2,048", "nside 24"),
    _resample("resample, with gaps", 37, "91 × 180", "nside 24", holes=True),
    _resample("resample, with gaps", 1, "721 × 1440", "nside 96", holes=True),
    _resample("resample, with gaps", 1, "nside 2,048", "nside 24", holes=True),
    _resample("resample labels", 13, "721 × 1440", "nside 256", method="nearest"),
    *(
        Job("rotate", f"{count} sets of coefficients to degree {n}", partial(rotating, count, n))
        for count, n in [(37, 100), (5, 500)]
    ),
    *(
        Job("plot, and save as PNG", name, partial(plotting, name))
        for name in ("icosphere of rank 3", "721 × 1440", "nside 2,048")
    ),
]
