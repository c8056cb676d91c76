"""The grid sizes from which each peer's fastest is chosen.

A peer's speed depends sharply on its count of longitudes: an FFT likes small factors, and e3nn
uses a matrix product for an even count and an FFT for an odd one.
"""

import math

from scipy.fft import next_fast_len

Shape = tuple[int, int]


def harmonics_shapes(lmax: int, points: int) -> list[Shape]:
    """Gauss grids that resolve ``lmax``: the smallest ones, and one of about ``points``."""
    rings = max(lmax + 1, round(math.sqrt(points / 2)))
    return sorted({*_shapes_from(lmax + 1, 2 * lmax + 1), (rings, 2 * rings)})


def e3nn_shapes(lmax: int) -> list[Shape]:
    """The smallest of e3nn's grids that resolve ``lmax``."""
    return _shapes_from(2 * lmax + 2, 2 * lmax + 1)


def activation_shapes(lmax: int, points: int) -> list[Shape]:
    """With about ``points``, which is fewer than e3nn needs to be as exact as our quadrature."""
    rings = max(2 * lmax + 2, 2 * round(math.sqrt(points) / 2))
    return _shapes_from(rings, max(2 * lmax + 1, (points // rings - 2) | 1))


def attention_shapes(lmax: int, points: int) -> list[Shape]:
    """Gauss grids that resolve ``lmax`` and have about ``points``."""
    even = 2 * round(math.sqrt(points / 2))
    counts = {even, 2 ** int(math.log2(even)), even // 8 * 8, even // 8 * 8 + 8}
    shapes = [(round(points / count), count) for count in sorted(counts)]
    return [(rings, count) for rings, count in shapes if rings > lmax and count > 2 * lmax]


def _shapes_from(rings: int, longitudes: int) -> list[Shape]:
    """That size, and the next ones that are even, quick to transform, or fill whole registers."""
    even, whole = _rounded_up(longitudes, 2), _rounded_up(longitudes, 8)
    counts = {
        longitudes,
        even,
        2 * next_fast_len(even // 2, real=True),
        whole,
        _rounded_up(even, 16),
    }
    return sorted({*((rings, count) for count in counts), (_rounded_up(rings, 8), whole)})


def _rounded_up(count: int, step: int) -> int:
    return -(-count // step) * step
