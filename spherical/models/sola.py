"""Layers of spherical local attention."""

from collections import OrderedDict

import torch
from torch import Tensor, nn

from spherical.geometry.grid import Grid
from spherical.geometry.neighbourhoods import ring_neighbourhood
from spherical.geometry.transforms import synthesis
from spherical.layers.attention import SoLALayer, Variant
from spherical.layers.normalisation import SphereNorm
from spherical.layers.pooling import SphereMean
from spherical.models.domain import Depth, Domain, Width

EMBEDDING_DEGREE = 3


class Residual(nn.Sequential):
    def forward(self, field: Tensor) -> Tensor:
        return field + super().forward(field)


class PositionEmbedding(nn.Module):
    """Adds a learned smooth field, which tells each vertex where it is."""

    def __init__(self, grid: Grid, channels: int) -> None:
        super().__init__()
        self.coefficients = nn.Parameter(torch.randn((EMBEDDING_DEGREE + 1) ** 2, 1, channels) / 2)
        self.synthesis = synthesis(grid, EMBEDDING_DEGREE)

    def forward(self, field: Tensor) -> Tensor:
        return field + self.synthesis(self.coefficients)


def build(
    domain: Domain,
    *,
    dim: Width = 16,
    layers: Depth = 2,
    variant: Variant = "linear",
    heads: Width | None = None,
    rings: Depth = 2,
    taper: bool = True,
    bias: bool = False,
    residual: bool = False,
    position_embedding: bool = False,
) -> nn.Sequential:
    """``heads=None`` gives each channel a head of its own."""
    grid = domain.grid
    neighbourhood = ring_neighbourhood(domain.mesh, rings, taper, grid)
    body: OrderedDict[str, nn.Module] = OrderedDict()
    for number in range(1, layers + 1):
        inputs = domain.channels if number == 1 else dim
        layer = SoLALayer(neighbourhood, inputs, dim, heads or dim, variant, bias)
        body[f"attention{number}"] = Residual(layer) if residual and inputs in (1, dim) else layer
        if position_embedding and number == 1:
            body["position"] = PositionEmbedding(grid, dim)
        if number < layers:
            body[f"norm{number}"] = SphereNorm(grid)
        body[f"activation{number}"] = nn.GELU()
    body["mean"] = SphereMean(grid)
    return nn.Sequential(body)
