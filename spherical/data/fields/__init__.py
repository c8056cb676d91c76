"""Files of values on the sphere: sky maps, climate fields and brain surfaces.

A format is a subclass of `FieldFile` in the module of its library, and one line in `FORMATS`.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import numpy as np

from spherical.data.fields.file import FieldFile, reading
from spherical.errors import SphericalError, naming
from spherical.geometry.grid import Grid
from spherical.limits import MAX_DATA_BYTES, require_bytes

# The class that reads a format, the extra that installs its library, and its suffixes.
FORMATS = [
    ("Fits", "fits", (".fits", ".fit", ".fts", ".fits.gz", ".fit.gz")),
    ("NetCdf", "netcdf", (".nc", ".nc3", ".nc4", ".netcdf", ".cdf")),
    ("Zarr", "netcdf", (".zarr",)),
    ("Gifti", "gifti", (".gii", ".gii.gz")),
    ("Mgh", "gifti", (".mgh", ".mgz")),
    ("Morphometry", "gifti", (".area", ".curv", ".sulc", ".thickness", ".volume")),
    ("Npy", "", (".npy",)),
]
SUFFIXES = tuple(suffix for *_, suffixes in FORMATS for suffix in suffixes)


@dataclass(frozen=True, eq=False)
class Fields:
    """What `read` found in a file.

    ``values`` is ``(n, points, channels)``, in the file's units, with NaN where a value is missing.
    ``names`` and ``units`` have an entry for each channel, and ``times`` has one for each example
    if the file has a time axis. ``unused`` names what else the file holds.
    """

    values: np.ndarray = field(repr=False)
    grid: Grid
    names: list[str]
    units: list[str]
    times: np.ndarray | None = field(repr=False)
    unused: list[str]


def holds_fields(path: str | Path) -> bool:
    """Whether the name is that of a file on the sphere. A .npy file may as well hold an image."""
    name = Path(path).name.lower()
    return name.endswith(SUFFIXES) and not name.endswith(".npy")


def read(
    path: str | Path,
    *,
    variables: str | Sequence[str] | None = None,
    sphere: str | Path | None = None,
    grid: Grid | Mapping[str, Any] | None = None,
) -> Fields:
    """Read a HEALPix FITS, NetCDF, Zarr, GIFTI, FreeSurfer or .npy file into memory.

    Args:
        path: The file, whose suffix gives its format.
        variables: The variables, columns or arrays to take as channels, in this order. By default
            all that lie on the sphere are taken.
        sphere: For values at the vertices of a mesh, the GIFTI or FreeSurfer file of its sphere.
        grid: For a file that does not say where its values lie, a grid or its description, such
            as ``{"kind": "healpix", "nside": 32, "order": "ring"}``.

    Returns:
        `Fields` with ``values`` of shape ``(n, points, channels)``, their ``grid`` and their
        ``names``. Further axes, such as time and level, are flattened into ``n`` in the file's
        order. The values are float32 if that holds them exactly, and float64 otherwise.
    """
    file = open_fields(path, variables=variables, sphere=sphere, grid=grid)
    require_bytes(str(path), np.prod(file.shape, dtype=float) * file.dtype.itemsize, MAX_DATA_BYTES)
    return Fields(file[:], file.grid, file.names, file.units, file.times, file.unused)


def open_fields(
    path: str | Path,
    *,
    variables: str | Sequence[str] | None = None,
    sphere: str | Path | None = None,
    grid: Grid | Mapping[str, Any] | None = None,
) -> FieldFile:
    """Like `read`, but the values stay on disk until they are asked for, as ``file[10:20]``."""
    path = Path(path).expanduser()
    if not path.exists():
        raise SphericalError(f"{path} does not exist")
    if path.is_dir() and not holds_fields(path):
        raise SphericalError(f"{path} is a folder, and no .zarr store; name one file in it")
    chosen = [variables] if isinstance(variables, str) else variables
    given = _given_grid(sphere, grid)
    with _format(path) as reader:
        file = reader(path, chosen, given)
    if not len(file):
        raise SphericalError(f"{path} holds no examples: its axes are {file.axes}")
    return file


def write_like(
    source: str | Path,
    target: str | Path,
    values: np.ndarray,
    names: Sequence[str],
    units: Sequence[str] | None = None,
    **options: Any,
) -> None:
    """Write ``(n, points, channels)`` values in the format, axes and coordinates of ``source``.

    ``options`` are those that `read` needs for the source. Whole numbers, such as labels, stay
    whole. ``target`` is replaced only once the new file is complete. It may also be Zarr for
    NetCDF or the reverse, or GIFTI for FreeSurfer.
    """
    target = Path(target)
    try:
        file = open_fields(source, **options)
    except SphericalError:
        # A model's channel names only say whose axes to copy, and an array has no such names.
        file = open_fields(source, **options | {"variables": None})
    if target.exists() and target.samefile(file.path):
        raise SphericalError(f"{target} is the input, and is never written over")
    if values.shape != (shape := (*file.shape[:2], len(names))):
        raise SphericalError(f"values for {target} must have shape {shape}, not {values.shape}")
    with _format(target) as writer:
        if writer.__module__ != type(file).__module__:
            raise SphericalError(f"it must be in the format of {file.path.name}")
    if values.dtype.kind != "f":
        values = values.astype(np.int32)
    target.parent.mkdir(parents=True, exist_ok=True)
    # The libraries choose compression by the name, so the scratch file must have the same one.
    with naming(target), TemporaryDirectory(".partial", ".", target.parent) as scratch:
        written = Path(scratch, target.name)
        writer.write(file, written, values, [*names], [*(units or [""] * len(names))])
        if written.is_dir() and target.is_dir():
            target.rename(Path(scratch, "replaced"))
        written.replace(target)


def split_name(path: str | Path) -> tuple[str, str]:
    """A file's name without its format's suffix, and that suffix, which may have two parts.

    >>> split_name("maps/lh.curv.gii.gz")
    ('lh.curv', '.gii.gz')
    """
    name = Path(path).name
    size = next(
        (len(end) for end in SUFFIXES if name.lower().endswith(end)), len(Path(name).suffix)
    )
    return name[: len(name) - size], name[len(name) - size :]


@contextmanager
def _format(path: Path) -> Iterator[Any]:
    """The class for this file's suffix. Whatever goes wrong in the block names the file."""
    for name, extra, suffixes in FORMATS:
        if path.name.lower().endswith(suffixes):
            with reading(path, extra):
                yield getattr(_module(extra), name)
            return
    raise SphericalError(
        f"{path} is in no known format for values on the sphere; these end in {' '.join(SUFFIXES)}"
    )


def _module(extra: str) -> ModuleType:
    """Late, since the libraries are optional, and by name, so that the pipeline sees what runs."""
    if extra == "fits":
        import spherical.data.fields.fits as fits

        return fits
    if extra == "netcdf":
        import spherical.data.fields.netcdf as netcdf

        return netcdf
    if extra == "gifti":
        import spherical.data.fields.cortex as cortex

        return cortex
    import spherical.data.fields.npy as npy

    return npy


def _given_grid(sphere: str | Path | None, grid: Grid | Mapping[str, Any] | None) -> Grid | None:
    from spherical.geometry.grids import grid_from_spec

    if sphere is None:
        return grid if grid is None or isinstance(grid, Grid) else grid_from_spec(grid)
    if grid is not None:
        raise SphericalError("give either `sphere` or `grid`, not both")
    sphere = Path(sphere).expanduser()
    with reading(sphere, "gifti"):
        from spherical.data.fields.cortex import read_sphere

        return read_sphere(sphere)
