"""Features that have fields of several spins, and the block that filters and activates them."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from spherical.geometry.grid import Grid
from spherical.geometry.harmonics import band_limit_of, harmonic_count
from spherical.geometry.quadrature import gauss_legendre, quadrature
from spherical.geometry.tables import TableModule
from spherical.geometry.transforms import analysis, synthesis, tangent_analysis, tangent_synthesis
from spherical.layers.spectral import ZonalFilter
from spherical.layers.types import coefficients_type
from spherical.limits import MAX_DEGREE
from spherical.ops.chain import Chain
from spherical.ops.spin import ActivateSpins
from spherical.ops.torch_private import shortcut

# Added to a mean square before its root divides: over the bearings, and over the sphere.
FLOORS = (0.1, 0.01)


class SpinActivation(TableModule):
    """What `SpinProduct` and `BearingActivation` share.

    A bias is added to the scalars, every spin goes to ``grid``, a function acts at each point,
    and the result is projected down to ``out_lmax``.
    """

    quadratic: ClassVar[bool]
    bias: Any
    waves: Tensor
    floors: Tensor
    up = shortcut("up", "modules")
    down = shortcut("down", "modules")

    def __init__(
        self, grid: Grid, width: int, spin: int, lmax: int, out_lmax: int, normalise: bool
    ) -> None:
        super().__init__()
        self.input_type = coefficients_type(lmax, spin)
        self.output_type = coefficients_type(out_lmax, spin)
        self.grid, self.width, self.normalise = grid, width, normalise
        self.counts = harmonic_count(lmax), harmonic_count(out_lmax)
        spins = range(1, spin + 1)
        up = synthesis(grid, lmax), *(tangent_synthesis(grid, lmax, s) for s in spins)
        down = analysis(grid, out_lmax), *(tangent_analysis(grid, out_lmax, s) for s in spins)
        self.up, self.down = nn.ModuleList(up), nn.ModuleList(down)
        # Enough bearings to project a square exactly.
        bearings = np.arange(3 * spin + 1) * 2 * np.pi / (3 * spin + 1)
        waves = [2**0.5 * wave(s * bearings) for s in spins for wave in (np.cos, np.sin)]
        self.register_table("waves", np.stack([np.ones(len(bearings)), *waves], axis=1))
        self.register_table("floors", np.array(FLOORS))

    def forward(self, coefficients: Tensor, bias: Tensor | None = None) -> Tensor:
        """A block that holds the bias passes it, in place of the layer's own."""
        return Chain([self.step(bias)]).run(coefficients)

    def step(self, bias: Tensor | None = None) -> ActivateSpins:
        weights = (self.bias if bias is None else bias,)
        tables = [*self.up], [*self.down], self.counts, self.waves, self.floors
        return ActivateSpins(weights, *tables, self.quadratic, self.normalise)

    def truncation(self, coefficients: Tensor, bias: Tensor | None = None) -> float:
        """The share of the activated fields' norm that lies beyond the output band."""
        raise NotImplementedError


class SpinProduct(SpinActivation):
    """The quadratic activation of ``width`` pairs of a scalar field h and a tangent field v::

        h ↦ h + (h² + |v|²) / 2        v ↦ v + h·v / 2

    Input and output are coefficients with ``3·width`` channels: those of h, then v's gradient
    parts, then its curl parts. The products have band ``2·lmax``, so a quadrature of degree
    ``2·lmax + out_lmax`` projects them down exactly.

    Args:
        width: The number of pairs.
        lmax: The input's band.
        out_lmax: The output's band.
        grid_for: Gives a grid that is exact to a degree. In a model, pass ``domain.quadrature``.
        normalise: Divide each output channel by its size over the sphere.
    """

    quadratic = True

    def __init__(
        self,
        width: int,
        lmax: int,
        out_lmax: int,
        grid_for: Callable[[int], Grid] = quadrature,
        *,
        normalise: bool = False,
    ) -> None:
        super().__init__(grid_for(2 * lmax + out_lmax), width, 1, lmax, out_lmax, normalise)
        self.register_table("bias", np.zeros(width))

    def truncation(self, coefficients: Tensor, bias: Tensor | None = None) -> float:
        lmax = band_limit_of(len(coefficients))
        # Transforms on rings are far quicker to build, and these are used once.
        untruncated = SpinProduct(self.width, lmax, min(2 * lmax, MAX_DEGREE), gauss_legendre)
        whole = untruncated.to(coefficients)(coefficients, bias)
        return float(whole[self.counts[1] :].norm() / whole.norm().clamp(min=1e-30))


class Block(nn.Module):
    """A zonal filter, then an activation of its spins: the block of both `exact` and `spin`.

    The filter mixes gradient with curl parts, which a rotation allows and a reflection does not,
    so the block sees handedness. With ``bias``, the block holds the activation's bias.
    """

    filter = shortcut("filter", "modules")
    activation = shortcut("activation", "modules")

    def __init__(self, mix: ZonalFilter, activation: SpinActivation, bias: bool = False) -> None:
        super().__init__()
        self.input_type, self.output_type = mix.input_type, activation.output_type
        self.filter, self.activation = mix, activation
        self.bias = nn.Parameter(torch.zeros(activation.width)) if bias else None

    def forward(self, coefficients: Tensor) -> Tensor:
        return self.activation(self.filter(coefficients), self.bias)

    def truncation(self, coefficients: Tensor) -> float:
        """The share of the activated fields' norm that lies beyond the output band."""
        return self.activation.truncation(self.filter(coefficients), self.bias)


class SpinBlock(Block):
    """A zonal filter, a bias on the scalars, a `SpinProduct`, and a scaling of each channel.

    Each channel is divided by its own size over the sphere, an invariant number, which keeps a
    deep polynomial bounded and adds no aliasing.

    Args:
        in_channels: The input's channels, of any spins.
        width: The output has this many scalar fields and as many tangent fields.
        lmax: The input's band.
        out_lmax: The output's band.
        knots: How many learned values the filter has along the degrees.
        grid_for: Gives a grid that is exact to a degree. In a model, pass ``domain.quadrature``.

    >>> SpinBlock(1, 4, lmax=5, out_lmax=3, knots=2)(torch.randn(36, 8, 1)).shape
    torch.Size([16, 8, 12])
    """

    def __init__(
        self,
        in_channels: int,
        width: int,
        lmax: int,
        out_lmax: int,
        knots: int,
        grid_for: Callable[[int], Grid] = quadrature,
    ) -> None:
        mix = ZonalFilter(in_channels, 3 * width, lmax, knots, separable=in_channels > 1)
        product = SpinProduct(width, lmax, out_lmax, grid_for, normalise=True)
        super().__init__(mix, product, bias=True)
