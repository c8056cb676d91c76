"""Rebuilding a grid from its spec."""

from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any

from spherical.errors import SphericalError
from spherical.geometry.grid import Grid
from spherical.geometry.healpix import healpix
from spherical.geometry.icosphere import icosphere
from spherical.geometry.latlon import latlon
from spherical.geometry.points import stored_points
from spherical.geometry.quadrature import gauss
from spherical.geometry.sampling import driscoll_healy

KINDS: dict[str, Callable[..., Grid]] = {
    "icosphere": icosphere,
    "driscoll_healy": driscoll_healy,
    "gauss": gauss,
    "healpix": healpix,
    "latlon": latlon,
    "points": stored_points,
}


def grid_from_spec(spec: Mapping[str, Any]) -> Grid:
    """The grid that a `Grid.spec` describes. Equal specs give the same object.

    >>> grid_from_spec({"kind": "healpix", "nside": 2, "order": "ring"})
    nside-2 HEALPix grid (48 points)
    """
    kind = spec.get("kind") if isinstance(spec, Mapping) else None
    if not isinstance(kind, str) or kind not in KINDS:
        raise SphericalError(f"a grid needs a `kind`, one of {', '.join(KINDS)}; not {kind!r}")
    keys = signature(KINDS[kind]).parameters
    # A constructor's default, such as a HEALPix order, would be a guess here.
    needed = [name for name, key in keys.items() if key.default is not None]
    given = [name for name in spec if name != "kind"]
    if not set(needed) <= set(given) <= set(keys):
        raise SphericalError(
            f"a grid of kind {kind} takes {' and '.join(needed)}, "
            f"but got {', '.join(map(str, given)) or 'nothing'}"
        )
    try:
        return KINDS[kind](*(spec.get(name) for name in keys))
    except SphericalError:
        raise
    except (TypeError, ValueError) as error:
        raise SphericalError(f"cannot read this grid of kind {kind}: {error}") from error
