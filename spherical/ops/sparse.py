"""The product of a constant sparse matrix and a field."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor
from torch.nn import functional

from spherical.errors import SphericalError
from spherical.ops.dispatch import Gradients, Operation


class SparseRows(NamedTuple):
    """A matrix's entries, row by row. ``bounds`` has each row's first entry, and then the end."""

    bounds: Tensor
    columns: Tensor
    entries: Tensor

    def times(self, values: Tensor) -> Tensor:
        """Torch's weighted look-up is this product, and needs no sparse tensor."""
        flat = values.flatten(1).contiguous()
        sums = functional.embedding_bag(
            self.columns,
            flat.detach(),
            self.bounds,
            mode="sum",
            per_sample_weights=self.entries,
            include_last_offset=True,
        )
        return sums.view(len(sums), *values.shape[1:])


@dataclass
class SparseProduct(Operation):
    """Multiplies the first axis. ``row_of`` has the row of each of the matrix's entries."""

    matrix: SparseRows
    transpose: SparseRows
    row_of: Tensor

    def check(self, *operands: Tensor) -> None:
        (values,), points = operands, len(self.transpose.bounds) - 1
        if values.ndim < 2 or values.shape[0] != points:
            raise SphericalError(f"expected a field ({points}, …), not {tuple(values.shape)}")

    def with_torch(self, *operands: Tensor) -> Tensor:
        (values,), (bounds, columns, entries) = operands, self.matrix
        terms = values.flatten(1).index_select(0, columns) * entries[:, None]
        sums = terms.new_zeros(len(bounds) - 1, terms.shape[1])
        sums = sums.scatter_add(0, self.row_of[:, None].expand_as(terms), terms)
        return sums.view(len(sums), *values.shape[1:])

    def suits_loop(self, *operands: Tensor) -> bool:
        return operands[0].numel() > 0

    def constants(self) -> Sequence[Tensor]:
        return (self.matrix.entries,)

    def with_loop(self, *operands: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        return self.matrix.times(operands[0]), operands

    def gradients_with_loop(
        self, gradient: Tensor, saved: Sequence[Tensor], needed: Sequence[bool]
    ) -> Gradients:
        return [self.transpose.times(gradient)]
