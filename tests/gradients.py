"""Other routes to the tangent fields: Cartesian gradients, and Jacobi polynomials."""

import numpy as np
from scipy.special import eval_jacobi

from spherical.geometry.harmonics import _azimuthal_waves, _polar_factors, _real_rows


def harmonic_gradients(points, lmax):
    """Surface gradients ``(points, 3, harmonics)``, each divided by its norm √(l(l+1))."""
    waves = _azimuthal_waves(points, lmax)
    blocks = []
    for degree, polar in enumerate(_polar_factors(points, lmax)):
        order = np.arange(degree + 1)[:, None]
        along_x = polar * order * np.roll(waves[: degree + 1], 1, axis=0)
        ladder = np.sqrt((degree - order) * (degree + order + 1))
        along_z = ladder * np.roll(polar, -1, axis=0) * waves[: degree + 1]
        gradient = np.stack([_real_rows(part) for part in (along_x, 1j * along_x, along_z)])
        blocks.append(gradient / np.sqrt(max(degree * (degree + 1), 1)))
    ambient = np.concatenate(blocks, axis=1).transpose(2, 0, 1)
    return ambient - points[:, :, None] * (points[:, None, :] @ ambient)


def jacobi_harmonic(degree, order, spin, colatitude, longitude):
    """South + i·east of one real harmonic of this spin."""

    def wave(m):
        a, b = abs(m + spin), abs(m - spin)
        k = degree - (a + b) // 2
        scale = np.sqrt(np.prod((np.arange(b) + k + a + 1) / (np.arange(b) + k + 1)))
        halves = np.sin(colatitude / 2) ** a * np.cos(colatitude / 2) ** b
        profile = (-1) ** max(m + spin, 0) * scale * halves
        return profile * eval_jacobi(k, a, b, np.cos(colatitude)) * np.exp(1j * m * longitude)

    up, down = (-1) ** order * wave(abs(order)), wave(-abs(order))
    real = ((up - down) / 1j if order < 0 else up + down) / (2**0.5 if order else 2)
    return real * np.sqrt((2 * degree + 1) / (4 * np.pi))
