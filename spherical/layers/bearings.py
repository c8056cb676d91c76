"""Fields of several spins, activated together as one function of place and bearing."""

import torch
from torch import Tensor, nn

from spherical.geometry.grid import Grid
from spherical.layers.pooling import lost_share
from spherical.layers.spin import SpinActivation


class BearingActivation(SpinActivation):
    """A smooth rectifier for ``width`` features, each with one field of every spin up to ``spin``.

    At each point, a feature's fields are the Fourier series of a function f of the bearing::

        f ↦ f + f² / √(mean over the bearings of f² + 0.1)

    With spin 0 alone that is nearly f + |f|. The result is cut back to these spins, which is
    exact, and to ``out_lmax``, which aliases less the finer ``grid`` is. Each channel is then
    divided by its size over the sphere.

    Input and output are coefficients with ``(2·spin + 1)·width`` channels: the scalars, then each
    spin's gradient parts and its curl parts.

    Args:
        grid: Where the function acts, such as ``domain.quadrature(2 * lmax + out_lmax)``.
        width: The number of features.
        spin: The highest spin.
        lmax: The input's band.
        out_lmax: The output's band.

    >>> from spherical.geometry.quadrature import quadrature
    >>> BearingActivation(quadrature(15), 4, 2, lmax=5, out_lmax=3)(torch.randn(36, 8, 20)).shape
    torch.Size([16, 8, 20])
    """

    quadratic = False

    def __init__(self, grid: Grid, width: int, spin: int, lmax: int, out_lmax: int) -> None:
        super().__init__(grid, width, spin, lmax, out_lmax, normalise=True)
        self.bias = nn.Parameter(torch.zeros(width))

    def truncation(self, coefficients: Tensor, bias: Tensor | None = None) -> float:
        step = self.step(bias)
        fields = step.activated(step.biased(coefficients, *step.weights))
        whole = fields.new_tensor(self.grid.weights) @ fields.square().sum(dim=(0, 2, 3))
        return lost_share(step.projected(fields), whole)
