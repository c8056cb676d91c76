"""Spreading a signal that fills only a cap over the whole sphere."""

import math

import numpy as np
import torch
from torch import Tensor

from spherical.errors import SphericalError
from spherical.geometry.grid import Grid
from spherical.geometry.harmonics import harmonic_count, harmonics
from spherical.geometry.quadrature import gauss_legendre
from spherical.geometry.rotations import Turner
from spherical.geometry.tables import TableModule
from spherical.geometry.transforms import DenseMatrix
from spherical.layers.pooling import lost_share
from spherical.layers.types import coefficients_type
from spherical.limits import MAX_TABLE_BYTES, require_bytes

TINY = 1e-15


class Magnifier(TableModule):
    """Multiplies every point's angle from the signal's centre of mass by ``zoom``.

    From coefficients up to ``lmax`` to those up to ``out_lmax``. Detail of degree l moves to about
    l / zoom, and whatever lies more than 180° / zoom from the centre is lost. The centre turns
    with the signal, so this is equivariant, unless degree 1 vanishes and there is no centre.

    One more channel is added: the cosine of the angle from the centre, with unit variance.
    """

    cosine: Tensor

    def __init__(self, lmax: int, out_lmax: int, zoom: float) -> None:
        super().__init__()
        if min(lmax, out_lmax) < 1:
            raise SphericalError("magnifying needs bands of at least 1, where the centre shows")
        # The stretched harmonics are not band-limited, so the integral needs a margin.
        grid = gauss_legendre(2 * (lmax + out_lmax) + 16)
        size = 8 * len(grid) * harmonic_count(max(lmax, out_lmax))
        require_bytes(f"magnifying from degree {lmax} to {out_lmax}", 3 * size, MAX_TABLE_BYTES)
        stretched = harmonics(_drawn_to_pole(grid, zoom), lmax)
        tests = harmonics(grid.points, out_lmax).T * grid.weights
        self.input_type, self.output_type = coefficients_type(lmax), coefficients_type(out_lmax)
        self.lmax, self.grid, self.zoom = lmax, grid, zoom
        self.to_pole, self.back = Turner(lmax), Turner(out_lmax)
        self.stretch = DenseMatrix(tests @ stretched)
        self.register_table("cosine", np.eye(len(tests), 1, -2)[..., None] * math.sqrt(4 * math.pi))

    def forward(self, coefficients: Tensor) -> Tensor:
        centred, longitude, colatitude = self._centred(coefficients)
        parts = self.stretch(centred), self.cosine.expand(-1, centred.shape[1], -1)
        return self.back(torch.cat(parts, dim=-1), longitude, colatitude, None)

    def truncation(self, coefficients: Tensor) -> float:
        """The share of the magnified signal's norm that lies beyond the output band."""
        centred, grid = self._centred(coefficients)[0], self.grid
        basis = centred.new_tensor(harmonics(_drawn_to_pole(grid, self.zoom), self.lmax))
        whole = centred.new_tensor(grid.weights) @ (basis @ centred.flatten(1)).square().sum(dim=1)
        return lost_share(self.stretch(centred), whole)

    def _centred(self, coefficients: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        y, z, x = coefficients[1:4].sum(dim=-1).unbind()
        # On the axis any longitude will do, and this one keeps the gradients finite.
        x = torch.where(x * x + y * y > TINY**2, x, TINY)
        longitude, colatitude = torch.atan2(y, x), torch.atan2((x * x + y * y).sqrt(), z)
        return self.to_pole(coefficients, None, -colatitude, -longitude), longitude, colatitude


def _drawn_to_pole(grid: Grid, zoom: float) -> np.ndarray:
    x, y, z = grid.points.T
    radius = np.hypot(x, y)
    colatitude = np.arctan2(radius, z) / zoom
    scale = np.sin(colatitude) / radius
    return np.stack([scale * x, scale * y, np.cos(colatitude)], axis=-1)
