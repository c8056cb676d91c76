"""Fitting an architecture's body to a task."""

import torch
from torch import Tensor, nn

from spherical.errors import SphericalError
from spherical.geometry.harmonics import band_limit_of
from spherical.geometry.transforms import synthesis
from spherical.layers.pooling import CoefficientMean, SphereMean
from spherical.layers.types import FIELD, output_type
from spherical.models.config import ModelConfig
from spherical.models.domain import Domain
from spherical.models.lookup import Build


def make_body(build: Build, domain: Domain, config: ModelConfig) -> nn.Sequential:
    """For a target at each point, the layers from the pooling on are left out."""
    body = build(domain, **config.options)
    if not domain.dense:
        return body
    given = FIELD
    for position, layer in enumerate(body):
        if (given := output_type(layer, given)).kind == "invariant":
            if any(True for _ in body[position:].parameters()):
                raise _only_features(config)
            return body[:position]
    return body


class BesideInput(nn.Module):
    """The body's output on the grid, and beside it the input at each point."""

    def __init__(self, to_grid: nn.Module) -> None:
        super().__init__()
        self.to_grid = to_grid

    def forward(self, values: Tensor, field: Tensor) -> Tensor:
        return torch.cat([self.to_grid(values), field], dim=-1)


class Pooled(nn.Module):
    def __init__(self, mean: nn.Module) -> None:
        super().__init__()
        self.mean = mean

    def forward(self, values: Tensor, field: Tensor) -> Tensor:
        return self.mean(values)


def make_neck(
    body: nn.Sequential, trial: Tensor, domain: Domain, config: ModelConfig
) -> nn.Module | None:
    """What goes between the head and a body that gave ``trial`` for a batch of two."""
    if trial.ndim == 2 and len(trial) == 2:
        if domain.dense:
            raise _only_features(config)
        return None
    kind = output_type(body, FIELD).kind
    if (
        trial.ndim != 3
        or trial.shape[1] != 2
        or (kind == "field" and len(trial) != len(domain.grid))
    ):
        raise SphericalError(
            f"the last layer of {config.name} must give features (batch, features), a field "
            f"(points, batch, channels) or coefficients, but gives {tuple(trial.shape)}"
        )
    if not domain.dense:
        return Pooled(SphereMean(domain.grid) if kind == "field" else CoefficientMean())
    if kind == "field":
        return BesideInput(nn.Identity())
    return BesideInput(synthesis(domain.grid, band_limit_of(len(trial))))


def _only_features(config: ModelConfig) -> SphericalError:
    return SphericalError(
        f"{config.name} gives features of the whole sphere, but task: {config.task} needs a field"
    )
