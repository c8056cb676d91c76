"""Filling a field's gaps smoothly, so that a fit of its harmonics does not ring."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from spherical.geometry.grid import PIECE, Grid, in_pieces, pieces
from spherical.geometry.harmonics import degrees
from spherical.geometry.healpix import Healpix, healpix
from spherical.geometry.recomputed import built_in
from spherical.geometry.transforms import analysis, synthesis

# Each smooths the filling a little further in from the gaps' edges.
STEPS = 16
# Those steps take two transforms each. So on more points than this, they run on blocks of points.
FINE_POINTS = 2**22
# The blocks are HEALPix pixels: of the first nside for bands up to the second, and else of that.
BLOCK_NSIDES = 128, 256


def fill_gaps(
    columns: np.ndarray,
    missing: np.ndarray,
    grid: Grid,
    lmax: int,
    build: Callable[..., nn.Module] = built_in,
) -> None:
    """Overwrite the ``missing`` values of ``(points, columns)``, for a fit up to ``lmax``.

    A column with no value at all becomes zero. ``build`` may remember the transforms.
    """
    columns[:, missing.all(axis=0)] = 0
    if not len(holed := np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0))):
        return
    if len(grid) > FINE_POINTS:
        blocks = healpix(BLOCK_NSIDES[lmax > BLOCK_NSIDES[1]], "nested")
        block_of = _blocks_of(grid, blocks)
        means = np.stack([_means(columns[:, c], missing[:, c], block_of, blocks) for c in holed], 1)
        _fill(means, np.isnan(means), blocks, min(lmax, blocks.nside), build)
        for column, values in zip(holed, means.T, strict=True):
            columns[missing[:, column], column] = values[block_of[missing[:, column]]]
    else:
        part = columns.take(holed, axis=1)
        _fill(part, missing.take(holed, axis=1), grid, lmax, build)
        columns[:, holed] = part


def _fill(
    columns: np.ndarray, missing: np.ndarray, grid: Grid, lmax: int, build: Callable[..., nn.Module]
) -> None:
    if not missing.any():
        return
    _fill_from_nearest(columns, missing, grid)
    field = torch.from_numpy(columns)
    fit, back = (build(field.dtype, make, grid, lmax) for make in (analysis, synthesis))
    smooth_share = 1 - (field.new_tensor(degrees(lmax))[:, None] / (lmax + 1)) ** 4
    holes = torch.from_numpy(missing).to(field.dtype)

    def bending(values: Tensor) -> Tensor:
        return back(smooth_share * fit(values)).neg_().add_(values).mul_(holes)

    # Conjugate gradients on the values in the gaps, since a crease at an edge would ring far into
    # the known values. Float32 would spend its digits on an offset.
    areas = field.new_tensor(grid.weights)
    residual = bending(field.mean(dim=0) - field)
    direction, size = residual.clone(), areas @ residual.square()
    for _ in range(STEPS):
        bent = bending(direction)
        stride = (size / (areas @ (direction * bent))).nan_to_num(0, 0, 0)
        field.addcmul_(stride, direction)
        residual.addcmul_(stride, bent, value=-1)
        before, size = size, areas @ residual.square()
        direction.mul_((size / before).nan_to_num(0, 0, 0)).add_(residual)


def _fill_from_nearest(columns: np.ndarray, missing: np.ndarray, grid: Grid) -> None:
    from scipy.spatial import KDTree

    alike: dict[bytes, list[int]] = {}
    for column in np.flatnonzero(missing.any(axis=0)):
        alike.setdefault(np.packbits(missing[:, column]).tobytes(), []).append(int(column))
    for group in alike.values():
        holes, known = (np.flatnonzero(missing[:, group[0]] == side) for side in (True, False))
        tree = KDTree(grid.points[known], balanced_tree=False, compact_nodes=False)
        # Deep in a hole, an exact search is slow and any near value will do.
        nearest = known[tree.query(grid.points[holes], eps=0.2)[1]]
        columns[holes[:, None], group] = columns[nearest[:, None], group]


def _blocks_of(grid: Grid, blocks: Healpix) -> np.ndarray:
    """The number of each point's block."""
    if isinstance(grid, Healpix) and grid.nside.bit_count() == 1:
        numbers = np.arange(len(grid), dtype=np.int32) if grid.nested else grid.nested_numbers
        return numbers // (len(grid) // len(blocks))
    return in_pieces(lambda rows: blocks.nearest(grid.at(rows)).astype(np.int32), len(grid))


def _means(
    values: np.ndarray, missing: np.ndarray, block_of: np.ndarray, blocks: Grid
) -> np.ndarray:
    """Of each block's known values, or NaN if it has none."""
    sums, counts = np.zeros((2, len(blocks)))
    for rows in pieces(len(values), 128 * PIECE):
        known = ~missing[rows]
        numbers = block_of[rows][known]
        sums += np.bincount(numbers, values[rows][known], len(blocks))
        counts += np.bincount(numbers, minlength=len(blocks))
    return (sums / np.where(counts, counts, np.nan)).astype(values.dtype)
