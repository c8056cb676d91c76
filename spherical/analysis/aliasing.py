"""Aliasing: how far a layer on a grid is from the operator on the sphere that it stands for."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from spherical.analysis.probing import (
    Function,
    call,
    random_coefficients,
    relative_error,
    to_coefficients,
    to_field,
)
from spherical.geometry.frames import Frame
from spherical.geometry.grid import Grid
from spherical.geometry.healpix import healpix
from spherical.geometry.quadrature import LEBEDEV_DEGREES, quadrature
from spherical.geometry.transforms import require_resolved

# Differences below this are float32 rounding.
ROUNDING = 1e-5
# The two grids that stand in for the sphere have at least so many times a layer's own points.
REFINEMENTS = (4, 8)
# The first of them is exact to this degree at the least.
LOWEST_DEGREE = 59


class Aliasing(NamedTuple):
    error: float
    """Between the layer and its continuous operator, both projected to the output band."""
    truncation: float
    """The share of the continuous output's norm that lies beyond that band."""
    uncertainty: float
    """Between the two fine grids that stand in for the sphere."""

    @property
    def converged(self) -> bool:
        """Whether the reference is settled well enough for ``error`` to be trusted."""
        return self.uncertainty <= max(min(self.error / 4, 0.05), ROUNDING)


def signal_aliasing(samples: np.ndarray, frame: Frame) -> float:
    """‖f − T T⁺ f‖ / ‖f‖, for f sampled finely enough on the frame's own points."""
    values = np.asarray(samples, float).reshape(len(frame.weights), -1)
    root = np.sqrt(frame.weights)[:, None]
    held = frame.synthesis @ (frame.pseudo_inverse @ values)
    return relative_error(torch.tensor(root * held), torch.tensor(root * values))


def aliasing_error(
    build: Callable[[Grid], Function],
    grid: Grid,
    *,
    band_limit: int = 4,
    out_band: int | None = None,
    channels: int = 1,
    batch_first: bool = False,
    seed: int = 0,
) -> Aliasing:
    """Compare ``build(grid)`` with the same layer built on much finer grids, on random inputs.

    The layer maps scalar fields to scalar fields. The finer copies get its state dict.

    Returns:
        The layer's ``error``, its ``truncation``, and the ``uncertainty`` of the reference.

    >>> coarse = aliasing_error(lambda grid: torch.square, quadrature(8))
    >>> exact = aliasing_error(lambda grid: torch.square, quadrature(12))
    >>> coarse.error > 0.1, exact.error < 1e-12
    (True, True)
    """
    require_resolved(grid, band_limit, "band_limit")
    out_band = band_limit if out_band is None else out_band
    inputs = random_coefficients(band_limit, 8, channels, seed)
    original = build(grid)

    def run(points: Grid) -> Tensor:
        layer = original if points is grid else build(points)
        if isinstance(original, nn.Module) and isinstance(layer, nn.Module):
            layer.load_state_dict(original.state_dict())
        field = call(layer, to_field(inputs, points), batch_first)
        return field.transpose(0, 1) if batch_first else field

    outputs = []
    band = max(band_limit, out_band)
    for points in [grid, *(fine_grid(grid, band, refinement) for refinement in REFINEMENTS)]:
        field = run(points)
        outputs.append(to_coefficients(field, points, out_band, band_limit))
    own, fine, finest = outputs
    lost = relative_error(*kept_and_whole(finest, field, points))
    return Aliasing(relative_error(own, finest), lost, relative_error(fine, finest))


def fine_grid(grid: Grid, band: int, refinement: int) -> Grid:
    """A grid with at least ``refinement`` times the points of ``grid``, evenly spread."""
    degree = _grid_degree(grid, band, refinement)
    if degree <= LEBEDEV_DEGREES[-1]:
        return quadrature(degree)
    # As many points as a Lebedev grid would have. A Gauss grid crowds them at its poles, where
    # a neighbourhood would hold thousands.
    return healpix(math.ceil(degree / 6), order="ring")


def fine_points(grid: Grid, band: int, refinement: int) -> int:
    """About how many points `fine_grid` would have, without making it."""
    return _grid_degree(grid, band, refinement) ** 2 // 3


def _grid_degree(grid: Grid, band: int, refinement: int) -> int:
    return fine_degree(max(5 * band, math.ceil(math.sqrt(12 * len(grid)))), refinement)


def fine_degree(first: int, refinement: int) -> int:
    """The degree of a reference, given that of the first."""
    return math.floor(max(LOWEST_DEGREE, first) * math.sqrt(refinement / REFINEMENTS[0]))


def kept_and_whole(kept: Tensor, field: Tensor, grid: Grid) -> tuple[Tensor, Tensor]:
    """The field of the coefficients ``kept``, and ``field``, weighted so that norms go by area."""
    root = torch.tensor(grid.weights).sqrt()[:, None]
    return to_field(kept, grid).flatten(1).mul_(root), root * field.flatten(1)
