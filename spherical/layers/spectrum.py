"""The angular power spectrum of each field."""

import numpy as np
from scipy.sparse import csr_array
from torch import Tensor, nn

from spherical.geometry.harmonics import degrees
from spherical.layers.sparse import SparseMatrix
from spherical.layers.types import INVARIANT, coefficients_type

# Far below any power that matters in a standardised field, and far above its rounding.
FLOOR = 1e-9


class LogSpectrum(nn.Module):
    """log C_l, where C_l is the mean square of a field's coefficients of degree l.

    From coefficients up to ``lmax`` to ``(batch, channels · (lmax + 1))``, channel by channel.

    >>> import torch
    >>> LogSpectrum(3)(torch.randn(16, 8, 2)).shape
    torch.Size([8, 8])
    """

    def __init__(self, lmax: int) -> None:
        super().__init__()
        self.input_type, self.output_type = coefficients_type(lmax), INVARIANT
        degree = degrees(lmax)
        self.mean = SparseMatrix(
            csr_array((1 / (2 * degree + 1), (degree, np.arange(len(degree)))))
        )

    def forward(self, coefficients: Tensor) -> Tensor:
        return (self.mean(coefficients * coefficients) + FLOOR).log().permute(1, 2, 0).flatten(1)
