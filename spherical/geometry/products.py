"""The batched matrix product that the steps of a transform share."""

import torch
from torch import Tensor

# Torch's CPU product is several times slower with fewer columns than this than with as few rows.
NARROW_BELOW = 16


def product(tables: Tensor, values: Tensor) -> Tensor:
    """``tables.bmm(values)``."""
    if torch.compiler.is_compiling() or values.shape[2] >= NARROW_BELOW:
        return tables.bmm(values)
    return values.mT.bmm(tables.mT).mT.contiguous()
