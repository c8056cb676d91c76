"""Local attention whose scores depend on content and distance alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from spherical.errors import SphericalError
from spherical.ops.cpu.attention import attention, attention_gradients
from spherical.ops.dispatch import Gradients, Operation

# Where at least this share of all pairs are neighbours, a dense product beats gathering them.
DENSE_FROM = 0.08
# From this many neighbours on, it beats the CPU loop too.
DENSE_SLOTS = 64
# The torch form gathers about this many values of neighbours at a time.
GATHERED_VALUES = 2**23


@dataclass(slots=True)
class LocalAttention(Operation):
    """The operands are a field, the three maps to q, k and v, their biases, b and w.

    The tables are ``(points, slots)``. For softmax, ``weights`` holds logarithms.
    """

    index: Tensor
    weights: Tensor
    closeness: Tensor
    scale: Tensor
    heads: int
    softmax: bool

    def check(self, *operands: Tensor) -> None:
        field, qkv, bias, b, w = operands
        shape, points, (maps, inputs, channels) = field.shape, self.index.shape[0], qkv.shape
        if len(shape) != 3 or shape[0] != points or shape[2] != inputs:
            raise SphericalError(
                f"expected a field of shape ({points}, batch, {inputs}), not {tuple(shape)}"
            )
        if maps != 3 or channels % self.heads or bias.shape != (3, 1, channels) or b.ndim or w.ndim:
            shapes = [tuple(operand.shape) for operand in operands[1:]]
            raise SphericalError(f"weights of shapes {shapes} do not suit {self.heads} head(s)")

    def with_torch(self, *operands: Tensor) -> Tensor:
        field, qkv, bias, b, w = operands
        q, k, v = (field @ weight + offset for weight, offset in zip(qkv, bias, strict=True))
        points, width = self.index.shape[0], qkv.shape[2] // self.heads
        factor = torch.addcmul(b, w, self.closeness) * self.scale
        if not self.softmax:
            q, k, factor = functional.elu(q) + 1, functional.elu(k) + 1, factor * self.weights
        if self._is_dense(qkv):
            matrix = factor.new_zeros(points, points).scatter_add(1, self.index, factor)
            return q * matrix.mm((k * v).flatten(1)).view(v.shape)
        q, k, v = (x.unflatten(-1, (self.heads, width)) for x in (q, k, v))

        def attend(rows: slice) -> Tensor:
            index = self.index[rows]
            scores = (q[rows, None] * k[index]).sum(dim=-1) * factor[rows, :, None, None]
            if self.softmax:
                scores = (scores + self.weights[rows, :, None, None]).softmax(dim=1)
            return (scores[..., None] * v[index]).sum(dim=1).flatten(-2)

        if torch.compiler.is_compiling() or v.numel() * self.index.shape[1] <= GATHERED_VALUES:
            return attend(slice(None))
        step = max(1, GATHERED_VALUES // (v[0].numel() * self.index.shape[1]))
        return torch.cat([attend(slice(at, at + step)) for at in range(0, points, step)])

    def _is_dense(self, qkv: Tensor) -> bool:
        """With heads of width 1, q_i leaves the linear sum: y = q · M(kv) for one matrix M."""
        points, slots = self.index.shape
        return not self.softmax and qkv.shape[2] == self.heads and slots >= DENSE_FROM * points

    def suits_loop(self, *operands: Tensor) -> bool:
        return self.index.shape[1] < DENSE_SLOTS or not self._is_dense(operands[1])

    def constants(self) -> Sequence[Tensor]:
        return (self.weights,)

    def with_loop(self, *operands: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        # Only the input is kept: the backward loop redoes the forward one, which beats storing it.
        return attention(operands, *self._for_loop()), operands

    def gradients_with_loop(
        self, gradient: Tensor, saved: Sequence[Tensor], needed: Sequence[bool]
    ) -> Gradients:
        return attention_gradients(gradient, saved, *self._for_loop())

    def _for_loop(self) -> tuple[Sequence[Tensor], int, bool]:
        return (self.index, self.scale, self.weights, self.closeness), self.heads, self.softmax
