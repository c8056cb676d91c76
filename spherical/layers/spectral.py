"""Spherical convolution with zonal filters (Esteves et al., arXiv:1711.06721)."""

import numpy as np
import torch
from torch import Tensor, nn

from spherical.geometry.grid import Grid
from spherical.geometry.harmonics import degrees
from spherical.geometry.tables import TableModule
from spherical.geometry.transforms import analysis, synthesis
from spherical.layers.types import FIELD, FeatureType, coefficients_type
from spherical.limits import MAX_DEGREE, require_range
from spherical.ops.convolution import Convolution
from spherical.ops.linear import DegreeMap, zonal_spectrum
from spherical.ops.torch_private import shortcut


class ZonalFilter(TableModule):
    """``y[l, m] = x[l, m] @ W[l]``, on coefficients ``(harmonics, batch, channels)``.

    Rotations mix only the orders m of one degree, so this commutes with them.

    Args:
        in_channels: The input's channels.
        out_channels: The output's channels.
        lmax: The band of the input and the output.
        knots: W is piecewise linear in l through this many learned matrices. By default each
            degree has its own.
        separable: W[l] is one matrix times a gain for each output channel, and the knots hold
            the gains.
    """

    degree_of: Tensor
    interpolation: Tensor

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        lmax: int,
        knots: int | None = None,
        separable: bool = False,
    ) -> None:
        super().__init__()
        require_range("lmax", lmax, 0, MAX_DEGREE)
        self.input_type = self.output_type = coefficients_type(lmax)
        count = lmax + 1 if knots is None else min(knots, lmax + 1)
        self.interpolated = count <= lmax
        shape = (1 if separable else count, in_channels, out_channels)
        self.weight = nn.Parameter(torch.randn(shape) / in_channels**0.5)
        self.gain = nn.Parameter(1 + torch.randn(count, out_channels) / 2) if separable else None
        positions = np.linspace(0, lmax, count)
        hats = [np.interp(np.arange(lmax + 1), positions, row) for row in np.eye(count)]
        self.register_table("interpolation", np.stack(hats, axis=1))
        self.register_table("degree_of", degrees(lmax))

    def spectrum(self) -> Tensor:
        """W, as ``(degrees, in_channels, out_channels)``."""
        if self.gain is None and not self.interpolated:
            return self.weight
        return zonal_spectrum(self.interpolation, self.weight, self.gain)

    def forward(self, coefficients: Tensor) -> Tensor:
        return DegreeMap(self.degree_of)(coefficients, self.spectrum())


class SpectralConvLayer(nn.Module):
    """Fit harmonics up to ``lmax``, apply a zonal filter, and return to the grid.

    The layer is ``synthesis(filter(analysis(field)))``, and those three are its children.

    Args:
        grid: Where the input and the output are sampled.
        in_channels: The input's channels.
        out_channels: The output's channels.
        lmax: The highest degree that the filter passes.
        band_limit: The input's band, where that exceeds ``lmax``. The fit then goes that far, so
            that higher degrees do not leak into the lower ones.

    >>> from spherical.geometry.icosphere import icosphere
    >>> SpectralConvLayer(icosphere(2), 3, 16, lmax=6)(torch.randn(162, 8, 3)).shape
    torch.Size([162, 8, 16])
    """

    analysis = shortcut("analysis", "modules")
    filter = shortcut("filter", "modules")
    synthesis = shortcut("synthesis", "modules")

    def __init__(
        self, grid: Grid, in_channels: int, out_channels: int, lmax: int, band_limit: int = 0
    ) -> None:
        super().__init__()
        self.input_type, self.output_type = FIELD, FeatureType("field", lmax)
        self.analysis = analysis(grid, lmax, band_limit)
        self.filter = ZonalFilter(in_channels, out_channels, lmax)
        self.synthesis = synthesis(grid, lmax)

    def forward(self, field: Tensor) -> Tensor:
        mix = self.filter
        return Convolution(self.analysis, mix, self.synthesis, type(mix) is ZonalFilter)(field)
