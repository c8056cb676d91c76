"""The layers of a neural operator: smooth zonal filters, and products of the filtered fields."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from spherical.geometry.grid import Grid, RingGrid
from spherical.geometry.harmonics import harmonic_count
from spherical.geometry.quadrature import gauss_legendre
from spherical.geometry.ring_factors import RingFactors
from spherical.geometry.tables import TableModule
from spherical.geometry.transforms import analysis, synthesis, tangent_analysis, tangent_synthesis
from spherical.layers.pooling import lost_share
from spherical.layers.spectral import ZonalFilter
from spherical.layers.types import FeatureType, coefficients_type
from spherical.ops.products import MultiplyFields, Side

# From the components (g, h, south, east) to those of (g·h, |v|², g·v, h·v).
TERMS = (0, 0, 1), (1, 2, 2), (1, 3, 3), (2, 0, 2), (3, 0, 3), (4, 1, 2), (5, 1, 3)
FACTOR_PARTS, PRODUCT_PARTS, SCALAR_PARTS = 4, 6, 2


class SmoothFilter(ZonalFilter):
    """A `ZonalFilter` that starts out the same at every degree, with outputs of about ``size``.

    With ``knots``, it is a polynomial in the wavenumber √(l(l+1)) through that many learned
    matrices, so it can be an exact derivative. Without, each degree has its own matrix.
    """

    def __init__(
        self, in_channels: int, out_channels: int, lmax: int, knots: int | None, size: float = 1.0
    ) -> None:
        super().__init__(in_channels, out_channels, lmax, knots)
        with torch.no_grad():
            self.weight.copy_(self.weight[:1] * size)
        if self.interpolated:
            degree, order = np.arange(lmax + 1), len(self.weight) - 1
            wavenumber = np.sqrt(degree * (degree + 1) / (lmax * (lmax + 1)))
            # Chebyshev's knots keep a polynomial from swinging between them.
            at_knots, at_degrees = (
                np.polynomial.chebyshev.chebvander(places, order)
                for places in (-np.cos(np.linspace(0, np.pi, order + 1)), 2 * wavenumber - 1)
            )
            self.register_table("interpolation", at_degrees @ np.linalg.inv(at_knots))


class AxisField(TableModule):
    """Appends the height along the planet's axis to coefficients, as one more channel."""

    height: Tensor

    def __init__(self, lmax: int) -> None:
        super().__init__()
        self.input_type = self.output_type = coefficients_type(lmax)
        # Harmonic 2 is proportional to z.
        height = np.eye(harmonic_count(lmax), 1, -2) * math.sqrt(4 * math.pi / 3)
        self.register_table("height", height[..., None])

    def forward(self, coefficients: Tensor) -> Tensor:
        return torch.cat([coefficients, self.height.expand(-1, coefficients.shape[1], 1)], dim=-1)


class FieldProducts(nn.Module):
    """From ``width`` sets of two scalar fields and a tangent field to their products::

        (g, h, v) ↦ (g·h, |v|², g·v, h·v)

    Input and output are coefficients, with ``4·width`` and ``6·width`` channels in that order. A
    tangent field is its gradient part and then its curl part. The products have band ``2·lmax``,
    so a quadrature of degree ``2·lmax + out_lmax`` projects them without aliasing.

    Args:
        width: The number of sets.
        lmax: The input's band.
        out_lmax: The output's band.
        grid_for: Gives a grid that is exact to a degree. The CPU loop needs a Gauss grid.
        rectify: Apply ReLU to g and h first, which aliases on every grid.
        oversample: If False, use the coarsest grid that holds both bands, where products alias.

    >>> FieldProducts(2, lmax=5, out_lmax=3)(torch.randn(36, 8, 8)).shape
    torch.Size([16, 8, 12])
    """

    def __init__(
        self,
        width: int,
        lmax: int,
        out_lmax: int,
        grid_for: Callable[[int], Grid] = gauss_legendre,
        *,
        rectify: bool = False,
        oversample: bool = True,
    ) -> None:
        super().__init__()
        self.input_type = FeatureType("coefficients", lmax, (0, 0, 1, 1), (1, 1, 1, -1))
        self.output_type = FeatureType(
            "coefficients", out_lmax, (0, 0, 1, 1, 1, 1), (1, 1, 1, -1, 1, -1)
        )
        self.width, self.rectify, self.bands = width, rectify, (lmax, out_lmax)
        degree = max(2 * lmax + out_lmax * oversample, 2 * out_lmax)
        self.grid = grid = grid_for(degree)
        self.up = nn.ModuleList([synthesis(grid, lmax), tangent_synthesis(grid, lmax)])
        self.down = nn.ModuleList([analysis(grid, out_lmax), tangent_analysis(grid, out_lmax)])
        self.rings = nn.ModuleList()
        if isinstance(grid, RingGrid) and grid.spec["kind"] == "gauss":
            self.rings.extend(RingFactors(grid, band) for band in self.bands)

    def forward(self, coefficients: Tensor) -> Tensor:
        return self.operation()(coefficients)

    def operation(self) -> MultiplyFields:
        rings: list[Any] = [factors.tables for factors in self.rings] or [(), ()]
        counts = [harmonic_count(band) for band in self.bands]
        given = Side(FACTOR_PARTS, SCALAR_PARTS, counts[0], [*self.up], rings[0])
        made = Side(PRODUCT_PARTS, SCALAR_PARTS, counts[1], [*self.down], rings[1])
        return MultiplyFields(given, made, TERMS, self.width, self.rectify)

    def truncation(self, coefficients: Tensor) -> float:
        """The share of the products' norm that lies beyond the output band."""
        fields = torch.stack(self.operation().products(coefficients))
        whole = fields.new_tensor(self.grid.weights) @ fields.square().sum(dim=(0, 2, 3))
        return lost_share(self(coefficients), whole)


class ProductBlock(nn.Module):
    """``x + mix(x, products(factors(x)))``, where ``factors`` and ``mix`` are `SmoothFilter`s.

    Nothing is normalised, so a stack of these is a polynomial in its input.
    """

    def __init__(self, channels: int, knots: int, products: FieldProducts) -> None:
        super().__init__()
        (lmax, out_lmax), width = products.bands, products.width
        self.input_type, self.output_type = coefficients_type(lmax), coefficients_type(out_lmax)
        self.factors = SmoothFilter(channels, FACTOR_PARTS * width, lmax, knots)
        self.products = products
        self.mix = SmoothFilter(channels + PRODUCT_PARTS * width, channels, out_lmax, knots, 0.1)

    def forward(self, coefficients: Tensor) -> Tensor:
        products = self.products(self.factors(coefficients))
        if added := products.shape[0] - coefficients.shape[0]:
            # Negative padding crops.
            coefficients = nn.functional.pad(coefficients, (0, 0, 0, 0, 0, added))
        return coefficients + self.mix(torch.cat([coefficients, products], dim=-1))

    def truncation(self, coefficients: Tensor) -> float:
        """The share of the products' norm that lies beyond the output band."""
        return self.products.truncation(self.factors(coefficients))
