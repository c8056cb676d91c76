"""The product with a folded matrix whose blocks split further, by the icosahedron's symmetry.

From coefficients to samples it takes four steps, and the transpose takes them backwards:

1. Each degree changes to adapted harmonics, which come in families of partners.
2. Each irrep's block takes its families to parts at one point of each orbit. All partners share it.
3. In each orbit and class, a mix takes 15 seats, which hold those parts, to the 15 cosets.
4. The eight classes unfold, as in any folded matrix.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from spherical.ops.cpu.icosahedral import icosahedral_product
from spherical.ops.folded import Flipped, FlippedProduct
from spherical.ops.torch_private import buffers_shortcut


class Icosahedral(Flipped):
    """The tables of those steps."""

    changes: Tensor
    """``(degrees × classes, harmonics, adapted harmonics)``, padded with zeros."""
    adapted_of_slot: Tensor
    slot_of_adapted: Tensor
    blocks: Tensor
    """Each irrep's ``(rows, families)`` in turn, flat."""
    transposed_blocks: Tensor
    block_shapes: list[tuple[int, int, int]]
    """Each irrep's rows, families and partners."""
    mixes: Tensor
    """``(classes, cosets, seats)``."""
    seat_of_part: Tensor
    part_of_seat: Tensor
    """``(orbits × classes × seats)``. An empty seat names the row after the last part."""
    squares: Tensor
    """The mixes in their block-diagonal form, and then the changes without padding, flat."""
    layout: Tensor
    """The count and the padded side of the changes, the count of irreps, the order of the mixes'
    rows, ``part_of_seat``, ``images``, ``block_shapes``, each change's size, ``harmonic_of_slot``
    and ``adapted_of_slot``, in a row."""

    loop_tables = buffers_shortcut("blocks", "squares", "signs", "layout")
    transposed_tables = buffers_shortcut("transposed_blocks", "squares", "signs", "layout")


class IcosahedralProduct(FlippedProduct):
    matrix: Icosahedral

    def _times(self, columns: Tensor) -> Tensor:
        matrix, width = self.matrix, columns.shape[1]
        changes, mixes = matrix.changes, matrix.mixes
        slots, cosets = (*changes.shape[:2], width), mixes.shape[1]
        orbits = matrix.signs.shape[1] // cosets
        if self.transpose:
            folded = matrix.fold(columns).view(8, orbits, cosets, width).transpose(0, 1)
            parts = (mixes.mT @ folded).flatten(0, 2)[matrix.seat_of_part]
            adapted = torch.cat(self._by_irrep(parts))[matrix.adapted_of_slot]
            return changes.bmm(adapted.view(slots)).flatten(0, 1)[matrix.slot_of_harmonic]
        adapted = changes.mT.bmm(columns[matrix.harmonic_of_slot].view(slots)).flatten(0, 1)
        products = self._by_irrep(adapted[matrix.slot_of_adapted])
        seats = torch.cat([*products, products[0].new_zeros(1, width)])[matrix.part_of_seat]
        folded = mixes @ seats.view(orbits, 8, cosets, width)
        return matrix.unfold(folded.transpose(0, 1).flatten(1, 2))

    def _by_irrep(self, values: Tensor) -> list[Tensor]:
        matrix, width, products = self.matrix, values.shape[1], []
        shapes = matrix.block_shapes
        blocks = matrix.blocks.split([rows * families for rows, families, _ in shapes])
        pieces = values.split([shape[1 - self.transpose] * shape[2] for shape in shapes])
        for (rows, families, partners), flat, piece in zip(shapes, blocks, pieces, strict=True):
            block = flat.view(rows, families).T if self.transpose else flat.view(rows, families)
            product = block.mm(piece.view(block.shape[1], partners * width))
            products.append(product.view(block.shape[0] * partners, width))
        return products

    def constants(self) -> Sequence[Tensor]:
        return (self.matrix.blocks,)

    def with_loop(self, *operands: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        matrix, transpose = self.matrix, self.transpose
        tables = matrix.transposed_tables if transpose else matrix.loop_tables
        return icosahedral_product(operands[0], tables, matrix.shape[transpose], transpose), ()
