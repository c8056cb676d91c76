"""A matrix between harmonics and grid samples, applied as eight blocks on one octant."""

import numpy as np
from torch import Tensor

from spherical.geometry.symmetry import CHARACTERS, Octant
from spherical.geometry.tables import TableModule
from spherical.ops.folded import WHOLE_UP_TO, Folded, FoldedProduct


class FoldedMatrix(Folded, TableModule):
    """Multiplies the first axis by a ``(samples, harmonics)`` matrix, or by its transpose.

    ``blocks[c]`` holds the matrix's rows for the octant's samples and its columns for class c.
    """

    def __init__(
        self, blocks: list[np.ndarray], fold: Octant, classes: np.ndarray, transpose: bool
    ) -> None:
        super().__init__()
        counts = np.bincount(classes, minlength=8)
        filled = np.arange(counts.max()) < counts[:, None]
        harmonic_of_slot = np.zeros(filled.shape, np.int64)
        harmonic_of_slot[filled] = by_class = np.argsort(classes, kind="stable")
        slot_of_harmonic = np.flatnonzero(filled)[np.argsort(by_class)]
        distinct = np.flatnonzero(fold.signs)
        image_of_sample = distinct[np.argsort(fold.images.flat[distinct])]
        padded = [np.pad(block, [(0, 0), (0, counts.max() - block.shape[1])]) for block in blocks]
        self.transpose, self.shape = transpose, (len(distinct), len(classes))
        self.register_table("characters", CHARACTERS)
        self.register_table("blocks", np.stack(padded))
        self.register_table("signs", fold.signs)
        self.register_table("images", fold.images)
        layout = counts, padded[0].shape, fold.images.ravel(), harmonic_of_slot.ravel()
        self.register_table("layout", np.concatenate(layout))
        self.register_table("image_of_sample", image_of_sample)
        self.register_table("harmonic_of_slot", harmonic_of_slot.ravel())
        self.register_table("slot_of_harmonic", slot_of_harmonic)
        self.entries = len(distinct) * len(classes)
        if self.entries <= WHOLE_UP_TO:
            inside = np.hstack(blocks)[:, np.argsort(by_class)]
            images = inside * CHARACTERS[:, None, classes] * fold.signs[..., None]
            whole = images.reshape(-1, len(classes))[image_of_sample]
            self.register_table("whole", whole.T if transpose else whole)

    def forward(self, values: Tensor) -> Tensor:
        return FoldedProduct(self, self.transpose)(values)
