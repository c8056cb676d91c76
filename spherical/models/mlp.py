"""A perceptron applied at each vertex: the baseline that is not equivariant."""

from collections import OrderedDict

import torch
from torch import Tensor, nn

from spherical.geometry.grid import Grid
from spherical.geometry.tables import TableModule
from spherical.layers.activation import GELU
from spherical.layers.linear import PointwiseLinear
from spherical.layers.normalisation import SphereNorm
from spherical.layers.pooling import SphereMean
from spherical.layers.sequence import QuickSequential
from spherical.layers.types import FIELD
from spherical.models.domain import Domain, Width


class PositionalLinear(TableModule):
    """A linear map of each vertex's values and its (x, y, z)."""

    input_type = output_type = FIELD
    positions: Tensor

    def __init__(self, grid: Grid, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = PointwiseLinear(in_channels + 3, out_channels)
        # Scaled to unit variance, like the values.
        self.register_table("positions", 3**0.5 * grid.points[:, None])

    def forward(self, field: Tensor) -> Tensor:
        return self.linear(
            torch.cat([field, self.positions.expand(-1, field.shape[1], -1)], dim=-1)
        )


def build(
    domain: Domain, *, dim: Width = 16, position: bool = True, standardise: bool = True
) -> nn.Sequential:
    """With ``standardise``, the two middle layers are standardised over the sphere.

    That is a vertex's only news of the rest. Without ``position``, the weights that it would
    have had go to biases, so the count of parameters stays the same.
    """
    grid, channels = domain.grid, domain.channels
    first = PositionalLinear(grid, channels, dim) if position else PointwiseLinear(channels, dim)
    body = OrderedDict[str, nn.Module](linear1=first, activation1=GELU())
    for number in (2, 3, 4):
        body[f"linear{number}"] = PointwiseLinear(dim, dim, bias=not position)
        if standardise and number < 4:
            body[f"norm{number}"] = SphereNorm(grid)
        body[f"activation{number}"] = GELU()
    body["mean"] = SphereMean(grid)
    return QuickSequential(body)
