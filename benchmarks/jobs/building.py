"""Building the tables of large transforms."""

from functools import partial

import torch

import spherical
from benchmarks.jobs import Call, Job, mesh
from benchmarks.jobs.fields import GRIDS


def transforming(name: str, lmax: int, spin: int) -> Call:
    from spherical.geometry import transforms

    grid, coefficients = GRIDS[name](), torch.randn((1 + spin) * (lmax + 1) ** 2, 1)
    up = transforms.tangent_synthesis if spin else transforms.synthesis
    down = transforms.tangent_analysis if spin else transforms.analysis
    return lambda: torch.nn.Sequential(up(grid, lmax), down(grid, lmax))(coefficients)


def convolving(rank: int, lmax: int) -> Call:
    """The mesh, both transforms and the filter."""
    layer = spherical.layers.SpectralConvLayer
    return lambda: layer(mesh(rank), 16, 16, lmax)


JOBS = [
    *(
        Job(
            "a spectral convolution",
            f"icosphere of rank {rank}, lmax {lmax}",
            partial(convolving, rank, lmax),
        )
        for rank, lmax in [(5, 62), (6, 126)]
    ),
    *(
        Job(
            "a synthesis and an analysis" + ", spin 1" * spin,
            f"{name}, lmax {lmax}",
            partial(transforming, name, lmax, spin),
        )
        for name, lmax, spin in [
            ("721 × 1440", 511, 0),
            ("721 × 1440", 255, 1),
            ("nside 256", 511, 0),
            ("163,842 points", 30, 0),
        ]
    ),
]
