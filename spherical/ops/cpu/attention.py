"""Hands a `LocalAttention` to its loops, with its heads padded to fill vector registers."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from spherical.ops.cpu.launch import Source, lanes, launch, operator

# elu + 1 takes this to zero, so that padding adds nothing to an inner product.
SILENT = -100.0


def attention(
    operands: Sequence[Tensor], tables: Sequence[Tensor], heads: int, softmax: bool
) -> Tensor:
    return _Packed(operands, tables, heads, softmax).attend()


@operator
def attention_gradients(
    gradient: Tensor, operands: Sequence[Tensor], tables: Sequence[Tensor], heads: int,
    softmax: bool,
) -> list[Tensor]:  # fmt: skip
    return _Packed(operands, tables, heads, softmax).gradients(gradient)


class _Packed:
    def __init__(
        self, operands: Sequence[Tensor], tables: Sequence[Tensor], heads: int, softmax: bool
    ) -> None:
        field, qkv, bias, b, w = operands
        self.index, self.scale, *pairs = tables
        self.field, self.heads, self.softmax, self.lanes = field, heads, softmax, lanes()
        self.width = qkv.shape[2] // heads
        self.narrow = self.width == 1 and not softmax
        self.padded_width = min(1 << (self.width - 1).bit_length(), self._filled(self.width))
        self.channels = self._filled(heads * self.padded_width)
        self.weight = self._padded(qkv.transpose(0, 1))
        bias = self._padded(bias, 0 if softmax else SILENT)
        self.reals = field.contiguous(), self.weight, bias, b, w, self.scale, *pairs

    def attend(self) -> Tensor:
        result = self.field.new_empty(*self.field.shape[:2], self.channels)
        self._launch(_narrow_attention_loop if self.narrow else _attention_loop, (result,), 1)
        return self._cropped(result)

    def gradients(self, gradient: Tensor) -> list[Tensor]:
        d_field, inputs = self.field.new_empty(self.field.shape), self.field.shape[2]
        given = self._padded(gradient), self.weight.flatten(1).T.contiguous(), d_field
        count = (inputs + 1) * 3 * self.channels
        loop = _narrow_attention_gradient_loop if self.narrow else _attention_gradient_loop
        sums = self._launch(loop, given, 2, count + 2 * self.lanes)
        maps = self._cropped(sums[:count].view(inputs + 1, 3, -1)).transpose(0, 1)
        # Each of a head's lanes holds the whole of its sum.
        repeats = min(self.padded_width, self.lanes)
        d_b, d_w = sums[count:].view(2, -1).sum(dim=1) * (self.scale / repeats)
        return [d_field, maps[:, :inputs], maps[:, inputs:], d_b, d_w]

    def _launch(
        self, source: Source, more: tuple[Tensor, ...], copies: int, sums: int = 0
    ) -> Tensor:
        points, batch, inputs = self.field.shape
        slots, values = self.index.shape[1], points * 3 * self.channels
        held = (copies + self.narrow) * values + points * inputs
        return launch(
            source,
            tasks=batch,
            work=batch * values * (inputs + 4 * slots),
            reals=(*self.reals, *more),
            integers=(self.index,),
            sizes=(points, batch, inputs),
            constants=(self.channels, slots, self.padded_width, int(self.softmax)),
            scratch=sums + 3 * slots * self.lanes + held,
            sums=sums,
        )

    def _filled(self, count: int) -> int:
        """Rounded up to whole registers."""
        return -(-count // self.lanes) * self.lanes

    def _padded(self, values: Tensor, filler: float = 0) -> Tensor:
        heads, width, padded = self.heads, self.width, self.padded_width
        if heads * width < self.channels:
            values = pad(values.unflatten(-1, (heads, width)), (0, padded - width), value=filler)
            values = pad(values.flatten(-2), (0, self.channels - heads * padded))
        return values.contiguous()

    def _cropped(self, values: Tensor) -> Tensor:
        heads, width, padded = self.heads, self.width, self.padded_width
        if heads * width == self.channels:
            return values
        split = values[..., : heads * padded].unflatten(-1, (heads, padded))
        return split[..., :width].flatten(-2).clone(memory_format=torch.contiguous_format)


def _attention_loop() -> Callable[..., None]:
    from spherical.ops.cpu.loops.attention import attention_loop

    return attention_loop


def _attention_gradient_loop() -> Callable[..., None]:
    from spherical.ops.cpu.loops.attention import attention_gradient_loop

    return attention_gradient_loop


def _narrow_attention_loop() -> Callable[..., None]:
    from spherical.ops.cpu.loops.narrow_attention import narrow_attention_loop

    return narrow_attention_loop


def _narrow_attention_gradient_loop() -> Callable[..., None]:
    from spherical.ops.cpu.loops.narrow_attention import narrow_attention_gradient_loop

    return narrow_attention_gradient_loop
