"""HEALPix (Górski et al., arXiv:astro-ph/0409513): pixels of equal area, on rings."""

import numpy as np

from spherical.errors import SphericalError
from spherical.geometry.grid import RingGrid, interned
from spherical.limits import MAX_NSIDE, require_range


def healpix(nside: int, order: str = "ring") -> RingGrid:
    """The centres of the ``12·nside²`` HEALPix pixels, in ``"ring"`` or ``"nested"`` order.

    It resolves degrees up to ``2·nside``. Nested order needs an ``nside`` that is a power of 2.

    >>> healpix(4, order="nested")
    nside-4 nested HEALPix grid (192 points)
    """
    require_range("nside", nside, 1, MAX_NSIDE)
    if str(order).lower() not in ("ring", "nested"):
        raise SphericalError(f"a HEALPix order is ring or nested, not {order!r}")
    if order.lower() == "nested" and nside & (nside - 1):
        raise SphericalError(f"nested order needs an nside that is a power of 2, not {nside}")
    return _healpix(int(nside), order.lower())


@interned
def _healpix(nside: int, order: str) -> RingGrid:
    number = np.arange(1, 4 * nside)
    from_pole = np.minimum(number, 4 * nside - number)
    in_cap, quarter = from_pole < nside, np.minimum(from_pole, nside)
    northern = np.where(
        in_cap,
        2 * np.arcsin(from_pole / (6**0.5 * nside)),
        np.arccos((2 * nside - np.maximum(from_pole, nside)) * 2 / (3 * nside)),
    )
    # In half steps: every other ring of the belt starts at longitude 0.
    shift = np.where(in_cap, 1, (number - nside + 1) % 2)
    if order == "ring":
        ring_of = np.repeat(number - 1, 4 * quarter)
        steps = np.arange(12 * nside**2) - 4 * (np.cumsum(quarter) - quarter)[ring_of]
        half_steps = 2 * steps + shift[ring_of]
    else:
        ring_of, half_steps = _nested_places(nside, quarter)
    return RingGrid.from_angles(
        f"nside-{nside} {'nested ' * (order == 'nested')}HEALPix grid",
        np.where(number > 2 * nside, np.pi - northern, northern),
        ring_of,
        half_steps * (np.pi / 4 / quarter)[ring_of],
        np.full(12 * nside**2, np.pi / (3 * nside**2)),
        2 * nside,
        {"kind": "healpix", "nside": nside, "order": order},
    )


def _nested_places(nside: int, quarter: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's ring, and its half steps east of longitude 0.

    A pixel's number within its face interleaves the bits of its steps north-east and north-west
    from the face's southern corner.
    """
    within = np.arange(nside**2)
    north_east, north_west = (
        sum((within >> (2 * bit + odd) & 1) << bit for bit in range(nside.bit_length()))
        for odd in (0, 1)
    )
    row, column = np.divmod(np.arange(12)[:, None], 4)
    ring_of = (row + 2) * nside - north_east - north_west - 2
    centre = (2 * column + (row != 1)) * quarter[ring_of]
    return ring_of.ravel(), ((centre + north_east - north_west) % (8 * quarter[ring_of])).ravel()
