"""Layers of spherical local attention."""

import math
from collections import OrderedDict
from dataclasses import replace
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from spherical.geometry.grid import Grid
from spherical.geometry.neighbourhoods import (
    Neighbourhood,
    radius_neighbourhood,
    radius_of_rings,
    ring_neighbourhood,
)
from spherical.geometry.transforms import synthesis
from spherical.layers.activation import GELU
from spherical.layers.attention import SoLALayer, Variant
from spherical.layers.normalisation import SphereNorm
from spherical.layers.pooling import SphereMean
from spherical.layers.sequence import QuickSequential
from spherical.layers.types import FIELD
from spherical.models.domain import Depth, Domain, Width

EMBEDDING_DEGREE = 3


class Residual(nn.Sequential):
    def forward(self, field: Tensor) -> Tensor:
        return field + super().forward(field)


class PositionEmbedding(nn.Module):
    """Adds a learned smooth field, which tells each vertex where it is."""

    input_type = output_type = FIELD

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
    radius_degrees: Annotated[float, Field(gt=0, le=180)] | None = None,
    taper: bool = True,
    bias: bool = False,
    residual: bool = False,
    position_embedding: bool = False,
) -> nn.Sequential:
    """``heads=None`` gives each channel a head of its own.

    ``radius_degrees`` sets the size of a neighbourhood. Without it, ``rings`` does: they are the
    mesh's on the icosphere and the Driscoll-Healy grid, and elsewhere a cap of as many points.
    """
    grid = domain.grid
    neighbourhood = _neighbourhood(domain, rings, radius_degrees, taper)
    body: OrderedDict[str, nn.Module] = OrderedDict()
    for number in range(1, layers + 1):
        inputs = domain.channels if number == 1 else dim
        layer = SoLALayer(neighbourhood, inputs, dim, heads or dim, variant, bias)
        body[f"attention{number}"] = Residual(layer) if residual and inputs in (1, dim) else layer
        if position_embedding and number == 1:
            body["position"] = PositionEmbedding(grid, dim)
        if number < layers:
            body[f"norm{number}"] = SphereNorm(grid)
        body[f"activation{number}"] = GELU()
    body["mean"] = SphereMean(grid)
    return QuickSequential(body)


def _neighbourhood(
    domain: Domain, rings: int, radius_degrees: float | None, taper: bool
) -> Neighbourhood:
    """Its size follows the model's home, so that the weights mean the same on another grid."""
    grid, home = domain.grid, domain.home or domain.grid
    if radius_degrees is not None:
        return radius_neighbourhood(grid, math.radians(radius_degrees), taper)
    if home.matches(domain.mesh) or home.spec["kind"] == "driscoll_healy":
        moved = not grid.matches(home)
        ring = ring_neighbourhood(domain.mesh, rings, taper, grid, thinned=moved)
        # The mesh's mean cosine centres the rings on the mesh, but on no other grid.
        return replace(ring, centred_locally=moved and home.matches(domain.mesh))
    return radius_neighbourhood(grid, radius_of_rings(home, rings), taper)
