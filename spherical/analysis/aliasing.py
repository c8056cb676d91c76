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
from spherical.geometry.quadrature import quadrature
from spherical.geometry.transforms import require_resolved

# Differences below this are float32 rounding.
ROUNDING = 1e-5


class Aliasing(NamedTuple):
    error: float
    """Between the layer and its continuous operator, both projected to the output band."""
    truncation: float
    """The share of the continuous output's norm that lies beyond that band."""
    uncertainty: float
    """Between the two fine grids that stand in for the sphere."""

    @property
    def converged(self) -> bool:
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

    grids = [grid, *fine_grids(grid, max(band_limit, out_band))]
    return compare_fields([run(points) for points in grids], grids, out_band, band_limit)


def fine_grids(grid: Grid, band_limit: int) -> list[Grid]:
    """Two quadratures, with at least four and eight times as many points as ``grid``."""
    degree = max(59, 5 * band_limit, math.ceil(math.sqrt(12 * len(grid))))
    return [quadrature(degree), quadrature(math.floor(degree * math.sqrt(2)))]


def compare_fields(fields: list[Tensor], grids: list[Grid], out_band: int, fitted: int) -> Aliasing:
    """For a layer's output on its own grid and on the two `fine_grids`."""
    outputs = [to_coefficients(f, g, out_band, fitted) for f, g in zip(fields, grids, strict=True)]
    root = torch.tensor(grids[-1].weights).sqrt()[:, None]
    kept = to_field(outputs[-1], grids[-1])
    return compare(outputs, relative_error(root * kept.flatten(1), root * fields[-1].flatten(1)))


def compare(outputs: list[Tensor], truncation: float = 0.0) -> Aliasing:
    coarse, fine, finest = outputs
    return Aliasing(relative_error(coarse, finest), truncation, relative_error(fine, finest))
