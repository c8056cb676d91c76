"""The options that say how to read a file on the sphere. They match the keys of `data`."""

from typing import Annotated, Any

from typer import Option

from spherical.errors import SphericalError

Variables = Annotated[str | None, Option(help="Comma-separated variables or columns to read.")]
Sphere = Annotated[str | None, Option(help="The sphere that a GIFTI file's values lie on.")]
GridSpec = Annotated[
    str | None,
    Option(help="The grid of a bare array, such as '{kind: healpix, nside: 32, order: ring}'."),
]


def listed(text: str | None) -> list[str] | None:
    return [name.strip() for name in text.split(",")] if text else None


def reading(
    variables: str | None, sphere: str | None, grid: str | None, **more: Any
) -> dict[str, Any]:
    """The options that were given, as the keys of `data` in params.yaml."""
    from spherical.files import parse_yaml

    spec = None if grid is None else parse_yaml(grid, "--grid")
    if not isinstance(spec, dict | None):
        raise SphericalError(f"--grid takes a mapping with a kind, not {grid!r}; see --help")
    given = {"variables": listed(variables), "sphere": sphere, "grid": spec, **more}
    return {key: value for key, value in given.items() if value is not None}
