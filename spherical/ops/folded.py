"""The product with a matrix that is stored as eight blocks on one octant of a grid."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from spherical.errors import SphericalError
from spherical.ops.algebra import mix_first_axis
from spherical.ops.cpu.folded import folded_product
from spherical.ops.dispatch import Gradients, Operation
from spherical.ops.torch_private import buffers_shortcut

# Up to this many entries the whole matrix is kept too, since torch's operators do better with it.
WHOLE_UP_TO = 60_000
# Fewer multiplications than this are not worth calling the loop.
LOOP_FROM = 2**18


class Flipped:
    """The tables that take a ``(samples, harmonics)`` matrix's samples to eight classes."""

    shape: tuple[int, int]
    transpose: bool
    """Whether the module multiplies by the transpose."""
    characters: Tensor
    """``(flips, classes)``: the sign that a flip gives a class of harmonics."""
    signs: Tensor
    images: Tensor
    image_of_sample: Tensor
    harmonic_of_slot: Tensor
    slot_of_harmonic: Tensor

    def fold(self, samples: Tensor) -> Tensor:
        """From ``(samples, columns)`` to ``(classes, octant samples, columns)``."""
        return mix_first_axis(self.characters, samples[self.images] * self.signs[..., None])

    def unfold(self, parts: Tensor) -> Tensor:
        """The transpose of `fold`."""
        images = mix_first_axis(self.characters, parts) * self.signs[..., None]
        return images.flatten(0, 1)[self.image_of_sample]


class Folded(Flipped):
    """The tables of a matrix with a dense block for each class."""

    entries: int
    blocks: Tensor
    """``(classes, octant samples, slots)``, padded with zeros."""
    whole: Tensor
    """The matrix itself, if it is small, transposed if ``transpose``."""
    layout: Tensor
    """Each class's size, the shape of a block, ``images`` and ``harmonic_of_slot``, in a row."""

    loop_tables = buffers_shortcut("blocks", "signs", "layout")


@dataclass(slots=True)
class FlippedProduct(Operation):
    """Multiplies the first axis by the matrix, or by its transpose."""

    matrix: Flipped
    transpose: bool

    def check(self, *operands: Tensor) -> None:
        shape, inputs = operands[0].shape, self.matrix.shape[1 - self.transpose]
        if not shape or shape[0] != inputs:
            raise SphericalError(
                f"expected {inputs} {'samples' if self.transpose else 'coefficients'} along the "
                f"first axis, not shape {tuple(shape)}"
            )

    def with_torch(self, *operands: Tensor) -> Tensor:
        length, *rest = operands[0].shape
        product = self._times(operands[0].reshape(length, math.prod(rest)))
        return product.view(product.shape[0], *rest)

    @abstractmethod
    def _times(self, columns: Tensor) -> Tensor:
        """The torch form, on an operand with two axes."""

    def suits_loop(self, *operands: Tensor) -> bool:
        return operands[0].numel() * self.matrix.shape[self.transpose] >= LOOP_FROM

    def backward(
        self, gradient: Tensor, saved: Sequence[Tensor], needed: Sequence[bool]
    ) -> Gradients:
        return (type(self)(self.matrix, not self.transpose)(gradient),)


class FoldedProduct(FlippedProduct):
    matrix: Folded

    def _times(self, columns: Tensor) -> Tensor:
        matrix = self.matrix
        if matrix.entries <= WHOLE_UP_TO:
            whole = matrix.whole
            return (whole if self.transpose == matrix.transpose else whole.T).mm(columns)
        blocks = matrix.blocks
        if self.transpose:
            return blocks.mT.bmm(matrix.fold(columns)).flatten(0, 1)[matrix.slot_of_harmonic]
        slots = columns[matrix.harmonic_of_slot].view(8, blocks.shape[2], columns.shape[1])
        return matrix.unfold(blocks.bmm(slots))

    def constants(self) -> Sequence[Tensor]:
        return (self.matrix.blocks,)

    def with_loop(self, *operands: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        matrix, transpose = self.matrix, self.transpose
        rows = matrix.shape[transpose]
        return folded_product(operands[0], matrix.loop_tables, rows, transpose), ()
