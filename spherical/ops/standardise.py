"""Subtracting each field's mean over the sphere, and dividing by its standard deviation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from spherical.ops.cpu.pointwise import standardise, standardise_gradient
from spherical.ops.dispatch import Gradients, Operation
from spherical.ops.torch_private import has_hooks

# Added to the variance.
FLOOR = 1e-3
# Fewer values than this are not worth loading the loop.
LOOP_FROM = 2**13


@dataclass(slots=True)
class Standardise(Operation):
    mean: Any
    """The module that takes the mean, with the points' shares as its ``matrix``."""

    def check(self, *operands: Tensor) -> None:
        """`suits_loop` leaves a wrong shape to the module."""

    def with_torch(self, *operands: Tensor) -> Tensor:
        centred = operands[0] - self.mean(operands[0])
        return centred * (self.mean(centred * centred) + FLOOR).rsqrt()

    def suits_loop(self, *operands: Tensor) -> bool:
        field, mean = operands[0], self.mean
        large = field.numel() >= LOOP_FROM and field.ndim > 1
        return large and mean.matrix.shape == (1, len(field)) and not has_hooks(mean)

    def constants(self) -> Sequence[Tensor]:
        return (self.mean.matrix,)

    def with_loop(self, *operands: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        result, moments = standardise(operands[0], self.mean.matrix, FLOOR)
        return result, (operands[0], moments)

    def gradients_with_loop(
        self, gradient: Tensor, saved: Sequence[Tensor], needed: Sequence[bool]
    ) -> Gradients:
        return (standardise_gradient(gradient, saved[0], saved[1], self.mean.matrix),)
