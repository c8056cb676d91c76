"""A matrix between harmonics and grid points, applied as eight blocks on one octant."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from spherical.geometry.symmetry import CHARACTERS, Octant
from spherical.geometry.tables import TableModule

# Columns go through in slices of about this many values, so that intermediates stay in cache.
SLICE_VALUES = 2**20

# Rows to gather, two batches of matrices to apply, rows to gather from the result.
Steps = tuple[Tensor, Tensor, Tensor, Tensor]


class FoldedMatrix(TableModule):
    """Multiplies the first axis by a ``(points, harmonics)`` matrix, or by its transpose.

    ``blocks[c]`` holds the matrix's rows for the octant's points and its columns for class c.
    """

    characters: Tensor
    to_octant: Tensor
    from_octant: Tensor
    point_of_image: Tensor
    image_of_point: Tensor
    harmonic_of_slot: Tensor
    slot_of_harmonic: Tensor

    def __init__(
        self, blocks: list[np.ndarray], fold: Octant, classes: np.ndarray, transpose: bool
    ) -> None:
        super().__init__()
        self.transpose = transpose
        width = max(block.shape[1] for block in blocks)
        padded = np.stack(
            [np.pad(block, [(0, 0), (0, width - block.shape[1])]) for block in blocks]
        )
        harmonic_of_slot = np.zeros((8, width), np.int64)
        slot_of_harmonic = np.zeros(len(classes), np.int64)
        for parity in range(8):
            members = np.flatnonzero(classes == parity)
            harmonic_of_slot[parity, : len(members)] = members
            slot_of_harmonic[members] = parity * width + np.arange(len(members))
        self.register_table("characters", CHARACTERS[None])
        self.register_table("to_octant", padded)
        self.register_table("from_octant", padded.mT / fold.repeats)
        self.register_table("point_of_image", fold.images.ravel())
        self.register_table("image_of_point", np.unique(fold.images, return_index=True)[1])
        self.register_table("harmonic_of_slot", harmonic_of_slot.ravel())
        self.register_table("slot_of_harmonic", slot_of_harmonic)

    def forward(self, values: Tensor) -> Tensor:
        expand = (self.harmonic_of_slot, self.to_octant, self.characters, self.image_of_point)
        reduce = (self.point_of_image, self.characters, self.from_octant, self.slot_of_harmonic)
        steps, adjoint = (reduce, expand) if self.transpose else (expand, reduce)
        result = _Product.apply(values.flatten(1), steps, adjoint)
        return result.view(result.shape[0], *values.shape[1:])


class _Product(torch.autograd.Function):
    """The gradient is the same four steps in reverse, where autograd would scatter and add."""

    @staticmethod
    def forward(ctx: Any, columns: Tensor, steps: Steps, adjoint: Steps) -> Tensor:
        ctx.steps, ctx.adjoint = steps, adjoint
        width = max(64, SLICE_VALUES // (len(steps[0]) + len(steps[3])) // 16 * 16)
        if torch.compiler.is_compiling() or columns.shape[1] <= width:
            return _run(columns, steps)
        result = columns.new_empty(len(steps[3]), columns.shape[1])
        for source, target in zip(columns.split(width, 1), result.split(width, 1), strict=True):
            target.copy_(_run(source, steps))
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Product.apply(gradient, ctx.adjoint, ctx.steps), None, None


def _run(columns: Tensor, steps: Steps) -> Tensor:
    first, *factors, last = steps
    width = columns.shape[1]
    values, rows = columns.index_select(0, first), len(first)
    for factor in factors:
        count, height, depth = factor.shape
        spare = rows // (count * depth)
        values, rows = factor.bmm(values.view(count, depth, spare * width)), count * height * spare
    return values.view(rows, width).index_select(0, last)
