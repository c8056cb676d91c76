"""Activating fields of several spins together: to a grid, a function at each point, and back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from spherical.errors import SphericalError
from spherical.ops.algebra import mean_square, mix_first_axis
from spherical.ops.cpu.chain import Record, activation_record
from spherical.ops.folded import Folded
from spherical.ops.torch_private import has_hooks


@dataclass(slots=True)
class ActivateSpins:
    """A step of a `Chain`."""

    weights: tuple[Tensor]
    """A bias that is added to the scalar fields."""
    up: list[Any]
    """Each spin's synthesis."""
    down: list[Any]
    """Each spin's analysis."""
    counts: tuple[int, int]
    """The harmonics in and out."""
    waves: Tensor
    """``(bearings, components)``: the value of each component's wave at each bearing."""
    floors: Tensor
    """Added to a mean square before its root divides: over the bearings, and over the sphere."""
    quadratic: bool
    """Add products to the input, in place of rectifying it. They are defined for spin 1."""
    normalise: bool
    tables: list[Tensor] = field(init=False)

    def checked(self, shape: Sequence[int]) -> tuple[int, int, int]:
        channels = self.waves.shape[1] * self.weights[0].numel()
        if len(shape) != 3 or shape[0] != self.counts[0] or shape[2] != channels:
            raise SphericalError(
                f"expected coefficients ({self.counts[0]}, batch, {channels}), not {tuple(shape)}"
            )
        return self.counts[1], shape[1], channels

    def with_torch(self, values: Tensor, *weights: Tensor) -> Tensor:
        values = self.biased(values, *weights)
        result = self.projected(self.activated(values))
        if self.quadratic:
            # Not on the grid, which would drop the vector channels of degree 0. Padding may crop.
            result = result + pad(values, (0, 0, 0, 0, 0, self.counts[1] - self.counts[0]))
        return result * (mean_square(result) + self.floors[1]).rsqrt() if self.normalise else result

    def biased(self, values: Tensor, bias: Tensor) -> Tensor:
        padding = 0, values.shape[2] - bias.shape[0], 0, 0, 0, self.counts[0] - 1
        return values + pad(bias[None, None] * math.sqrt(4 * math.pi), padding)

    def activated(self, values: Tensor) -> Tensor:
        """Fields ``(components, points, batch, width)``."""
        scalar, *rest = values.chunk(self.waves.shape[1], dim=-1)
        parts = [self.up[0](scalar)]
        for up, gradient, curl in zip(self.up[1:], rest[::2], rest[1::2], strict=True):
            parts += up(torch.cat([gradient, curl])).chunk(2)
        if self.quadratic:
            h, south, east = parts
            half = h / 2
            power = torch.addcmul(torch.addcmul(h * h, south, south), east, east)
            return torch.stack([power / 2, half * south, half * east])
        samples = mix_first_axis(self.waves, torch.stack(parts))
        squares = samples * samples
        samples = samples + squares * (squares.mean(dim=0) + self.floors[0]).rsqrt()
        return mix_first_axis(self.waves.T / len(self.waves), samples)

    def projected(self, fields: Tensor) -> Tensor:
        parts = [self.down[0](fields[0])]
        for spin, down in enumerate(self.down[1:]):
            parts += down(fields[2 * spin + 1 : 2 * spin + 3].flatten(0, 1)).chunk(2)
        return torch.cat(parts, dim=-1)

    def suits_loop(self) -> bool:
        tables, spins = [self.waves, self.floors], self.waves.shape[1] // 2 + 1
        for transforms, count in (self.up, self.counts[0]), (self.down, self.counts[1]):
            if len(transforms) != spins or has_hooks(*transforms):
                return False
            for spin, transform in enumerate(transforms):
                # A tangent field has two components.
                parts = 2 if spin else 1
                if not isinstance(transform, Folded):
                    return False
                if transform.shape != (parts * self.up[0].shape[0], parts * count):
                    return False
                tables += transform.loop_tables
        self.tables = tables
        return self.weights[0].ndim == 1

    def constants(self) -> Sequence[Tensor]:
        return self.waves, *self.tables[2::3]

    def record(self, *weights: Tensor) -> Record:
        points = self.up[0].shape[0]
        return activation_record(
            weights[0], self.tables, self.counts, points, self.quadratic, self.normalise
        )
