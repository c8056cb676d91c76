"""Scalar and tangent-vector (spin-1) features, multiplied without aliasing."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from spherical.geometry.grid import Grid
from spherical.geometry.harmonics import band_limit_of, harmonic_count
from spherical.geometry.quadrature import quadrature
from spherical.geometry.tables import TableModule
from spherical.geometry.transforms import analysis, synthesis, tangent_analysis, tangent_synthesis
from spherical.layers.pooling import mean_square
from spherical.layers.spectral import ZonalFilter
from spherical.layers.types import coefficients_type


class SpinProduct(TableModule):
    """The quadratic activation of ``width`` pairs of a scalar field h and a tangent field v::

        h ↦ h + (h² + |v|²) / 2        v ↦ v + h·v / 2

    Input and output are coefficients with ``3·width`` channels: those of h, then v's gradient
    parts, then its curl parts. The products have band ``2·lmax``, so a quadrature of degree
    ``2·lmax + out_lmax`` projects them down exactly.
    """

    def __init__(
        self, width: int, lmax: int, out_lmax: int, grid_for: Callable[[int], Grid] = quadrature
    ) -> None:
        super().__init__()
        self.width, self.out_count = width, harmonic_count(out_lmax)
        self.grid = grid = grid_for(2 * lmax + out_lmax)
        self.scalars = synthesis(grid, lmax)
        self.vectors = tangent_synthesis(grid, lmax)
        self.project_scalars = analysis(grid, out_lmax)
        self.project_vectors = tangent_analysis(grid, out_lmax)
        self.input_type = coefficients_type(lmax, spin=1)
        self.output_type = coefficients_type(out_lmax, spin=1)

    def forward(self, coefficients: Tensor) -> Tensor:
        scalar, gradient, curl = coefficients.split(self.width, dim=-1)
        h = self.scalars(scalar)
        v = self.vectors(torch.cat([gradient, curl])).unflatten(0, (2, len(self.grid)))
        south, east = v.unbind()
        squares = torch.addcmul(torch.addcmul(h * h, south, south), east, east)
        products = self.project_vectors((v * h).flatten(0, 1)).split(self.out_count)
        quadratic = torch.cat([self.project_scalars(squares), *products], dim=-1)
        # Negative padding crops.
        padding = (0, 0, 0, 0, 0, self.out_count - coefficients.shape[0])
        return nn.functional.pad(coefficients, padding).add(quadratic, alpha=0.5)


class SpinBlock(TableModule):
    """A zonal filter, a bias on the scalars, a `SpinProduct`, and a scaling of each channel.

    The filter mixes gradient with curl parts, which a rotation allows and a reflection does not,
    so the block sees handedness. Each channel is divided by its own size over the sphere, an
    invariant number, which keeps a deep polynomial bounded and adds no aliasing.
    """

    constant: Tensor

    def __init__(
        self,
        in_channels: int,
        width: int,
        lmax: int,
        out_lmax: int,
        knots: int,
        grid_for: Callable[[int], Grid] = quadrature,
    ) -> None:
        super().__init__()
        self.filter = ZonalFilter(in_channels, 3 * width, lmax, knots, separable=in_channels > 1)
        self.bias = nn.Parameter(torch.zeros(width))
        self.product = SpinProduct(width, lmax, out_lmax, grid_for)
        self.register_table(
            "constant", np.eye(harmonic_count(lmax), 1)[..., None] * math.sqrt(4 * math.pi)
        )
        self.input_type, self.output_type = self.filter.input_type, self.product.output_type

    def forward(self, coefficients: Tensor) -> Tensor:
        result = self.product(self._filtered(coefficients))
        return result * (mean_square(result) + 1e-2).rsqrt()

    def truncation(self, coefficients: Tensor) -> float:
        """The share of the product's norm that lies beyond the output band."""
        lmax = band_limit_of(len(coefficients))
        untruncated = SpinProduct(self.product.width, lmax, 2 * lmax).to(coefficients)
        whole = untruncated(self._filtered(coefficients))
        return float(whole[self.product.out_count :].norm() / whole.norm().clamp(min=1e-30))

    def _filtered(self, coefficients: Tensor) -> Tensor:
        bias = nn.functional.pad(self.bias, (0, 2 * self.product.width))
        return torch.addcmul(self.filter(coefficients), self.constant, bias)
