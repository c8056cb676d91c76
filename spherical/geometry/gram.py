"""The harmonics' inner products on any grid, without a table of their values at its points."""

import numpy as np

from spherical.geometry.grid import Grid
from spherical.geometry.harmonics import harmonic_count
from spherical.geometry.spin_harmonics import colatitudes_of, factors, waves
from spherical.limits import MAX_TABLE_BYTES, require_bytes

CHUNK_POINTS = 4096


def gram_matrix(grid: Grid, lmax: int, spin: int = 0) -> np.ndarray:
    """Yᴴ·diag(weights)·Y, for the `spin_harmonics` Y. It is real at spin 0.

    A product of two harmonics is a trigonometric polynomial of degree ``2·lmax`` in either angle.
    So the grid's weights can be moved to a square of ``4·lmax + 1`` equal steps in both, where the
    sums separate.
    """
    count = harmonic_count(lmax)
    # The matrix, its factor and its inverse.
    size = 24 * count**2 * (3 if spin else 1)
    require_bytes(f"a fit up to degree {lmax} on the {grid}", size, MAX_TABLE_BYTES)

    def series(angles: np.ndarray) -> np.ndarray:
        return waves(angles, 2 * lmax).reshape(len(angles), -1)

    chunks = (
        np.array_split(values, len(grid) // CHUNK_POINTS + 1)
        for values in (colatitudes_of(grid.points), grid.longitudes, grid.weights)
    )
    moments = sum((series(a).T * w) @ series(b) for a, b, w in zip(*chunks, strict=True))
    steps = np.arange(4 * lmax + 1) * 2 * np.pi / (4 * lmax + 1)
    weights = series(steps) @ moments @ series(steps).T / len(steps) ** 2
    along = waves(steps, lmax).reshape(len(steps), -1)

    def products(left: tuple[np.ndarray, ...], right: tuple[np.ndarray, ...]) -> np.ndarray:
        result = np.zeros((count, count))
        for wave in np.unique(left[1]):
            rows, on_rings = left[1] == wave, (weights * along[:, wave]) @ along
            result[rows] = left[0][rows] @ (right[0] * on_rings.T[right[1]]).T
        return result

    if not spin:
        return products(*factors(steps, lmax, 0) * 2)
    a, b = factors(steps, lmax, spin)
    cross = products(a, b)
    return products(a, a) + products(b, b) + 1j * (cross - cross.T)
