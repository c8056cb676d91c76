"""Graph convolution with Chebyshev polynomials of a Laplacian, as DeepSphere has it."""

import torch
from scipy.sparse import csr_array, eye_array
from torch import Tensor, nn

from spherical.geometry.neighbourhoods import Neighbourhood
from spherical.layers.sparse import SparseMatrix
from spherical.layers.types import FIELD


def scaled_laplacian(neighbourhood: Neighbourhood) -> SparseMatrix:
    """2L − 1, where L takes from each value the weighted mean of its neighbourhood.

    Neighbours count by their area, so L is round on any grid. With a taper its eigenvalues run
    from 0 to about 1, and those of the result fill the polynomials' range.
    """
    points = len(neighbourhood.grid)
    mean = csr_array((neighbourhood.weights, neighbourhood.pairs.T), shape=(points, points))
    return SparseMatrix(eye_array(points) - 2 * mean)


class ChebyshevConv(nn.Module):
    """``y = Σ_k T_k(laplacian) x W_k`` for k up to ``order``, on ``(points, batch, channels)``.

    T_k is the Chebyshev polynomial of degree k, so a point hears from ``order`` steps away.

    >>> from spherical.geometry.healpix import healpix
    >>> from spherical.geometry.neighbourhoods import radius_neighbourhood
    >>> laplacian = scaled_laplacian(radius_neighbourhood(healpix(2), 1.0))
    >>> ChebyshevConv(laplacian, 3, 16, order=2)(torch.randn(48, 8, 3)).shape
    torch.Size([48, 8, 16])
    """

    input_type = output_type = FIELD

    def __init__(
        self, laplacian: SparseMatrix, in_channels: int, out_channels: int, order: int
    ) -> None:
        super().__init__()
        self.laplacian, shape = laplacian, (order + 1, in_channels, out_channels)
        self.weight = nn.Parameter(torch.randn(shape) / (shape[0] * in_channels) ** 0.5)

    def forward(self, field: Tensor) -> Tensor:
        terms = [field]
        for degree in range(1, len(self.weight)):
            step = self.laplacian(terms[-1])
            terms.append(step if degree == 1 else 2 * step - terms[-2])
        return torch.cat(terms, dim=-1) @ self.weight.flatten(0, 1)
