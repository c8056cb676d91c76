"""A matrix between harmonics and grid points, applied as eight blocks on one octant."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from spherical.geometry.kernels import Array, has_kernels, launch
from spherical.geometry.symmetry import CHARACTERS, Octant
from spherical.geometry.tables import TableModule

# Columns go through in slices of about this many values, which bounds the intermediates.
SLICE_VALUES = 2**21


class FoldedMatrix(TableModule):
    """Multiplies the first axis by a ``(points, harmonics)`` matrix, or by its transpose.

    ``blocks[c]`` holds the matrix's rows for the octant's points and its columns for class c.
    """

    characters: Tensor
    to_octant: Tensor
    from_octant: Tensor
    point_of_image: Tensor
    image_of_point: Tensor
    in_order: Tensor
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
        self.register_table("characters", CHARACTERS)
        self.register_table("to_octant", padded)
        self.register_table("from_octant", padded.mT / fold.repeats)
        self.register_table("point_of_image", fold.images)
        self.register_table("in_order", np.arange(fold.images.size).reshape(8, -1))
        self.register_table("image_of_point", np.unique(fold.images, return_index=True)[1])
        self.register_table("harmonic_of_slot", harmonic_of_slot.ravel())
        self.register_table("slot_of_harmonic", slot_of_harmonic)

    def forward(self, values: Tensor) -> Tensor:
        columns = values.flatten(1)
        if not has_kernels(columns):
            result = self._with_torch(columns)
        elif columns.requires_grad:
            result = _Product.apply(columns, self, self.transpose)
        else:
            result = self.with_kernels(columns, self.transpose)
        return result.view(result.shape[0], *values.shape[1:])

    def with_kernels(self, columns: Tensor, transpose: bool) -> Tensor:
        images, total = self.point_of_image, columns.shape[1]
        in_order = self.in_order
        rows = self.slot_of_harmonic if transpose else self.image_of_point
        columns, result = columns.contiguous(), columns.new_empty(rows.shape[0], total)
        step = max(64, SLICE_VALUES // images.numel() // 64 * 64)
        for start in range(0, total, step):
            width = min(step, total - start)
            if transpose:
                parts = columns.new_empty(*images.shape, width)
                launch(
                    _hadamard,
                    images.shape[1],
                    parts.numel(),
                    columns,
                    images,
                    start,
                    parts.flatten(0, 1),
                    in_order,
                    0,
                    width,
                )
                slots = self.from_octant.bmm(parts).flatten(0, 1)
                result[:, start : start + width] = slots.index_select(0, rows)
            else:
                parts = self._to_octant(columns[:, start : start + width])
                launch(
                    _hadamard,
                    images.shape[1],
                    parts.numel(),
                    parts.flatten(0, 1),
                    in_order,
                    0,
                    result,
                    images,
                    start,
                    width,
                )
        return result

    def _with_torch(self, columns: Tensor) -> Tensor:
        if self.transpose:
            parts = torch.tensordot(self.characters, columns[self.point_of_image], 1)
            return self.from_octant.bmm(parts).flatten(0, 1)[self.slot_of_harmonic]
        images = torch.tensordot(self.characters, self._to_octant(columns), 1)
        return images.flatten(0, 1)[self.image_of_point]

    def _to_octant(self, coefficients: Tensor) -> Tensor:
        blocks = self.to_octant
        slots = coefficients.index_select(0, self.harmonic_of_slot)
        return blocks.bmm(slots.view(8, blocks.shape[2], slots.shape[1]))


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, columns: Tensor, matrix: FoldedMatrix, transpose: bool) -> Tensor:
        ctx.matrix, ctx.transpose = matrix, transpose
        return matrix.with_kernels(columns, transpose)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Product.apply(gradient, ctx.matrix, not ctx.transpose), None, None


def _hadamard(
    start: int, stop: int, source: Array, source_rows: Array, source_column: int,
    target: Array, target_rows: Array, target_column: int, width: int,
) -> None:  # fmt: skip
    """Multiply eight rows at a time by `CHARACTERS`: the flip of z first, then x and y."""
    # Few rows to a loop, or the compiler cannot rule out overlaps and will not vectorise.
    halves = np.empty((8, width), source.dtype)
    for point in range(start, stop):
        for pair in range(4):
            first = source[source_rows[pair, point], source_column:]
            second = source[source_rows[pair + 4, point], source_column:]
            sums, differences = halves[pair], halves[pair + 4]
            for at in range(width):
                sums[at], differences[at] = first[at] + second[at], first[at] - second[at]
        for flip in range(8):
            half = flip & 4
            a, b, c, d = halves[half], halves[half + 1], halves[half + 2], halves[half + 3]
            x, y = np.float32(1 - 2 * (flip & 1)), np.float32(1 - (flip & 2))
            row = target[target_rows[flip, point], target_column:]
            for at in range(width):
                row[at] = a[at] + x * b[at] + y * (c[at] + x * d[at])
