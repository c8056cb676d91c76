"""A baseline: a U-shaped Chebyshev graph network, after DeepSphere (arXiv:2012.15000)."""

import math
from collections import OrderedDict
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from torch import Tensor, nn

from spherical.geometry.grid import Grid
from spherical.geometry.healpix import healpix
from spherical.geometry.neighbourhoods import radius_neighbourhood
from spherical.layers.chebyshev import ChebyshevConv, scaled_laplacian
from spherical.layers.levels import u_shape
from spherical.layers.pooling import SphereMean
from spherical.layers.sparse import SparseMatrix
from spherical.models.domain import Depth, Domain, Width

# In steps between points: how far an edge reaches, and how far a change of level does.
EDGE_STEPS, POOLING_STEPS = 2.0, 1.2


class FieldNorm(nn.BatchNorm1d):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.flatten(0, 1)).view_as(input)


def build(
    domain: Domain,
    *,
    widths: Annotated[list[Width], Field(min_length=1, max_length=12)] = [8, 16, 32],  # noqa: B006
    depth: Depth = 1,
    order: Depth = 3,
) -> nn.Sequential:
    """``widths`` has the channels of each level, and ``order`` is the polynomials' degree.

    The first level is the model's own grid, and each next one a HEALPix grid with about a quarter
    of the points. Distances follow the model's home, so the weights mean the same on a finer grid.
    """
    grid, home = domain.grid, domain.home or domain.grid
    coarser = range(1, len(widths))
    grids = [grid, *(_coarser(max(len(grid), len(home)), level) for level in coarser)]
    counts = [len(home), *(len(_coarser(len(home), level)) for level in coarser)]
    steps = [math.sqrt(4 * math.pi / count) for count in counts]
    laplacians = [
        scaled_laplacian(radius_neighbourhood(points, min(EDGE_STEPS * step, math.pi)))
        for points, step in zip(grids, steps, strict=True)
    ]

    def layer(level: int, inputs: int, outputs: int) -> nn.Module:
        convolution = ChebyshevConv(laplacians[level], inputs, outputs, order)
        return nn.Sequential(convolution, FieldNorm(outputs), nn.ReLU())

    def detour(level: int, inner: nn.Module) -> nn.Module:
        fine, coarse, radius = grids[level], grids[level + 1], POOLING_STEPS * steps[level + 1]
        return nn.Sequential(
            averaging(fine, coarse, radius), inner, averaging(coarse, fine, radius)
        )

    levels = u_shape(domain.channels, widths, depth, layer, detour)
    return nn.Sequential(OrderedDict(levels=levels, mean=SphereMean(grid)))


def averaging(source: Grid, target: Grid, radius: float) -> SparseMatrix:
    """Each target takes the mean of the sources within ``radius``, by area and by nearness."""
    chord = 2 * math.sin(radius / 2)
    near = KDTree(target.points).sparse_distance_matrix(
        KDTree(source.points), chord, output_type="ndarray"
    )
    weights = (1 - near["v"] / chord) * source.weights[near["j"]]
    # Scattered points may leave a target with no source, and then it gets zero.
    weights /= np.bincount(near["i"], weights).clip(min=1e-30)[near["i"]]
    return SparseMatrix(csr_array((weights, (near["i"], near["j"])), (len(target), len(source))))


def _coarser(points: int, level: int) -> Grid:
    return healpix(max(1, round(math.sqrt(points / 12) / 2**level)))
