"""A harmonic transform on rings: a step in latitude and a step in longitude."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from spherical.errors import SphericalError
from spherical.ops.cpu.rings import RingLoop
from spherical.ops.dispatch import Gradients, Operation


@dataclass(slots=True)
class RingTransform(Operation):
    """A linear map of the first axis, or its transpose."""

    definition: Callable[[Tensor], Tensor]
    """The map, from ``inputs`` rows to ``outputs`` rows of as many columns."""
    inputs: int
    outputs: int
    is_synthesis: bool
    """Otherwise it takes samples to their weighted sums."""
    loop: RingLoop | None
    transposed: bool = False

    def check(self, *operands: Tensor) -> None:
        shape, count = operands[0].shape, self.outputs if self.transposed else self.inputs
        if not shape or shape[0] != count:
            what = "coefficients" if self.is_synthesis != self.transposed else "samples"
            raise SphericalError(
                f"expected {count} {what} along the first axis, not shape {tuple(shape)}"
            )

    def with_torch(self, *operands: Tensor) -> Tensor:
        values = operands[0].reshape(operands[0].shape[0], -1)
        if self.transposed:
            origin = values.new_zeros(self.inputs, values.shape[1])
            (result,) = torch.func.vjp(self.definition, origin)[1](values)
        else:
            result = self.definition(values)
        return result.view(result.shape[0], *operands[0].shape[1:])

    def suits_loop(self, *operands: Tensor) -> bool:
        return self.loop is not None and operands[0].numel() > 0

    def with_loop(self, *operands: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        assert self.loop
        to_samples, weighted = self.is_synthesis != self.transposed, not self.is_synthesis
        return self.loop(operands[0], to_samples, weighted), ()

    def backward(
        self, gradient: Tensor, saved: Sequence[Tensor], needed: Sequence[bool]
    ) -> Gradients:
        return (replace(self, transposed=not self.transposed)(gradient),)
