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

# The factors of a recurrence are made so many at a time.
RECURRENCE_VALUES = 2**14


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
    # Powers of one wave are as accurate as cosines of multiples, and several times quicker.
    powers = np.vander(np.exp(1j * np.asarray(angles, float).ravel()), highest + 1, increasing=True)
    result = powers.view(float).reshape(*angles.shape, highest + 1, 2)
    result[..., 1:, :] *= 2**0.5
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
            np.multiply(d, scale, out=result[:, :, degree - lowest])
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
    cosines, older, current = np.cos(angles), 0 * start, 0 * start
    last_start = first.max()
    for degree, gain, shift, carry in _recurrence(m, n, int(first.min()), lmax):
        following = gain * cosines
        following -= shift
        following *= current
        following -= carry * older
        if degree <= last_start:
            np.copyto(following, start, where=first == degree)
        older, current = current, following
        yield degree, current


def _recurrence(m: np.ndarray, n: np.ndarray, lowest: int, lmax: int) -> Iterator[tuple]:
    """Each l, with A, B and C in d^l = (A·cos − B)·d^(l−1) − C·d^(l−2); many are made at once."""
    pairs = np.broadcast(m, n)
    step = max(RECURRENCE_VALUES // pairs.size, 1)
    for start in range(lowest, lmax + 1, step):
        block = range(start, min(start + step, lmax + 1))
        degree = np.reshape(block, (-1, *[1] * pairs.ndim))
        (m_gain, m_carry), (n_gain, n_carry) = _shares(m, degree), _shares(n, degree)
        m_gain = m_gain * (2 * degree - 1) * degree
        shift = m_gain * m / (degree * (degree - 1)).clip(1) * (n_gain * n)
        carry = m_carry * degree / (degree - 1).clip(1) * n_carry
        yield from zip(block, m_gain * n_gain, shift, carry, strict=True)


def _shares(order: np.ndarray, degree: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One order's factors of A and C."""
    gain = 1 / np.sqrt((degree**2 - order**2).clip(1))
    return gain, gain * np.sqrt(((degree - 1) ** 2 - order**2).clip(0))
