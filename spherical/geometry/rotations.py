"""Active rotations, as matrices and as their action on harmonic coefficients."""

from functools import cache, lru_cache

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from spherical.errors import SphericalError
from spherical.geometry.harmonics import band_limit_of, degrees, harmonics, orders
from spherical.geometry.icosphere import icosphere
from spherical.geometry.tables import TableModule

Seed = int | np.random.Generator


def random_rotations(count: int, seed: Seed) -> np.ndarray:
    """Haar-uniform rotations ``(count, 3, 3)``."""
    # A Gaussian quaternion points uniformly over the 3-sphere, which covers SO(3) evenly.
    quaternions = np.random.default_rng(seed).standard_normal((count, 4))
    axes = quaternions[:, 1:]
    return turns(axes, 2 * np.arctan2(np.linalg.norm(axes, axis=1), quaternions[:, 0]))


def polar_rotations(count: int, seed: Seed) -> np.ndarray:
    """Uniform turns about the z axis ``(count, 3, 3)``, for data that has an up."""
    return turns([0, 0, 1], np.random.default_rng(seed).uniform(0, 2 * np.pi, count))


def turns(axes: ArrayLike, angles: ArrayLike) -> np.ndarray:
    """Right-handed turns by ``angles`` (radians) about ``axes``; the two broadcast.

    >>> (turns([0, 0, 1], np.pi / 2) @ [1, 0, 0]).round().tolist()
    [0.0, 1.0, 0.0]
    """
    axes = np.asarray(axes, float)
    axes = axes / np.linalg.norm(axes, axis=-1, keepdims=True)
    cross = np.cross(np.eye(3), axes[..., None, :])
    angles = np.asarray(angles, float)[..., None, None]
    return np.eye(3) + np.sin(angles) * cross + (1 - np.cos(angles)) * (cross @ cross)


def icosahedral_rotations() -> np.ndarray:
    """The 60 rotations that map every icosphere onto itself, one for each directed edge."""
    mesh = icosphere(0)
    triangles = np.concatenate([np.roll(mesh.faces, shift, axis=1) for shift in range(3)])
    corners = mesh.points[triangles].mT
    return corners @ np.linalg.inv(corners[0])


def as_rotations(rotations: ArrayLike | Tensor, count: int) -> np.ndarray:
    """Check for ``count`` orthogonal matrices; one ``(3, 3)`` matrix stands for all."""
    array = np.array(
        rotations.numpy(force=True) if isinstance(rotations, Tensor) else rotations, float
    )
    if array.shape not in {(3, 3), (count, 3, 3)}:
        raise SphericalError(f"rotations must have shape ({count}, 3, 3), not {array.shape}")
    if not np.allclose(array @ array.mT, np.eye(3), atol=1e-3):
        raise SphericalError("rotations must be orthogonal matrices")
    return np.broadcast_to(array, (count, 3, 3))


def rotate_coefficients(coefficients: Tensor, rotations: ArrayLike | Tensor) -> Tensor:
    """Coefficients ``(harmonics, batch, channels)`` of x ↦ f(R⁻¹x), with one R for each item.

    R may include a reflection.
    """
    lmax = band_limit_of(len(coefficients))
    matrices = as_rotations(rotations, coefficients.shape[1])
    handedness = np.sign(np.linalg.det(matrices))
    angles = map(torch.as_tensor, _euler_angles(matrices * handedness[:, None, None]))
    turned = _turner(lmax, coefficients.dtype, coefficients.device)(coefficients, *angles)
    if (handedness < 0).any():
        parity = np.where(degrees(lmax)[:, None] % 2, handedness, 1.0)
        turned = turned * torch.as_tensor(parity[..., None]).to(turned)
    return turned


class Turner(TableModule):
    """Applies each item's Rz(α)·Ry(β)·Rz(γ) to its coefficients; None stands for no turn.

    It takes turns about z with fixed quarter turns between them, so that no matrix is built for
    any single rotation.
    """

    frequencies: Tensor
    frequency_of: Tensor
    opposite: Tensor

    def __init__(self, lmax: int) -> None:
        super().__init__()
        self.sizes = [2 * degree + 1 for degree in range(lmax + 1)]
        for degree, block in enumerate(_z_to_y_blocks(lmax)):
            self.register_table(f"quarter_turn{degree}", block)
        self.register_table("frequencies", np.arange(-lmax, lmax + 1))
        self.register_table("frequency_of", orders(lmax) + lmax)
        self.register_table("opposite", np.arange(sum(self.sizes)) - 2 * orders(lmax))

    def forward(
        self, values: Tensor, alpha: Tensor | None, beta: Tensor, gamma: Tensor | None
    ) -> Tensor:
        blocks = [getattr(self, f"quarter_turn{degree}") for degree in range(len(self.sizes))]
        values = self._apply_blocks([block.T for block in blocks], self._about_z(values, gamma))
        return self._about_z(self._apply_blocks(blocks, self._about_z(values, beta)), alpha)

    def _about_z(self, values: Tensor, angles: Tensor | None) -> Tensor:
        if angles is None:
            return values
        phases = torch.outer(self.frequencies.to(angles), angles)[..., None]
        cos, sin = (
            wave.to(values).index_select(0, self.frequency_of)
            for wave in (phases.cos(), phases.sin())
        )
        return torch.addcmul(cos * values, sin, values.index_select(0, self.opposite), value=-1)

    def _apply_blocks(self, blocks: list[Tensor], values: Tensor) -> Tensor:
        parts = values.flatten(1).split(self.sizes)
        products = [block.mm(part) for block, part in zip(blocks, parts, strict=True)]
        return torch.cat(products).view(values.shape)


@lru_cache(maxsize=32)
@torch.inference_mode(False)
def _turner(lmax: int, dtype: torch.dtype, device: torch.device) -> Turner:
    return Turner(lmax).to(device, dtype)


def _euler_angles(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Angles of Rz(α)·Ry(β)·Rz(γ). γ is read after α is undone, which is exact at β = 0, π."""
    x, y, z = matrices[:, :, 2].T
    alpha = np.arctan2(y, x)
    row = np.cos(alpha)[:, None] * matrices[:, 1] - np.sin(alpha)[:, None] * matrices[:, 0]
    return alpha, np.arctan2(np.hypot(x, y), z), np.arctan2(row[:, 0], row[:, 1])


@cache
def _z_to_y_blocks(lmax: int) -> list[np.ndarray]:
    """Each degree's matrix for the quarter turn that takes z to y, fitted on generic points."""
    points = random_rotations(8 * (lmax + 2), seed=0)[:, 0]
    before = harmonics(points, lmax)
    after = harmonics(points @ turns([1, 0, 0], -np.pi / 2), lmax)
    spans = [slice(degree**2, (degree + 1) ** 2) for degree in range(lmax + 1)]
    return [np.linalg.lstsq(before[:, span], after[:, span])[0] for span in spans]
