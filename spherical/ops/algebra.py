"""Small formulas that several torch forms share."""

import math

from torch import Tensor


def mix_first_axis(matrix: Tensor, values: Tensor) -> Tensor:
    """``tensordot(matrix, values, 1)``, but quicker to call, and subject to autocast."""
    return matrix.mm(values.flatten(1)).view(matrix.shape[0], *values.shape[1:])


def mean_square(coefficients: Tensor) -> Tensor:
    """The mean square of each field over the sphere, by Parseval's identity."""
    return (coefficients * coefficients).sum(dim=0) / (4 * math.pi)
