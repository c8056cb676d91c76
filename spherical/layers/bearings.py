"""Fields of several spins, activated together as one function of place and bearing."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from spherical.errors import SphericalError
from spherical.geometry.folded import CHUNK, FoldedMatrix
from spherical.geometry.grid import Grid
from spherical.geometry.harmonics import harmonic_count
from spherical.geometry.tables import TableModule
from spherical.geometry.transforms import analysis, synthesis, tangent_analysis, tangent_synthesis
from spherical.kernels.launch import differentiable_gradients, has_kernels, launch
from spherical.layers.pooling import lost_share, mean_square
from spherical.layers.types import coefficients_type

# Added to a mean square before its root divides: over the bearings, and over the sphere.
FLOORS = (0.1, 0.01)
PANEL = 32


class BearingActivation(TableModule):
    """A smooth rectifier for ``width`` features, each with one field of every spin up to ``spin``.

    At each point, a feature's fields are the Fourier series of a function f of the bearing::

        f ↦ f + f² / √(mean over the bearings of f² + 0.1)

    With spin 0 alone that is nearly f + |f|. The result is cut back to these spins, which is
    exact, and to ``out_lmax``, which aliases less the finer ``grid`` is. Each channel is then
    divided by its size over the sphere.

    Input and output are coefficients with ``(2·spin + 1)·width`` channels: the scalars, then each
    spin's gradient parts and its curl parts.

    >>> from spherical.geometry.quadrature import quadrature
    >>> BearingActivation(quadrature(15), 4, 2, lmax=5, out_lmax=3)(torch.randn(36, 8, 20)).shape
    torch.Size([16, 8, 20])
    """

    waves: Tensor
    floors: Tensor

    def __init__(self, grid: Grid, width: int, spin: int, lmax: int, out_lmax: int) -> None:
        super().__init__()
        self.input_type = coefficients_type(lmax, spin)
        self.output_type = coefficients_type(out_lmax, spin)
        self.grid, self.width, self.components = grid, width, 2 * spin + 1
        self.counts = harmonic_count(lmax), harmonic_count(out_lmax)
        self.bias = nn.Parameter(torch.zeros(width))
        spins = range(1, spin + 1)
        up = synthesis(grid, lmax), *(tangent_synthesis(grid, lmax, s) for s in spins)
        down = analysis(grid, out_lmax), *(tangent_analysis(grid, out_lmax, s) for s in spins)
        self.up, self.down = nn.ModuleList(up), nn.ModuleList(down)
        self.folded = all(isinstance(matrix, FoldedMatrix) for matrix in up)
        # Enough bearings to project a square exactly.
        bearings = np.arange(3 * spin + 1) * 2 * np.pi / (3 * spin + 1)
        waves = [2**0.5 * wave(s * bearings) for s in spins for wave in (np.cos, np.sin)]
        self.register_table("waves", np.stack([np.ones(len(bearings)), *waves], axis=1))
        self.register_table("floors", np.array(FLOORS))

    def forward(self, coefficients: Tensor) -> Tensor:
        shape, channels = coefficients.shape, self.components * self.width
        if len(shape) != 3 or (shape[0], shape[2]) != (self.counts[0], channels):
            raise SphericalError(
                f"expected coefficients ({self.counts[0]}, batch, {channels}), not {tuple(shape)}"
            )
        if self.folded and has_kernels(coefficients, self.bias, self.waves):
            return _Activation.apply(self, coefficients.contiguous(), self.bias)
        return self.with_torch(coefficients, self.bias)

    def with_torch(self, coefficients: Tensor, bias: Tensor) -> Tensor:
        """For other devices, for export and for second derivatives."""
        result = self._projected(self._rectified(coefficients, bias))
        return result * (mean_square(result) + self.floors[1]).rsqrt()

    def truncation(self, coefficients: Tensor) -> float:
        """The share of the rectified fields' norm that lies beyond the output band."""
        fields = self._rectified(coefficients, self.bias)
        whole = fields.new_tensor(self.grid.weights) @ fields.square().sum(dim=(0, 2, 3))
        return lost_share(self._projected(fields), whole)

    def _rectified(self, coefficients: Tensor, bias: Tensor) -> Tensor:
        scalar, *rest = coefficients.split(self.width, dim=-1)
        fields = [self.up[0](scalar) + bias]
        for up, gradient, curl in zip([*self.up][1:], rest[::2], rest[1::2], strict=True):
            fields += up(torch.cat([gradient, curl])).chunk(2)
        samples = torch.tensordot(self.waves, torch.stack(fields), 1)
        squares = samples * samples
        samples = samples + squares * (squares.mean(dim=0) + self.floors[0]).rsqrt()
        return torch.tensordot(self.waves.T / len(self.waves), samples, 1)

    def _projected(self, fields: Tensor) -> Tensor:
        parts = [self.down[0](fields[0])]
        for spin, down in enumerate([*self.down][1:]):
            parts += down(fields[2 * spin + 1 : 2 * spin + 3].flatten(0, 1)).chunk(2)
        return torch.cat(parts, dim=-1)

    def launch(self, loop: Any, values: Tensor, bias: Tensor, *others: Tensor) -> None:
        matrices: list[Any] = [m for pair in zip(self.up, self.down, strict=True) for m in pair]
        columns, points, waves = values.shape[1] * self.width, len(self.grid), self.waves
        means = values[0, :, : self.width].add(bias, alpha=math.sqrt(4 * math.pi))
        held = 2 * len(waves) + 2 * self.components * (max(self.counts) + points)
        launch(
            loop,
            tasks=-(-columns // PANEL),
            work=columns * sum(matrix.entries for matrix in matrices) // 4,
            reals=(
                values,
                means,
                waves,
                self.floors,
                *others,
                *(t for m in matrices for t in m.reals),
            ),
            integers=[table for matrix in matrices for table in matrix.integers],
            sizes=(columns, self.width, *self.counts, points),
            constants=(PANEL, CHUNK, *waves.shape),
            scratch=PANEL * (held + max(matrix.scratch_rows for matrix in matrices)),
        )


class _Activation(torch.autograd.Function):
    """Keeps no field: the backward loop makes them again, which beats storing them."""

    @staticmethod
    def forward(ctx: Any, layer: BearingActivation, values: Tensor, bias: Tensor) -> Tensor:
        from spherical.layers.bearing_loops import activation_loop

        result = values.new_empty(layer.counts[1], *values.shape[1:])
        scales = values.new_empty(values.shape[1] * layer.width + PANEL, layer.components)
        # Twice, to fill the places of the backward loop's operands.
        layer.launch(activation_loop, values, bias, result, scales, result, scales)
        ctx.layer = layer
        ctx.save_for_backward(values, bias, result, scales)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        from spherical.layers.bearing_loops import activation_gradient_loop

        layer, saved = ctx.layer, ctx.saved_tensors
        if torch.is_grad_enabled() or not has_kernels(gradient):
            return None, *differentiable_gradients(layer.with_torch, saved[:2], gradient)
        d_values = torch.empty_like(saved[0])
        layer.launch(activation_gradient_loop, *saved, gradient.contiguous(), d_values)
        return None, d_values, d_values[0, :, : layer.width].sum(dim=0) * math.sqrt(4 * math.pi)
