"""A harmonic transform on rings: a step in latitude and a step in longitude."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from spherical.errors import SphericalError
from spherical.ops.cpu.rings import ring_transform
from spherical.ops.dispatch import Gradients, Operation


class RingShape(NamedTuple):
    points: int
    longest: int
    """The most points on one ring."""
    rings: int
    orders: int
    halves: int
    components: int
    links: int
    """The most coefficients in a term."""
    links_back: int
    """The most terms that a coefficient is in."""


@dataclass(slots=True)
class RingTransform(Operation):
    """A linear map of the first axis, or its transpose."""

    definition: Callable[[Tensor], Tensor]
    """The map, from ``inputs`` rows to ``outputs`` rows of as many columns."""
    inputs: int
    outputs: int
    is_synthesis: bool
    """Otherwise it takes samples to their weighted sums."""
    tables: Sequence[Tensor]
    shape: RingShape | None
    """None where there is no loop."""
    transposed: bool = False

    def check(self, *operands: Tensor) -> None:
        shape, count = operands[0].shape, self.outputs if self.transposed else self.inputs
        if not shape or shape[0] != count:
            what = "coefficients" if self.is_synthesis != self.transposed else "samples"
            raise SphericalError(
                f"expected {count} {what} along the first axis, not shape {tuple(shape)}"
            )

    def with_torch(self, *operands: Tensor) -> Tensor:
        values = operands[0][..., None].flatten(1)
        if self.transposed:
            origin = values.new_zeros(self.inputs, values.shape[1])
            (result,) = torch.func.vjp(self.definition, origin)[1](values)
        else:
            result = self.definition(values)
        return result.view(result.shape[0], *operands[0].shape[1:])

    def suits_loop(self, *operands: Tensor) -> bool:
        return self.shape is not None and operands[0].numel() > 0

    def constants(self) -> Sequence[Tensor]:
        return self.tables[0], self.tables[3]

    def with_loop(self, *operands: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        assert self.shape
        to_samples, weighted = self.is_synthesis != self.transposed, not self.is_synthesis
        return ring_transform(operands[0], self.tables, self.shape, to_samples, weighted), ()

    def backward(
        self, gradient: Tensor, saved: Sequence[Tensor], needed: Sequence[bool]
    ) -> Gradients:
        return (replace(self, transposed=not self.transposed)(gradient),)
