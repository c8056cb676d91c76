"""Feeding a module band-limited inputs, and reading its outputs as coefficients."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any, Literal

import torch
from torch import Tensor, nn

from spherical.data.bands import ToCoefficients
from spherical.errors import SphericalError
from spherical.geometry.grid import Grid
from spherical.geometry.harmonics import band_limit_of, harmonic_count
from spherical.geometry.recomputed import built_in
from spherical.geometry.transforms import analysis, require_resolved, synthesis, tangent_analysis
from spherical.models.modes import evaluating

Output = Literal["invariant", "scalar", "tangent"]
Function = Callable[[Tensor], Tensor]


def random_coefficients(band_limit: int, count: int, channels: int, seed: int = 0) -> Tensor:
    """Signals of unit variance with equal power in each harmonic, in float64."""
    shape = (harmonic_count(band_limit), count, channels)
    noise = torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))
    return noise * (4 * torch.pi / shape[0]) ** 0.5


def to_field(coefficients: Tensor, grid: Grid) -> Tensor:
    return _transform(synthesis, grid, band_limit_of(len(coefficients)))(coefficients.double())


def to_coefficients(field: Tensor, grid: Grid, degree: int, fitted: int = 0) -> Tensor:
    if len(field) != len(grid):
        raise SphericalError(
            f"expected a field with {len(grid)} points first, not shape {tuple(field.shape)}"
        )
    return _transform(analysis, grid, degree, fitted)(field.double())


def channel_coefficients(
    field: Tensor, grid: Grid, degree: int, vectors: list[list[int]]
) -> Tensor:
    """As `to_coefficients`, but each pair of east and north becomes its gradient and its curl."""
    return _transform(ToCoefficients, grid, degree, tuple(map(tuple, vectors)))(field.double())


def tangent_coefficients(field: Tensor, grid: Grid, degree: int, fitted: int = 0) -> Tensor:
    """From vectors ``(points, batch, channels, 3)`` to gradient channels, then curl channels."""
    if field.ndim != 4 or (len(field), field.shape[-1]) != (len(grid), 3):
        raise SphericalError(
            f"expected vectors ({len(grid)}, batch, channels, 3), not shape {tuple(field.shape)}"
        )
    fitted = max(degree, fitted)
    require_resolved(grid, fitted, "degree")
    components = torch.einsum("apx,pbcx->apbc", torch.tensor(grid.tangent_axes), field.double())
    parts = _transform(tangent_analysis, grid, fitted)(components.flatten(0, 1)).chunk(2)
    return torch.cat(parts, dim=-1)[: harmonic_count(degree)]


@torch.no_grad()
def call(module: Function, values: Tensor, batch_first: bool = False) -> Tensor:
    """Run ``module`` in evaluation mode, in its own precision; the result is float64 on the CPU."""
    tensors = chain(module.parameters(), module.buffers()) if isinstance(module, nn.Module) else ()
    like = next((tensor for tensor in tensors if tensor.is_floating_point()), values)
    values = values.transpose(0, 1) if batch_first else values
    with evaluating(module) if isinstance(module, nn.Module) else nullcontext():
        return module(values.to(like).contiguous()).cpu().double()


@dataclass
class RelativeError:
    """‖actual − expected‖ / ‖expected‖, gathered a chunk at a time."""

    difference: float = 0.0
    scale: float = 0.0

    def add(self, actual: Tensor, expected: Tensor, scale: Tensor | None = None) -> None:
        self.difference += float((actual - expected).norm()) ** 2
        self.scale += float((expected if scale is None else scale).norm()) ** 2

    def __float__(self) -> float:
        # Where nothing was expected, all of what came is error.
        return (self.difference / (self.scale or self.difference or 1)) ** 0.5


def relative_error(actual: Tensor, expected: Tensor, scale: Tensor | None = None) -> float:
    """‖actual − expected‖ / ‖scale‖, where the scale defaults to ``expected``; 0 if they agree."""
    error = RelativeError()
    error.add(actual.detach(), expected.detach(), scale)
    return float(error)


def forget_transforms() -> None:
    """Free the tables of the grids that were probed last."""
    _transform.cache_clear()


@lru_cache(maxsize=4)
def _transform(make: Callable[..., nn.Module], grid: Grid, *options: Any) -> nn.Module:
    return built_in(torch.float64, make, grid, *options)
