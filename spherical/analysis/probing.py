"""Feeding a module band-limited inputs, and reading its outputs as coefficients."""

from collections.abc import Callable
from functools import lru_cache
from itertools import chain
from typing import Literal

import torch
from torch import Tensor, nn

from spherical.errors import SphericalError
from spherical.geometry.frames import tangent_frame
from spherical.geometry.grid import Grid
from spherical.geometry.harmonics import band_limit_of, harmonic_count
from spherical.geometry.transforms import analysis, require_resolved, synthesis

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


def tangent_coefficients(field: Tensor, grid: Grid, degree: int, fitted: int = 0) -> Tensor:
    """From vectors ``(points, batch, channels, 3)`` to gradient channels, then curl channels."""
    if field.ndim != 4 or (len(field), field.shape[-1]) != (len(grid), 3):
        raise SphericalError(
            f"expected vectors ({len(grid)}, batch, channels, 3), not shape {tuple(field.shape)}"
        )
    fitted = max(degree, fitted)
    require_resolved(grid, fitted, "degree")
    components = torch.einsum("apx,pbcx->apbc", torch.tensor(grid.tangent_axes), field.double())
    inverse = torch.tensor(tangent_frame(grid, fitted).pseudo_inverse)
    parts = torch.tensordot(inverse, components.flatten(0, 1), 1).chunk(2)
    return torch.cat(parts, dim=-1)[: harmonic_count(degree)]


@torch.no_grad()
def call(module: Function, values: Tensor, batch_first: bool = False) -> Tensor:
    """Run ``module`` in evaluation mode, in its own precision; the result is float64 on the CPU."""
    parts = [*module.modules()] if isinstance(module, nn.Module) else []
    tensors = chain(parts[0].parameters(), parts[0].buffers()) if parts else ()
    like = next((tensor for tensor in tensors if tensor.is_floating_point()), values)
    modes = [part.training for part in parts]
    for part in parts:
        part.training = False
    try:
        values = values.transpose(0, 1) if batch_first else values
        return module(values.to(like).contiguous()).cpu().double()
    finally:
        for part, mode in zip(parts, modes, strict=True):
            part.training = mode


def relative_error(actual: Tensor, expected: Tensor, scale: Tensor | None = None) -> float:
    """‖actual − expected‖ / ‖scale‖, where the scale defaults to ``expected``; 0 if they agree."""
    difference = (actual - expected).norm()
    return float(difference / (expected if scale is None else scale).norm()) if difference else 0.0


@lru_cache(maxsize=16)
def _transform(make: Callable[..., nn.Module], grid: Grid, *degrees: int) -> nn.Module:
    return make(grid, *degrees).double()
