"""Rotating coefficients by turns about z, with fixed quarter turns between them.

No matrix is built for any single rotation.
"""

import numpy as np
import torch
from torch import Tensor

from spherical.geometry.harmonics import orders
from spherical.geometry.recomputed import Fixed, Place
from spherical.geometry.spin_harmonics import wigner_d
from spherical.limits import MAX_DEGREE, require_range

# Three quarters of a quarter turn's matrix are zeros. From this degree on, they are left out.
PACKED_FROM = 64


class EulerTurns(Fixed):
    frequency_of: Tensor
    opposite: Tensor

    def __init__(self, place: Place, lmax: int) -> None:
        super().__init__(place)
        require_range("lmax", lmax, 0, MAX_DEGREE)
        self.lmax, self.sizes = lmax, [2 * degree + 1 for degree in range(lmax + 1)]
        order = np.arange(lmax + 1)
        for degree, d in wigner_d(order[:, None], order, np.array(np.pi / 2), lmax):
            m = np.arange(-degree, degree + 1)
            if degree < PACKED_FROM:
                self.keep(f"quarter_turn{degree}", _z_to_y(d, degree, m[:, None], m))
                continue
            members, filled = _classes(m, degree)
            rows, columns = m[members]
            blocks = _z_to_y(d, degree, rows[:, :, None], columns[:, None])
            self.keep(f"quarter_turn{degree}", blocks * (filled[:, :, None] & filled[:, None]))
            self.keep(f"members{degree}", members.reshape(2, -1))
            self.keep(f"seats{degree}", np.flatnonzero(filled)[members[:, filled].argsort()])
        self.keep("frequency_of", orders(lmax) + lmax)
        self.keep("opposite", np.arange(sum(self.sizes)) - 2 * orders(lmax))

    def forward(
        self, values: Tensor, alpha: Tensor | None, beta: Tensor, gamma: Tensor | None
    ) -> Tensor:
        values = self._quarter_turn(self._about_z(values, gamma), back=True)
        return self._about_z(self._quarter_turn(self._about_z(values, beta), back=False), alpha)

    def _about_z(self, values: Tensor, angles: Tensor | None) -> Tensor:
        if angles is None:
            return values
        frequencies = torch.arange(-self.lmax, self.lmax + 1, device=angles.device)
        phases = torch.outer(frequencies.to(angles.dtype), angles)[..., None]
        # Cast before they move, as some devices have no float64; and the host does not wait.
        cos, sin = (
            wave.to(values.dtype)
            .to(values.device, non_blocking=wave.is_cpu)
            .index_select(0, self.frequency_of)
            for wave in (phases.cos(), phases.sin())
        )
        return (cos * values).addcmul_(sin, values.index_select(0, self.opposite), value=-1)

    def _quarter_turn(self, values: Tensor, back: bool) -> Tensor:
        products = []
        for degree, part in enumerate(values.flatten(1).split(self.sizes)):
            block = getattr(self, f"quarter_turn{degree}")
            block = block.mT if back else block
            if degree < PACKED_FROM:
                products.append(block.mm(part))
            else:
                members = getattr(self, f"members{degree}")[1 - back]
                seats = getattr(self, f"seats{degree}")[int(back)]
                classes = part.index_select(0, members).view(*block.shape[:2], part.shape[1])
                products.append(block.bmm(classes).flatten(0, 1).index_select(0, seats))
        return torch.cat(products).view(values.shape)


def _z_to_y(d: np.ndarray, degree: int, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Entries, at these orders, of the matrix for a quarter turn about y and then one about z.

    ``d`` is Wigner's for that degree and a quarter turn, at orders from 0 up.
    """

    def scale(m: np.ndarray) -> np.ndarray:
        """From complex harmonics with the Condon–Shortley sign to ours."""
        return (-1.0) ** m * np.where(m, 2**0.5, 1)

    about_z = (np.cos(rows * np.pi / 2) - np.sin(rows * np.pi / 2)).round()
    entries = d[abs(rows), abs(columns)] * (scale(rows) * about_z)
    entries *= scale(columns)
    entries *= _row_class(rows, degree) == _column_class(columns)
    return entries


def _column_class(m: np.ndarray) -> np.ndarray:
    """Cosine or sine, of even or odd order."""
    return 2 * (m < 0) + m % 2


def _row_class(m: np.ndarray, degree: int) -> np.ndarray:
    """The class of columns that feeds each row. The turn about z swaps odd cosines and sines."""
    sine = np.where(m % 2, m > 0, m < 0)
    return 2 * sine + (m + degree + sine) % 2


def _classes(m: np.ndarray, degree: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows and the columns ``(2, 4, size)`` of four padded blocks, and which are no padding."""
    counts = np.bincount(_column_class(m))
    filled = np.arange(counts.max()) < counts[:, None]
    members = np.zeros((2, *filled.shape), int)
    members[:, filled] = np.argsort([_row_class(m, degree), _column_class(m)], kind="stable")
    return members, filled
