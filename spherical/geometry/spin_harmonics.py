"""Spin-weighted harmonics, as real fields with two components.

A field of spin s is a wave a·cos(sψ) + b·sin(sψ) in the bearing ψ, which runs from south to
east. Spin 1 is a tangent vector, and spin 2 an axis with no head or tail.

Each harmonic has two profiles in colatitude, U and V. With the `waves` in longitude, a + ib is
U·cos + iV·sin for orders m ≥ 0, and U·sin − iV·cos for m < 0. At spin 0, V vanishes.
"""

from collections.abc import Iterator
from math import lgamma

import numpy as np

from spherical.geometry.harmonics import degrees, harmonic_count, orders


def spin_harmonics(
    points: np.ndarray, lmax: int, spin: int, longitudes: np.ndarray | None = None
) -> np.ndarray:
    """a + ib for the ``spin``-th derivative of each real harmonic, scaled to unit norm.

    The result is ``(points, harmonics)``, and zero for degrees below the spin. ``longitudes``
    say which way is south on a pole.
    """
    if longitudes is None:
        longitudes = np.arctan2(points[:, 1], points[:, 0])
    along = waves(longitudes, lmax).reshape(len(points), -1)
    result = np.zeros((len(points), harmonic_count(lmax)), complex)
    parts = factors(colatitudes_of(points), lmax, spin)
    for part, (profile, wave) in zip((result.real, result.imag), parts, strict=False):
        part[:] = profile.T * along[:, wave]
    return result


def colatitudes_of(points: np.ndarray) -> np.ndarray:
    return np.arctan2(np.hypot(points[:, 0], points[:, 1]), points[:, 2])


def waves(angles: np.ndarray, highest: int) -> np.ndarray:
    """√2·cos(mφ) and √2·sin(mφ), but 1 and 0 for m = 0, as ``(..., orders, 2)``."""
    phases = angles[..., None] * np.arange(highest + 1)
    result = 2**0.5 * np.stack([np.cos(phases), np.sin(phases)], axis=-1)
    result[..., 0, 0] = 1
    return result


def factors(colatitudes: np.ndarray, lmax: int, spin: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """For a, then b: each harmonic's profile ``(harmonics, rings)``, and the index of its wave."""
    order, sine = np.abs(orders(lmax)), orders(lmax) < 0
    u, *rest = profiles(colatitudes, np.arange(lmax + 1), lmax, spin)[:, order, degrees(lmax)]
    signs = np.where(sine, -1, 1)[:, None]
    return [(u, 2 * order + sine), *((v * signs, 2 * order + ~sine) for v in rest)]


def profiles(colatitudes: np.ndarray, order: np.ndarray, lmax: int, spin: int) -> np.ndarray:
    """U and, with a spin, V: ``(1 or 2, orders, degrees from the lowest order on, rings)``."""
    m, lowest = order[:, None], int(order.min())
    result = np.zeros((2 if spin else 1, len(order), lmax + 1 - lowest, colatitudes.shape[-1]))
    signed = np.stack([-m, m][: len(result)])
    for degree, d in wigner_d(signed, np.array(-spin), colatitudes, lmax):
        scale = np.sqrt((2 * degree + 1) / (4 * np.pi))
        if spin:
            down, up = d[0] * (scale / 2), d[1] * ((-1.0) ** m * scale / 2)
            result[:, :, degree - lowest] = up + down, up - down
        else:
            result[:, :, degree - lowest] = d * scale
    return result


def wigner_d(
    m: np.ndarray, n: np.ndarray, angles: np.ndarray, lmax: int
) -> Iterator[tuple[int, np.ndarray]]:
    """Each degree l with Wigner's d^l_mn, which is zero until l = max(|m|, |n|). All broadcast."""
    a, b = abs(m - n), abs(m + n)
    first = (a + b) // 2
    log_factorial = np.array([lgamma(k + 1) for k in range((a + b).max() + 1)])
    size = np.exp((log_factorial[a + b] - log_factorial[a] - log_factorial[b]) / 2)
    start = (
        size * (-1.0) ** np.maximum(m - n, 0) * np.sin(angles / 2) ** a * np.cos(angles / 2) ** b
    )
    cosines, older, current, link = np.cos(angles), 0 * start, 0 * start, np.zeros(first.shape)
    for degree in range(int(first.min()), lmax + 1):
        before = link
        link = np.sqrt((degree**2 - m**2).clip(0)) * np.sqrt((degree**2 - n**2).clip(0))
        link = link / max(degree, 1)
        following = (2 * degree - 1) * (cosines - m * n / max(degree * (degree - 1), 1)) * current
        following -= before * older
        following /= np.where(link > 0, link, 1)
        if degree <= first.max():
            np.copyto(following, start, where=first == degree)
        older, current = current, following
        yield degree, current
