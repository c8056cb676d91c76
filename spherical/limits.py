"""Size limits, checked before memory is taken. docs/parameters.md lists them."""

from spherical.errors import SphericalError

MAX_RANK = 6
MAX_NSIDE = 4096
MAX_RINGS = 4096
MAX_POINTS = 2**24
MAX_SCATTERED_POINTS = 2**20
MAX_DEGREE = 511
MAX_DIM = 1024
MAX_CLASSES = 1000
MAX_IMAGE_PIXELS = 64_000_000
MAX_DATA_BYTES = 8 * 2**30
MAX_TABLE_BYTES = 4 * 2**30


def require_range(name: str, value: int, low: int, high: int) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not low <= value <= high:
        raise SphericalError(f"{name} must be a whole number from {low} to {high}, not {value!r}")


def require_bytes(what: str, size: float, limit: float) -> None:
    if size > limit:
        raise SphericalError(
            f"{what} would take {size / 2**30:,.1f} GiB of memory; "
            f"the limit is {limit / 2**30:,.1f} GiB"
        )
