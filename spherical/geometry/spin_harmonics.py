"""Spin-weighted harmonics, as real fields with two components.

A field of spin s is a wave a·cos(sψ) + b·sin(sψ) in the bearing ψ, which runs from south to
east. Spin 1 is a tangent vector, and spin 2 an axis with no head or tail.
"""

import numpy as np

from spherical.geometry.harmonics import degrees, orders


def spin_harmonics(
    points: np.ndarray, lmax: int, spin: int, longitudes: np.ndarray | None = None
) -> np.ndarray:
    """a + ib for the ``spin``-th derivative of each real harmonic, scaled to unit norm.

    The result is ``(points, harmonics)``, and zero for degrees below the spin.
    """
    x, y, z = points.T[..., None]
    colatitude, longitude = np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
    if longitudes is not None:
        longitude = longitudes[:, None]
    degree, order = degrees(lmax), orders(lmax)
    waves = _wigner_d(degree, order, -spin, colatitude) * np.exp(1j * order * longitude)
    # A real harmonic combines the complex ones of orders m and −m.
    index = np.arange(len(order)) - order
    up, down = (-1.0) ** order * waves[:, index + abs(order)], waves[:, index - abs(order)]
    real = np.where(order < 0, (up - down) / 1j, up + down) / np.where(order, 2**0.5, 2)
    return real * np.sqrt((2 * degree + 1) / (4 * np.pi))


def _wigner_d(degree: np.ndarray, m: np.ndarray, n: int, angle: np.ndarray) -> np.ndarray:
    from scipy.special import eval_jacobi, poch

    a, b = abs(m - n), abs(m + n)
    k = np.maximum(degree - (a + b) // 2, 0)
    scale = np.sqrt(poch(k + a + 1, b) / poch(k + 1, b)) * (-1.0) ** np.maximum(m - n, 0)
    halves = np.sin(angle / 2) ** a * np.cos(angle / 2) ** b
    return (degree >= abs(n)) * scale * halves * eval_jacobi(k, a, b, np.cos(angle))
