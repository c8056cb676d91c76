"""Rotating coefficients by turns about z, with fixed quarter turns between them.

No matrix is built for any single rotation.
"""

from collections.abc import Iterator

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
    frequencies: Tensor
    frequency_of: Tensor
    opposite: Tensor

    def __init__(self, place: Place, lmax: int) -> None:
        super().__init__(place)
        require_range("lmax", lmax, 0, MAX_DEGREE)
        self.sizes = [2 * degree + 1 for degree in range(lmax + 1)]
        for degree, block in enumerate(_z_to_y_blocks(lmax)):
            if degree >= PACKED_FROM:
                block, members, seats = _packed(block)
                self.keep(f"members{degree}", members)
                self.keep(f"seats{degree}", seats)
            self.keep(f"quarter_turn{degree}", block)
        self.keep("frequencies", np.arange(-lmax, lmax + 1))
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
        phases = torch.outer(self.frequencies.to(angles), angles)[..., None]
        cos, sin = (
            wave.to(values).index_select(0, self.frequency_of)
            for wave in (phases.cos(), phases.sin())
        )
        return torch.addcmul(cos * values, sin, values.index_select(0, self.opposite), value=-1)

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


def _z_to_y_blocks(lmax: int) -> Iterator[np.ndarray]:
    """Each degree's matrix for a quarter turn about y and then one about z."""
    order = np.arange(lmax + 1)
    signs = (-1.0) ** order
    # From complex harmonics with the Condon–Shortley sign to ours.
    scale = signs * np.where(order, 2**0.5, 1)
    for degree, d in wigner_d(order[:, None], order, np.array(np.pi / 2), lmax):
        m, held = np.arange(-degree, degree + 1), slice(degree + 1)
        real = d[held, held] * np.outer(scale[held], scale[held])
        cosines = np.outer(signs[held], signs[held]) == signs[degree]
        about_y = np.zeros((len(m), len(m)))
        about_y[degree:, degree:] = real * cosines
        about_y[:degree, :degree] = (real * ~cosines)[:0:-1, :0:-1]
        cos, sin = (wave(m * np.pi / 2).round() for wave in (np.cos, np.sin))
        yield about_y[np.where(m % 2, degree - m, degree + m)] * (cos - sin)[:, None]


def _packed(block: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Four padded blocks; their rows and columns; and where each row and column went.

    A quarter turn takes each class (cosine or sine, of even or odd order) to one other.
    """
    m = np.arange(len(block)) - len(block) // 2
    column_class = 2 * (m < 0) + m % 2
    classes = column_class[abs(block).argmax(axis=1)], column_class
    counts = np.bincount(column_class)
    filled = np.arange(counts.max()) < counts[:, None]
    members = np.zeros((2, *filled.shape), int)
    members[:, filled] = by_class = np.argsort(classes, kind="stable")
    rows, columns = members
    blocks = block[rows[:, :, None], columns[:, None]] * (filled[:, :, None] & filled[:, None])
    return blocks, members.reshape(2, -1), np.flatnonzero(filled)[by_class.argsort()]
