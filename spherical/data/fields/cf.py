"""Where and when a variable lies, by the CF conventions and the names in common use."""

import warnings
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import xarray as xr

from spherical.errors import SphericalError
from spherical.geometry.angles import direction
from spherical.geometry.grid import Grid
from spherical.geometry.healpix import healpix
from spherical.geometry.latlon import latlon
from spherical.geometry.points import points

# Names, then units without their "degree" or "degrees".
SIGNS = {
    "latitude": (("lat", "lats", "latitude", "latitudes", "nav_lat", "clat"), ("north", "n")),
    "longitude": (
        ("lon", "lons", "long", "longitude", "longitudes", "nav_lon", "clon"),
        ("east", "e"),
    ),
}


@dataclass(frozen=True)
class Place:
    """The axes that run over the sphere, and the variables that say where their points lie."""

    axes: tuple[str, ...]
    latitude: str | None = None
    longitude: str | None = None
    mapping: str | None = None

    def grid(self, dataset: xr.Dataset) -> Grid | None:
        if self.mapping:
            return _healpix(dataset[self.mapping].attrs, dataset.sizes[self.axes[0]])
        if self.latitude is None or self.longitude is None:
            return None
        latitudes, longitudes = dataset.variables[self.latitude], dataset.variables[self.longitude]
        rows = latitudes.dims != longitudes.dims
        return _grid(_degrees(latitudes).tobytes(), _degrees(longitudes).tobytes(), rows)


def places(dataset: xr.Dataset, given: Grid | None) -> dict[str, Place]:
    """Each variable that has a number at every point of a grid, and where those points lie."""
    latitudes, longitudes = (_coordinates(dataset, kind) for kind in SIGNS)
    known = []
    for latitude in latitudes:
        for longitude in longitudes:
            down, across = dataset.variables[latitude].dims, dataset.variables[longitude].dims
            if len(down) == len(across) and (down == across or len(down) == 1):
                axes = tuple(map(str, dict.fromkeys(down + across)))
                known.append(Place(axes, latitude, longitude))
    mappings = [
        str(name)
        for name, variable in dataset.variables.items()
        if variable.attrs.get("grid_mapping_name") == "healpix"
    ]
    numbers = {
        str(name): dataset.variables[name]
        for name in dataset.data_vars
        if name not in latitudes + longitudes and dataset.variables[name].dtype.kind in "biuf"
    }
    sizes = [(str(axis), size) for axis, size in dataset.sizes.items()]
    if mappings:
        cells = max(sizes, key=lambda axis: (axis[0].startswith("cell"), axis[1]))[0]
        known.insert(0, Place((cells,), mapping=mappings[0]))
    if not known and given is not None:
        known = [Place((axis,)) for axis, size in reversed(sizes) if size == len(given)]
    if not known:
        needed = "describe a `grid`" if given is None else f"none fits the {given}"
        raise SphericalError(
            f"it has no latitude and longitude; its axes are {dict(sizes)}, and {needed}"
        )
    found: dict[str, Place] = {}
    for name, variable in numbers.items():
        for place in known:
            if set(place.axes) <= set(variable.dims):
                found.setdefault(name, place)
    return found


def time_name(dataset: xr.Dataset, axes: dict[str, int]) -> str | None:
    """The coordinate that dates the examples; of several, one that changes between them."""
    names = [
        str(name)
        for name, variable in dataset.variables.items()
        if set(variable.dims) <= set(axes)
        and (
            str(name).lower() == "time"
            or variable.attrs.get("axis") == "T"
            or (name in dataset.coords and " since " in str(variable.attrs.get("units")))
        )
    ]
    return max(names, key=lambda name: (dataset[name].size, name in axes), default=None)


def dated(variable: xr.Variable) -> xr.Variable:
    """With dates in place of numbers, where its units allow: "months since" mostly does not."""
    try:
        with warnings.catch_warnings(action="ignore", category=xr.SerializationWarning):
            return xr.coders.CFDatetimeCoder(time_unit="us").decode(variable).load()
    except ValueError:
        return variable


def _coordinates(dataset: xr.Dataset, kind: str) -> list[str]:
    names, bearings = SIGNS[kind]
    found = []
    for name, variable in dataset.variables.items():
        units = str(variable.attrs.get("units", "")).lower()
        bearing = units.removeprefix("degree").removeprefix("s").strip("_ ")
        if variable.ndim in (1, 2) and (
            str(name).lower() in names
            or variable.attrs.get("standard_name") == kind
            or (units.startswith("degree") and bearing in bearings)
        ):
            found.append(str(name))
    return found


def _degrees(coordinate: xr.Variable) -> np.ndarray:
    values = coordinate.values.astype(float)
    in_radians = str(coordinate.attrs.get("units", "")).lower().startswith("rad")
    return np.degrees(values) if in_radians else values


@lru_cache(maxsize=8)
def _grid(latitude_bytes: bytes, longitude_bytes: bytes, rows: bool) -> Grid:
    """Takes bytes, so that the files of one data set share one grid."""
    latitudes, longitudes = np.frombuffer(latitude_bytes), np.frombuffer(longitude_bytes)
    return latlon(latitudes, longitudes) if rows else points(direction(latitudes, longitudes))


def _healpix(mapping: dict, cells: int) -> Grid | None:
    """CF's attribute, or the one that came before it."""
    order = mapping.get("indexing_scheme", mapping.get("healpix_order"))
    if order is None:
        return None
    return healpix(round((cells / 12) ** 0.5), order="nested" if order == "nest" else order)
