"""Between a very fine HEALPix grid and the small Gauss grid that holds a band.

A transform's tables would be many times the size of such a map. But within the band, each order's
wave is a polynomial in the height, or one times the sine of the colatitude. So an FFT of each ring
and a fit of those polynomials carry a field to the Gauss grid, with next to no table.
"""

import math
from typing import TypeGuard

import numpy as np
import torch
from torch import Tensor

from spherical.errors import SphericalError
from spherical.geometry.grid import Grid
from spherical.geometry.healpix import Healpix
from spherical.geometry.quadrature import gauss
from spherical.geometry.recomputed import Fixed, Place

# From here on, the grid is a near exact quadrature for every band, as these fits assume.
CONDENSED_FROM_NSIDE = 1024
# So many rings of equal length share an FFT.
RINGS_AT_ONCE = 64


def condenses(grid: Grid) -> TypeGuard[Healpix]:
    return isinstance(grid, Healpix) and grid.nside >= CONDENSED_FROM_NSIDE


class _RingMap(Fixed):
    """Takes each component of a field from one grid's rings to the other's."""

    phases: Tensor
    matrices: Tensor

    def __init__(self, place: Place, grid: Healpix, lmax: int, spin: int, down: bool) -> None:
        super().__init__(place)
        self.grid, self.orders, self.spin = grid, lmax + 1, spin
        self.points = len(grid) if down else 2 * self.orders**2
        changes = np.flatnonzero(np.diff(grid.counts, prepend=0))
        starts = np.union1d(changes, np.arange(0, len(grid.counts), RINGS_AT_ONCE))
        self.rings = np.diff(starts, append=len(grid.counts)).tolist()
        self.counts = grid.counts[starts].tolist()
        angles = np.outer(np.arange(self.orders), grid.shifts * np.pi / grid.counts)
        self.keep("phases", np.stack([np.cos(angles), np.sin(angles)], axis=-1)[:, :, None])
        fine, coarse = (_series(g.colatitudes, self.orders) for g in (grid, gauss(self.orders)))
        if down:
            weighted = fine.mT * grid.ring_weights
            self.keep("matrices", coarse @ np.linalg.solve(weighted @ fine, weighted))
        else:
            self.keep("matrices", fine @ np.linalg.inv(coarse))

    def forward(self, values: Tensor) -> Tensor:
        components = 2 if self.spin else 1
        if len(values) != components * self.points:
            raise SphericalError(
                f"expected {components * self.points} samples along the first axis, "
                f"not shape {tuple(values.shape)}"
            )
        parts = values.reshape(components, self.points, math.prod(values.shape[1:]))
        moved = [self._moved(part) for part in parts]
        joined = torch.cat(moved) if self.spin else moved[0]
        return joined.view(len(joined), *values.shape[1:])

    def _moved(self, values: Tensor) -> Tensor:
        raise NotImplementedError

    def _across_rings(self, waves: Tensor) -> Tensor:
        """Of ``(orders, rings, columns)``."""
        parts = torch.view_as_real(waves).flatten(2)
        moved = parts.new_empty(self.orders, self.matrices.shape[1], parts.shape[2])
        for parity in (0, 1):
            matrix = self.matrices[(parity + self.spin) % 2]
            moved[parity::2] = torch.einsum("ar,mrc->mac", matrix, parts[parity::2])
        return torch.view_as_complex(moved.unflatten(2, (-1, 2)))


class Condense(_RingMap):
    """To ``gauss(lmax + 1)``, whose analysis then gives the fit up to ``lmax``."""

    def __init__(self, place: Place, grid: Healpix, lmax: int, spin: int) -> None:
        super().__init__(place, grid, lmax, spin, down=True)

    def _moved(self, values: Tensor) -> Tensor:
        sizes, found = np.multiply(self.rings, self.counts).tolist(), []
        order = torch.from_numpy(self.grid.nested_numbers) if self.grid.nested else values
        for count, part in zip(self.counts, order.split(sizes), strict=True):
            part = values.index_select(0, part.to(values.device)) if self.grid.nested else part
            # On a short ring, the orders wrap around.
            fft = torch.fft.fft if count < 2 * self.orders else torch.fft.rfft
            waves = fft(part.unflatten(0, (-1, count)), dim=1, norm="forward")
            found.append(waves[:, torch.arange(self.orders) % count])
        waves = torch.cat(found).transpose(0, 1) * torch.view_as_complex(self.phases).conj()
        waves = self._across_rings(waves.contiguous()).transpose(0, 1)
        return torch.fft.irfft(waves, 2 * self.orders, dim=1, norm="forward").flatten(0, 1)


class Spread(_RingMap):
    """From a field of band ``lmax`` on ``gauss(lmax + 1)``, exactly."""

    def __init__(self, place: Place, grid: Healpix, lmax: int, spin: int) -> None:
        super().__init__(place, grid, lmax, spin, down=False)

    def _moved(self, values: Tensor) -> Tensor:
        waves = torch.fft.rfft(values.unflatten(0, (self.orders, -1)), dim=1, norm="forward")
        waves = self._across_rings(waves[:, :-1].transpose(0, 1).contiguous())
        waves = (waves * torch.view_as_complex(self.phases)).transpose(0, 1)
        rings = []
        for count, part in zip(self.counts, waves.split(self.rings), strict=True):
            # A short ring is every so-manyth point of one that holds all the orders.
            stride = math.ceil(2 * self.orders / count)
            ring = torch.fft.irfft(part, stride * count, dim=1, norm="forward")
            rings.append(ring[:, ::stride].flatten(0, 1))
        field = torch.cat(rings)
        del rings
        if self.grid.nested:
            return field.index_select(0, torch.from_numpy(self.grid.ring_numbers).to(field.device))
        return field


def _series(colatitudes: np.ndarray, terms: int) -> np.ndarray:
    """``(2, rings, terms)``: what the waves of even orders are sums of, then those of odd ones."""
    angles = np.outer(colatitudes, np.arange(terms + 1))
    return np.stack([np.cos(angles[:, :-1]), np.sin(angles[:, 1:])])
