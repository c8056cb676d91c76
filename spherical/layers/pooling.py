"""From fields and coefficients to invariant features ``(batch, channels)``."""

import math

from torch import Tensor, nn

from spherical.geometry.grid import Grid
from spherical.geometry.transforms import DenseMatrix
from spherical.layers.types import COEFFICIENTS, FIELD, INVARIANT
from spherical.ops.algebra import mean_square


class SphereMean(DenseMatrix):
    """The mean of a field, weighted by area."""

    input_type, output_type = FIELD, INVARIANT

    def __init__(self, grid: Grid) -> None:
        super().__init__(grid.weights[None] / grid.weights.sum())

    def forward(self, field: Tensor) -> Tensor:
        return self.matrix.mm(field.flatten(1)).view(*field.shape[1:])


class CoefficientMean(nn.Module):
    """The mean of a field, read from its coefficient of degree 0."""

    input_type, output_type = COEFFICIENTS, INVARIANT

    def forward(self, coefficients: Tensor) -> Tensor:
        return coefficients[0] / math.sqrt(4 * math.pi)


def lost_share(coefficients: Tensor, energy: Tensor) -> float:
    """The share of a field's norm that its coefficients miss, given the integral of its square."""
    return float((1 - coefficients.square().sum() / energy).clamp(min=0).sqrt()) if energy else 0.0


class LogPower(nn.Module):
    """The logarithm of each field's mean square, with a floor that keeps it smooth at zero."""

    input_type, output_type = COEFFICIENTS, INVARIANT

    def forward(self, coefficients: Tensor) -> Tensor:
        return (mean_square(coefficients) + 1e-2).log()
