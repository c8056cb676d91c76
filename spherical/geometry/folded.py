"""A matrix between harmonics and grid samples, applied as blocks on one part of the grid."""

import numpy as np
from torch import Tensor

from spherical.geometry.grid import Grid
from spherical.geometry.harmonics import band_limit_of
from spherical.geometry.icosahedral import adapted_harmonics, basis_change, coset_mixes
from spherical.geometry.orbits import irrep_rows, orbit_fold
from spherical.geometry.symmetry import CHARACTERS, Octant, slots_by_class
from spherical.geometry.tables import TableModule
from spherical.ops.folded import WHOLE_UP_TO, Flipped, Folded, FoldedProduct
from spherical.ops.icosahedral import Icosahedral, IcosahedralProduct


class _FlippedMatrix(Flipped, TableModule):
    def __init__(
        self, fold: Octant, members: np.ndarray, places: np.ndarray, transpose: bool
    ) -> None:
        super().__init__()
        self.transpose, self.shape = transpose, (int(np.count_nonzero(fold.signs)), len(places))
        self.register_table("characters", CHARACTERS)
        self.register_table("signs", fold.signs)
        self.register_table("images", fold.images)
        self.register_table("image_of_sample", fold.image_of_sample)
        self.register_table("harmonic_of_slot", members.ravel())
        self.register_table("slot_of_harmonic", places)


class FoldedMatrix(Folded, _FlippedMatrix):
    """Multiplies the first axis by a ``(samples, harmonics)`` matrix, or by its transpose.

    ``blocks[c]`` holds the matrix's rows for the octant's samples and its columns for class c.
    """

    def __init__(
        self, blocks: list[np.ndarray], fold: Octant, classes: np.ndarray, transpose: bool
    ) -> None:
        counts, members, places = slots_by_class(classes, 8)
        super().__init__(fold, members, places, transpose)
        padded = [np.pad(block, [(0, 0), (0, counts.max() - block.shape[1])]) for block in blocks]
        self.register_table("blocks", np.stack(padded))
        layout = counts, padded[0].shape, fold.images.ravel(), members.ravel()
        self.register_table("layout", np.concatenate(layout))
        self.entries = self.shape[0] * len(classes)
        if self.entries <= WHOLE_UP_TO:
            images = np.hstack(padded)[:, places] * CHARACTERS[:, None, classes]
            whole = (images * fold.signs[..., None]).reshape(-1, len(classes))[fold.image_of_sample]
            self.register_table("whole", whole.T if transpose else whole)

    def forward(self, values: Tensor) -> Tensor:
        return FoldedProduct(self, self.transpose)(values)


class IcosahedralMatrix(Icosahedral, _FlippedMatrix):
    """The same, for a matrix that commutes with all 120 symmetries of the icosahedron.

    Each irrep's block has its `irrep_rows` and a column for each of its families up to ``lmax``.
    Only the first ``kept`` harmonics count.
    """

    def __init__(
        self, blocks: list[np.ndarray], grid: Grid, lmax: int, kept: int, transpose: bool
    ) -> None:
        change, fold = basis_change(adapted_harmonics(lmax), band_limit_of(kept)), orbit_fold(grid)
        super().__init__(fold, change.harmonic_of_slot, change.slot_of_harmonic, transpose)
        mixes, self.block_shapes, used, seats = coset_mixes(), [], [], []
        for rows, block, count, own in zip(
            irrep_rows(grid), blocks, change.family_counts, mixes.seats, strict=True
        ):
            if count:
                seats.append((mixes.order.size * rows.orbit + own[:, rows.partner]).T.ravel())
                used.append(block[:, :count])
                self.block_shapes.append((len(rows.orbit), count, len(own)))
        seat_of_part = np.concatenate(seats)
        part_of_seat = np.full(fold.images.size, len(seat_of_part))
        part_of_seat[seat_of_part] = np.arange(len(seat_of_part))
        side, sizes = change.harmonic_of_slot.shape[1], [len(own) for own in change.squares]
        padded = [np.pad(square, (0, side - len(square))) for square in change.squares]
        self.register_table("changes", np.stack(padded))
        self.register_table("adapted_of_slot", change.adapted_of_slot.ravel())
        self.register_table("slot_of_adapted", change.slot_of_adapted)
        self.register_table("blocks", np.concatenate(used, axis=None))
        self.register_table("transposed_blocks", np.concatenate([own.T for own in used], axis=None))
        self.register_table("mixes", mixes.matrices)
        self.register_table("seat_of_part", seat_of_part)
        self.register_table("part_of_seat", part_of_seat)
        self.register_table("squares", np.concatenate([mixes.squares, *change.squares], axis=None))
        layout = (
            (len(sizes), side, len(used)), mixes.order, part_of_seat, fold.images,
            self.block_shapes, sizes, change.harmonic_of_slot, change.adapted_of_slot,
        )  # fmt: skip
        self.register_table("layout", np.concatenate(layout, axis=None))

    def forward(self, values: Tensor) -> Tensor:
        return IcosahedralProduct(self, self.transpose)(values)
