"""Spherical convolution with zonal filters (Esteves et al., arXiv:1711.06721)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from spherical.geometry.folded import CHUNK, PANEL, FoldedMatrix
from spherical.geometry.grid import Grid
from spherical.geometry.harmonics import degrees
from spherical.geometry.tables import TableModule
from spherical.geometry.transforms import analysis, synthesis
from spherical.kernels.launch import has_kernels, launch
from spherical.layers.linear import map_groups, map_groups_with_torch, suits_loop
from spherical.layers.types import FIELD, FeatureType, coefficients_type
from spherical.limits import MAX_DEGREE, require_range

# Up to this many values, copying the weights for every harmonic beats a product for each degree.
COPY_WEIGHTS_UP_TO = 2**16
# Below this many multiplications in a transform, a convolution without gradients is one call.
ONE_CALL_BELOW = 2**24


class ZonalFilter(TableModule):
    """``y[l, m] = x[l, m] @ W[l]``, on coefficients ``(harmonics, batch, channels)``.

    Rotations mix only the orders m of one degree, so this commutes with them. With ``knots``, W
    is piecewise linear in l through that many learned matrices. If ``separable``, W[l] is one
    matrix times a gain for each output channel, and the knots hold the gains.
    """

    degree_of: Tensor
    first_of_degree: Tensor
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
        self.copies_weights = (lmax + 1) ** 2 * in_channels * out_channels <= COPY_WEIGHTS_UP_TO
        self.orders_per_degree = [2 * degree + 1 for degree in range(lmax + 1)]
        shape = (1 if separable else count, in_channels, out_channels)
        self.weight = nn.Parameter(torch.randn(shape) / in_channels**0.5)
        self.gain = nn.Parameter(1 + torch.randn(count, out_channels) / 2) if separable else None
        positions = np.linspace(0, lmax, count)
        hats = [np.interp(np.arange(lmax + 1), positions, row) for row in np.eye(count)]
        self.register_table("interpolation", np.stack(hats, axis=1))
        self.register_table("degree_of", degrees(lmax))
        self.register_table("first_of_degree", np.arange(lmax + 2) ** 2)

    def spectrum(self) -> Tensor:
        """W, as ``(degrees, in_channels, out_channels)``."""
        weight = self.weight if self.gain is None else self.weight * self.gain[:, None]
        return torch.tensordot(self.interpolation, weight, 1) if self.interpolated else weight

    def _fits(self, coefficients: Tensor, spectrum: Tensor) -> bool:
        return coefficients.shape[0] == spectrum.shape[0] ** 2 == self.degree_of.shape[0]

    def forward(self, coefficients: Tensor) -> Tensor:
        spectrum = self.spectrum()
        if suits_loop(coefficients, spectrum) and self._fits(coefficients, spectrum):
            return map_groups(coefficients, spectrum, self.first_of_degree)
        if self.copies_weights:
            return coefficients.bmm(spectrum.index_select(0, self.degree_of))
        return map_groups_with_torch(coefficients, spectrum, self.orders_per_degree)


class SpectralConvLayer(nn.Module):
    """Fit harmonics up to ``lmax``, apply a zonal filter, and return to the grid.

    ``band_limit`` is the input's, where that exceeds ``lmax``.

    >>> from spherical.geometry.icosphere import icosphere
    >>> SpectralConvLayer(icosphere(2), 3, 16, lmax=6)(torch.randn(162, 8, 3)).shape
    torch.Size([162, 8, 16])
    """

    def __init__(
        self, grid: Grid, in_channels: int, out_channels: int, lmax: int, band_limit: int = 0
    ) -> None:
        super().__init__()
        self.input_type, self.output_type = FIELD, FeatureType("field", lmax)
        self.analysis = analysis(grid, lmax, band_limit)
        self.filter = ZonalFilter(in_channels, out_channels, lmax)
        self.synthesis = synthesis(grid, lmax)

    def forward(self, field: Tensor) -> Tensor:
        # Not as attributes, nor through __call__: at batch 1 that would take a fifth of the time.
        parts: Any = self._modules
        fit, mix, back = parts["analysis"], parts["filter"], parts["synthesis"]
        if not torch.is_grad_enabled() and type(fit) is type(back) is FoldedMatrix:
            result = _in_one_call(field, fit, mix, back)
            if result is not None:
                return result
        return back.forward(mix.forward(fit.forward(field)))


def _in_one_call(
    field: Tensor, fit: FoldedMatrix, mix: ZonalFilter, back: FoldedMatrix
) -> Tensor | None:
    """None unless the field is small, has the right shape, and suits the CPU loops."""
    spectrum, tables = mix.spectrum(), (*fit.reals, *back.reals)
    if not has_kernels(field, spectrum, tables[0], tables[2]) or field.ndim != 3:
        return None
    (points, batch, inputs), (count, _, outputs) = field.shape, spectrum.shape
    columns = batch * max(inputs, outputs)
    fits = fit.shape == back.shape == (points, count**2) and spectrum.shape[1] == inputs
    if not (fits and 0 < columns * fit.entries < ONE_CALL_BELOW):
        return None
    from spherical.layers.spectral_loop import convolution_loop

    result, spare = field.new_empty(points, batch, outputs), fit.scratch_rows * PANEL
    launch(
        convolution_loop,
        tasks=1,
        work=0,
        reals=(field.contiguous(), result, spectrum.contiguous(), *tables),
        integers=(*fit.integers, *back.integers, mix.first_of_degree),
        sizes=(batch, inputs, outputs, count, PANEL, CHUNK, spare),
        scratch=spare + 2 * count**2 * columns,
    )
    return result
