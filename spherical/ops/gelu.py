"""GELU, x·Φ(x)."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from spherical.ops.cpu import pointwise
from spherical.ops.dispatch import Gradients, Operation

# Fewer values than this are worth neither calling the loop nor oneDNN's set-up.
LOOP_FROM = 2**13


def gelu(values: Tensor) -> Tensor:
    if torch.compiler.is_compiling() or values.numel() >= LOOP_FROM:
        return _Gelu()(values)
    # Torch uses its own kernel for a transposed view, and keeps the layout.
    return functional.gelu(values.transpose(0, -1)).transpose(0, -1)


class _Gelu(Operation):
    def check(self, *operands: Tensor) -> None:
        """Any shape will do."""

    def with_torch(self, *operands: Tensor) -> Tensor:
        return functional.gelu(operands[0])

    def suits_loop(self, *operands: Tensor) -> bool:
        return True

    def with_loop(self, *operands: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        return pointwise.gelu(operands[0], None), operands

    def gradients_with_loop(
        self, gradient: Tensor, saved: Sequence[Tensor], needed: Sequence[bool]
    ) -> Gradients:
        return (pointwise.gelu(saved[0], gradient),)
