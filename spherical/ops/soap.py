"""The arithmetic of a step of SOAP, for all of a model's parameters at once."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor

from spherical.errors import SphericalError
from spherical.ops.cpu.soap import soap_directions
from spherical.ops.dispatch import Operation

# A longer side keeps its own axes, since its eigenvectors would cost more than they give.
MAX_SIDE = 512
EPSILON = 1e-9


class Side(NamedTuple):
    axis: int
    covariance: Tensor
    basis: Tensor


class Moments(NamedTuple):
    """Of one matrix's gradients. ``square`` is in the bases of its ``sides``."""

    mean: Tensor
    square: Tensor
    sides: list[Side]


class SoapDirections(Operation):
    """The operand is the gradients of matrices of these ``shapes``, end to end. The result has
    Adam's directions in their bases, laid out alike. Each call updates `state`."""

    def __init__(
        self, shapes: Sequence[tuple[int, int]], like: Tensor, momentum: float, memory: float
    ) -> None:
        self.momentum, self.memory = momentum, memory
        self.rates = like.new_tensor([1 - momentum, 1 - memory, EPSILON])
        self.counts = [rows * columns for rows, columns in shapes]
        sides = [[size * (1 < size <= MAX_SIDE) for size in shape] for shape in shapes]
        # Each matrix has its mean and its square, then each side's covariance and its basis.
        parts = [
            [n, n, a * a, a * a, b * b, b * b] for n, (a, b) in zip(self.counts, sides, strict=True)
        ]
        lengths = [sum(own) for own in parts]
        self.state, self.moments = like.new_zeros(sum(lengths)), []
        for shape, own, block, sizes in zip(
            shapes, sides, self.state.split(lengths), parts, strict=True
        ):
            mean, square, *rest = block.split(sizes)
            turned = [
                Side(axis, rest[2 * axis].view(size, size), rest[2 * axis + 1].view(size, size))
                for axis, size in enumerate(own)
                if size
            ]
            self.moments.append(Moments(mean.view(shape), square.view(shape), turned))
        starts = accumulate(self.counts, initial=0), accumulate(lengths, initial=0)
        rows = [
            [*shape, *own, *at] for shape, own, *at in zip(shapes, sides, *starts, strict=False)
        ]
        self.layout = torch.tensor(rows, device="cpu")
        self.work = sum(4 * n * sum(own) for n, own in zip(self.counts, sides, strict=True))

    def check(self, *operands: Tensor) -> None:
        if operands[0].shape != (sum(self.counts),):
            raise SphericalError(f"expected {sum(self.counts)} gradients, not {operands[0].shape}")

    def with_torch(self, *operands: Tensor) -> Tensor:
        directions = []
        for values, own in zip(operands[0].split(self.counts), self.moments, strict=True):
            gradient, (mean, square, sides) = values.view(own.mean.shape), own
            for axis, covariance, _ in sides:
                rows = gradient.T if axis else gradient
                covariance.addmm_(rows, rows.T, beta=self.memory)
            mean.lerp_(gradient, 1 - self.momentum)
            square.lerp_(_turned(gradient, sides).square(), 1 - self.memory)
            direction = _turned(mean, sides) / (square.sqrt() + EPSILON)
            directions.append(_turned(direction, sides, back=True).flatten())
        return torch.cat(directions)

    def suits_loop(self, *operands: Tensor) -> bool:
        return True

    def constants(self) -> Sequence[Tensor]:
        return (self.state,)

    def with_loop(self, *operands: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        tables = self.state, self.rates, self.layout
        return soap_directions(operands[0], tables, max(self.counts), self.work), ()


def _turned(matrix: Tensor, sides: list[Side], back: bool = False) -> Tensor:
    for axis, _, basis in sides:
        basis = basis.T if back else basis
        matrix = matrix.mm(basis) if axis else basis.T.mm(matrix)
    return matrix
