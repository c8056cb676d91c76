"""The real Fourier basis on n angles, and the names of its largest terms."""

import numpy as np

from spherical.errors import SphericalError


def fourier_basis(n: int) -> np.ndarray:
    """Orthonormal rows const, cos 1, sin 1, cos 2, … for odd ``n``."""
    if n < 1 or n % 2 == 0:
        raise SphericalError(f"the Fourier basis needs an odd number of angles, not {n}")
    phases = np.outer(np.arange(1, n // 2 + 1), np.arange(n)) * 2 * np.pi / n
    waves = np.stack([np.cos(phases), np.sin(phases)], axis=1).reshape(n - 1, n)
    return np.concatenate([np.full((1, n), n**-0.5), waves * (2 / n) ** 0.5])


def fourier_coefficients(values: np.ndarray) -> np.ndarray:
    """``F v`` for a function of one angle, ``F G Fᵀ`` for a function of two."""
    result = fourier_basis(len(values)) @ values
    return result if values.ndim == 1 else result @ fourier_basis(values.shape[1]).T


def term_name(index: tuple[int, ...]) -> str:
    """Rows of the basis, for the angles a and b, in words.

    >>> term_name((0, 0)), term_name((9,)), term_name((1, 4))
    ('const', 'cos 5a', 'cos 1a · sin 2b')
    """
    factors = [
        f"{'cos' if row % 2 else 'sin'} {(row + 1) // 2}{angle}"
        for row, angle in zip(index, "ab", strict=False)
        if row
    ]
    return " · ".join(factors) or "const"


def largest_terms(coefficients: np.ndarray, count: int = 4) -> dict[str, float]:
    """Each of the largest terms' share of the energy, less any that are float32 rounding."""
    energy = coefficients**2
    shares = energy / (energy.sum() or 1)
    order = np.argsort(-shares, axis=None, kind="stable")[:count]
    indices = zip(*(axis.tolist() for axis in np.unravel_index(order, shares.shape)), strict=True)
    return {term_name(index): float(shares[index]) for index in indices if shares[index] > 1e-10}
