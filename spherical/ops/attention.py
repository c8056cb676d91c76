"""Local attention whose scores depend on content and distance alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from spherical.errors import SphericalError
from spherical.ops.cpu.attention import attention, attention_gradients
from spherical.ops.dispatch import Gradients, Operation
from spherical.ops.torch_private import operators_are_watched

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
        points, slots = self.index.shape
        factor = torch.addcmul(b, w, self.closeness) * self.scale
        factor = factor if self.softmax else factor * self.weights
        if self._is_dense(qkv):
            q, k, v = self._projected(field, qkv, bias)
            matrix = factor.new_zeros(points, points).scatter_add(1, self.index, factor)
            return q * matrix.mm((k * v).flatten(1)).view(v.shape)

        # A compiler fuses the gathering itself, and a trace must serve every batch size.
        whole = torch.compiler.is_compiling() or torch.jit.is_tracing()
        rows = max(1, GATHERED_VALUES // (slots * qkv.shape[2]))

        def attend(examples: Tensor, qkv: Tensor, bias: Tensor, factor: Tensor) -> Tensor:
            maps = self._projected(examples, qkv, bias)
            q, k, v = (x.unflatten(-1, (self.heads, qkv.shape[2] // self.heads)) for x in maps)
            by_row = q, self.index, factor, self.weights
            if whole or rows >= points:
                return self._attend_rows(k, v, *by_row)
            chunks = zip(*(each.split(rows) for each in by_row), strict=True)
            return torch.cat([_recomputed(self._attend_rows, k, v, *chunk) for chunk in chunks])

        if whole:
            return attend(field, qkv, bias, factor)
        # By examples first, since each chunk of rows has a gradient for the whole of k and v.
        batches = field.split(max(1, rows // points), dim=1)
        return torch.cat([_recomputed(attend, each, qkv, bias, factor) for each in batches], dim=1)

    def _projected(self, field: Tensor, qkv: Tensor, bias: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        q, k, v = (field @ weight + offset for weight, offset in zip(qkv, bias, strict=True))
        return (q, k, v) if self.softmax else (functional.elu(q) + 1, functional.elu(k) + 1, v)

    def _attend_rows(
        self, k: Tensor, v: Tensor, q: Tensor, index: Tensor, factor: Tensor, weights: Tensor
    ) -> Tensor:
        scores = (q[:, None] * k[index]).sum(dim=-1) * factor[..., None, None]
        if self.softmax:
            scores = (scores + weights[..., None, None]).softmax(dim=1)
        return (scores[..., None] * v[index]).sum(dim=1).flatten(-2)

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


def _recomputed(function: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
    """Keeps only its arguments for the backward pass, which runs the function again."""
    needed = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)
    # torch.func and forward-mode gradients would be gone by the second run.
    if not needed or operators_are_watched():
        return function(*tensors)
    return checkpoint(function, *tensors, use_reentrant=False, preserve_rng_state=False)
