"""Active rotations, as matrices and as their action on harmonic coefficients."""

from functools import cache

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from spherical.errors import SphericalError
from spherical.geometry.harmonics import band_limit_of, degrees, harmonics, orders
from spherical.geometry.icosphere import icosphere

Seed = int | np.random.Generator


def random_rotations(count: int, seed: Seed) -> np.ndarray:
    """Haar-uniform rotations ``(count, 3, 3)``."""
    # A Gaussian quaternion points uniformly over the 3-sphere, which covers SO(3) evenly.
    quaternions = np.random.default_rng(seed).standard_normal((count, 4))
    axes = quaternions[:, 1:]
    return turns(axes, 2 * np.arctan2(np.linalg.norm(axes, axis=1), quaternions[:, 0]))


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

    R may include a reflection. It acts as turns about z with fixed quarter turns between them,
    so that no matrix is built for any single rotation.
    """
    lmax = band_limit_of(len(coefficients))
    matrices = as_rotations(rotations, coefficients.shape[1])
    handedness = np.sign(np.linalg.det(matrices))
    alpha, beta, gamma = _euler_angles(matrices * handedness[:, None, None])
    quarter_turn = [torch.as_tensor(block).to(coefficients) for block in _z_to_y_blocks(lmax)]

    turned = _turn_about_z(coefficients, gamma, lmax)
    turned = _apply_blocks([block.T for block in quarter_turn], turned)
    turned = _apply_blocks(quarter_turn, _turn_about_z(turned, beta, lmax))
    turned = _turn_about_z(turned, alpha, lmax)
    if (handedness < 0).any():
        parity = np.where(degrees(lmax)[:, None] % 2, handedness, 1.0)
        turned = turned * torch.as_tensor(parity[..., None]).to(turned)
    return turned


def _euler_angles(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Angles of Rz(α)·Ry(β)·Rz(γ). γ is read after α is undone, which is exact at β = 0, π."""
    x, y, z = matrices[:, :, 2].T
    alpha = np.arctan2(y, x)
    row = np.cos(alpha)[:, None] * matrices[:, 1] - np.sin(alpha)[:, None] * matrices[:, 0]
    return alpha, np.arctan2(np.hypot(x, y), z), np.arctan2(row[:, 0], row[:, 1])


def _turn_about_z(coefficients: Tensor, angles: np.ndarray, lmax: int) -> Tensor:
    order = torch.as_tensor(orders(lmax), device=coefficients.device)
    phases = torch.outer(torch.arange(-lmax, lmax + 1), torch.as_tensor(angles))[..., None]
    cos, sin = (
        wave.to(coefficients).index_select(0, order + lmax) for wave in (phases.cos(), phases.sin())
    )
    opposite = torch.arange(len(order), device=order.device) - 2 * order
    return torch.addcmul(cos * coefficients, sin, coefficients.index_select(0, opposite), value=-1)


def _apply_blocks(blocks: list[Tensor], coefficients: Tensor) -> Tensor:
    parts = coefficients.flatten(1).split([len(block) for block in blocks])
    products = [block @ part for block, part in zip(blocks, parts, strict=True)]
    return torch.cat(products).view(coefficients.shape)


@cache
def _z_to_y_blocks(lmax: int) -> list[np.ndarray]:
    """Each degree's matrix for the quarter turn that takes z to y, fitted on generic points."""
    points = random_rotations(8 * (lmax + 2), seed=0)[:, 0]
    before = harmonics(points, lmax)
    after = harmonics(points @ turns([1, 0, 0], -np.pi / 2), lmax)
    spans = [slice(degree**2, (degree + 1) ** 2) for degree in range(lmax + 1)]
    return [np.linalg.lstsq(before[:, span], after[:, span])[0] for span in spans]
