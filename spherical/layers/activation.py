"""Pointwise activations of band-limited fields, with their aliasing under control."""

import math
from collections.abc import Callable

from torch import Tensor, nn

from spherical.geometry.grid import Grid
from spherical.geometry.quadrature import quadrature
from spherical.geometry.transforms import analysis, synthesis
from spherical.layers.types import ANY, FIELD, coefficients_type
from spherical.ops.gelu import gelu


class GELU(nn.Module):
    """``nn.GELU``, but quicker on a CPU."""

    input_type = output_type = ANY

    def forward(self, field: Tensor) -> Tensor:
        return gelu(field)


class BandAnalysis(nn.Module):
    """From a field on ``grid`` to its coefficients up to ``lmax``, by least squares.

    ``band_limit`` is the input's band, where that exceeds ``lmax``.
    """

    def __init__(self, grid: Grid, lmax: int, band_limit: int = 0) -> None:
        super().__init__()
        self.input_type, self.output_type = FIELD, coefficients_type(lmax)
        self.analysis = analysis(grid, lmax, band_limit)

    def forward(self, field: Tensor) -> Tensor:
        return self.analysis(field)


class OversampledActivation(nn.Module):
    """Upsample coefficients, activate, and project back down to ``lmax``, as a CNO layer does.

    The grid resolves ``oversampling`` times the band. A polynomial of degree p is free of
    aliasing from ``oversampling = (p + 1) / 2`` on; any other function only approaches that.

    Args:
        function: Acts on each value of a field.
        lmax: The band of the input and the output.
        oversampling: How many times that band the grid resolves.
        grid_for: Gives a grid that is exact to a degree. In a model, pass ``domain.quadrature``.

    >>> import torch
    >>> OversampledActivation(torch.square, 6, oversampling=1.5)(torch.randn(49, 8, 3)).shape
    torch.Size([49, 8, 3])
    """

    def __init__(
        self,
        function: Callable[[Tensor], Tensor],
        lmax: int,
        oversampling: float = 2,
        grid_for: Callable[[int], Grid] = quadrature,
    ) -> None:
        super().__init__()
        self.input_type = self.output_type = coefficients_type(lmax)
        self.grid = grid = grid_for(math.ceil(2 * oversampling * lmax))
        self.upsample = synthesis(grid, lmax)
        self.function = function
        self.project = analysis(grid, lmax)

    def forward(self, coefficients: Tensor) -> Tensor:
        return self.project(self.function(self.upsample(coefficients)))

    def truncation(self, coefficients: Tensor) -> float:
        """The share of the activated field's norm that projecting it down discards."""
        field = self.function(self.upsample(coefficients))
        parts = (field - self.upsample(self.project(field)), field)
        areas = field.new_tensor(self.grid.weights)
        lost, whole = (areas @ part.square().flatten(1).sum(dim=1) for part in parts)
        return float(lost / whole) ** 0.5 if whole else 0.0
