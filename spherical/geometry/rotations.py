"""Active rotations, as matrices and as their action on harmonic coefficients."""

from functools import lru_cache

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from spherical.errors import SphericalError
from spherical.geometry.euler_turns import EulerTurns
from spherical.geometry.harmonics import band_limit_of, degrees
from spherical.geometry.icosphere import icosphere
from spherical.geometry.recomputed import Place, Recomputed, shared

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
    turned = _euler_turns(Place(coefficients.dtype, coefficients.device), lmax)(
        coefficients, *angles
    )
    if (handedness < 0).any():
        parity = np.where(degrees(lmax)[:, None] % 2, handedness, 1.0)
        turned = turned * torch.as_tensor(parity[..., None]).to(turned)
    return turned


class Turner(Recomputed):
    """Applies each item's Rz(α)·Ry(β)·Rz(γ) to its coefficients; None stands for no turn.

    Call it as ``turner(coefficients, alpha, beta, gamma)``.
    """

    def __init__(self, lmax: int) -> None:
        super().__init__(EulerTurns, lmax)


@lru_cache(maxsize=8)
def _euler_turns(place: Place, lmax: int) -> EulerTurns:
    return shared(EulerTurns, place, lmax)


def _euler_angles(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Angles of Rz(α)·Ry(β)·Rz(γ). γ is read after α is undone, which is exact at β = 0, π."""
    x, y, z = matrices[:, :, 2].T
    alpha = np.arctan2(y, x)
    row = np.cos(alpha)[:, None] * matrices[:, 1] - np.sin(alpha)[:, None] * matrices[:, 0]
    return alpha, np.arctan2(np.hypot(x, y), z), np.arctan2(row[:, 0], row[:, 1])
