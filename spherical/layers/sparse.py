"""A fixed sparse map from one set of points to another."""

import numpy as np
from scipy.sparse import sparray
from torch import Tensor

from spherical.geometry.tables import TableModule
from spherical.ops.sparse import SparseProduct, SparseRows


class SparseMatrix(TableModule):
    """Multiplies the first axis by a constant SciPy matrix."""

    row_of: Tensor

    def __init__(self, matrix: sparray) -> None:
        super().__init__()
        rows = matrix.tocsr()
        self.rows, self.columns = _Rows(rows), _Rows(rows.T.tocsr())
        self.register_table("row_of", np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr)))

    def forward(self, values: Tensor) -> Tensor:
        return SparseProduct(self.rows.tables(), self.columns.tables(), self.row_of)(values)


class _Rows(TableModule):
    def __init__(self, matrix: sparray) -> None:
        super().__init__()
        parts = matrix.indptr, matrix.indices, matrix.data
        for name, values in zip(SparseRows._fields, parts, strict=True):
            self.register_table(name, values)

    def tables(self) -> SparseRows:
        return SparseRows(*self.buffers())
