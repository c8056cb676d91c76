"""The layers of a neural operator: smooth zonal filters, and products of the filtered fields."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from spherical.geometry.grid import Grid, RingGrid
from spherical.geometry.harmonics import degrees, harmonic_count
from spherical.geometry.quadrature import gauss_legendre
from spherical.geometry.ring_factors import RingFactors
from spherical.geometry.tables import TableModule
from spherical.geometry.transforms import analysis, synthesis, tangent_analysis, tangent_synthesis
from spherical.layers.pooling import lost_share
from spherical.layers.spectral import ZonalFilter
from spherical.layers.types import FeatureType, coefficients_type
from spherical.ops.linear import DegreeMap
from spherical.ops.products import MultiplyFields, Side

# From the components (g, h, south, east) to those of (g·h, |v|², g·v, h·v).
TERMS = (0, 0, 1), (1, 2, 2), (1, 3, 3), (2, 0, 2), (3, 0, 3), (4, 1, 2), (5, 1, 3)
FACTOR_PARTS, PRODUCT_PARTS, SCALAR_PARTS = 4, 6, 2
# Which parts change sign in a mirror, if h does and g does not. A true vector's curl part does.
ODD_FACTORS = False, True, False, True
ODD_PRODUCTS = True, False, False, True, True, False
# Products that enter a block this faintly learn slowly, so a large step cannot make them overflow.
PRODUCT_GAIN = 0.125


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


class ParityFilter(TableModule):
    """A `SmoothFilter` among the channels that change sign in a mirror, and one among the rest.

    ``odd_in`` and ``odd_out`` say which channels do. It commutes with reflections, and has about
    half the parameters of one filter among all.
    """

    degree_of: Tensor
    places: Tensor

    def __init__(
        self,
        odd_in: Sequence[bool],
        odd_out: Sequence[bool],
        lmax: int,
        knots: int | None,
        size: float = 1.0,
    ) -> None:
        super().__init__()
        self.input_type = self.output_type = coefficients_type(lmax)
        self.shape, self.halves = (lmax + 1, len(odd_in), len(odd_out)), nn.ModuleList()
        places: list[int] = []
        for odd in False, True:
            rows, columns = np.equal(odd_in, odd), np.equal(odd_out, odd)
            counts = int(rows.sum()), int(columns.sum())
            if all(counts):
                self.halves.append(SmoothFilter(*counts, lmax, knots, size))
                places.extend(np.flatnonzero(np.outer(rows, columns)))
        # Where each entry of the whole matrix is among those of the halves, which follow a zero.
        entries = np.zeros(len(odd_in) * len(odd_out), int)
        entries[places] = 1 + np.arange(len(places))
        self.register_table("places", entries)
        self.register_table("degree_of", degrees(lmax))

    def forward(self, coefficients: Tensor) -> Tensor:
        halves: list[Any] = [*self.halves]
        zero = coefficients.new_zeros(self.shape[0], 1)
        entries = torch.cat([zero, *(half.spectrum().flatten(1) for half in halves)], dim=1)
        spectrum = entries.index_select(1, self.places).view(self.shape)
        return DegreeMap(self.degree_of)(coefficients, spectrum)


def smooth_filter(
    odd_in: Sequence[bool],
    odd_out: Sequence[bool],
    lmax: int,
    knots: int | None,
    size: float = 1.0,
    *,
    mirror: bool,
) -> nn.Module:
    """A filter between such channels, which keeps the odd ones apart only with ``mirror``."""
    if mirror:
        return ParityFilter(odd_in, odd_out, lmax, knots, size)
    return SmoothFilter(len(odd_in), len(odd_out), lmax, knots, size)


def alternating(channels: int) -> list[bool]:
    """Every second channel is odd."""
    return [channel % 2 == 1 for channel in range(channels)]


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
    """``x + mix(x, gain·products(factors(x)))``, where ``factors`` and ``mix`` are smooth filters.

    Nothing is normalised, so a stack of these is a polynomial in its input. With ``mirror``, it
    commutes with reflections under which every second channel changes sign.
    """

    gain: Tensor

    def __init__(
        self, channels: int, knots: int, products: FieldProducts, mirror: bool = False
    ) -> None:
        super().__init__()
        (lmax, out_lmax), width = products.bands, products.width
        self.input_type, self.output_type = coefficients_type(lmax), coefficients_type(out_lmax)
        own = alternating(channels)
        given, made = (np.repeat(odd, width).tolist() for odd in (ODD_FACTORS, ODD_PRODUCTS))
        self.factors = smooth_filter(own, given, lmax, knots, mirror=mirror)
        self.products = products
        self.mix = smooth_filter(own + made, own, out_lmax, knots, 0.1, mirror=mirror)
        self.register_buffer("gain", torch.tensor(PRODUCT_GAIN))
        self.register_load_state_dict_pre_hook(_gain_is_one_unless_stored)

    def forward(self, coefficients: Tensor) -> Tensor:
        products = self.gain * self.products(self.factors(coefficients))
        if added := products.shape[0] - coefficients.shape[0]:
            # Negative padding crops.
            coefficients = nn.functional.pad(coefficients, (0, 0, 0, 0, 0, added))
        return coefficients + self.mix(torch.cat([coefficients, products], dim=-1))

    def truncation(self, coefficients: Tensor) -> float:
        """The share of the products' norm that lies beyond the output band."""
        return self.products.truncation(self.factors(coefficients))


def _gain_is_one_unless_stored(_: nn.Module, state: dict[str, Any], prefix: str, *__: Any) -> None:
    state.setdefault(f"{prefix}gain", torch.ones(()))
