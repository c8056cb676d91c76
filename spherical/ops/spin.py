"""Activating fields of several spins together: to a grid, a function at each point, and back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from spherical.errors import SphericalError
from spherical.ops.algebra import mean_square, mix_first_axis
from spherical.ops.cpu.spin import spin_activation, spin_activation_gradient
from spherical.ops.dispatch import Gradients, Operation
from spherical.ops.folded import Folded
from spherical.ops.torch_private import has_hooks


@dataclass(slots=True)
class ActivateSpins(Operation):
    """The operands are coefficients, and a bias that is added to their scalar fields."""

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

    def check(self, *operands: Tensor) -> None:
        shape, bias = operands[0].shape, operands[1]
        channels = self.waves.shape[1] * bias.numel()
        if len(shape) != 3 or (shape[0], shape[2]) != (self.counts[0], channels):
            raise SphericalError(
                f"expected coefficients ({self.counts[0]}, batch, {channels}), not {tuple(shape)}"
            )

    def with_torch(self, *operands: Tensor) -> Tensor:
        values = self.biased(*operands)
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

    def suits_loop(self, *operands: Tensor) -> bool:
        transforms = *self.up, *self.down
        folded = all(isinstance(transform, Folded) for transform in transforms)
        if not folded or operands[0].numel() == 0 or has_hooks(*transforms):
            return False
        # A tangent field has two components.
        points, parts = self.up[0].shape[0], [1] + [2] * (len(self.up) - 1)
        shapes = [(n * points, n * count) for count in self.counts for n in parts]
        return [transform.shape for transform in transforms] == shapes

    def constants(self) -> Sequence[Tensor]:
        return self.waves, *(transform.blocks for transform in (*self.up, *self.down))

    def with_loop(self, *operands: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        # No field is kept: the backward loop makes them again, which beats storing them.
        values, bias = operands
        result, scales = spin_activation(values, bias, *self._for_loop())
        return result, (*operands, result, scales) if self.normalise else operands

    def gradients_with_loop(
        self, gradient: Tensor, saved: Sequence[Tensor], needed: Sequence[bool]
    ) -> Gradients:
        d_values = spin_activation_gradient(gradient, saved, *self._for_loop())
        return d_values, d_values[0, :, : len(saved[1])].sum(dim=0) * math.sqrt(4 * math.pi)

    def _for_loop(self) -> tuple[list[Tensor], int, int, bool, bool]:
        tables = [self.waves, self.floors]
        for up, down in zip(self.up, self.down, strict=True):
            tables += up.loop_tables + down.loop_tables
        return tables, self.up[0].shape[0], self.counts[1], self.quadratic, self.normalise
