"""Where and when a variable lies, by the CF conventions and the names in common use."""

import warnings
from dataclasses import dataclass
from functools import lru_cache
from itertools import permutations, product

import numpy as np
import xarray as xr

from spherical.data.fields.file import forms
from spherical.errors import SphericalError
from spherical.geometry.angles import direction
from spherical.geometry.grid import Grid
from spherical.geometry.healpix import healpix
from spherical.geometry.latlon import latlon
from spherical.geometry.points import points

# Names, units without their "degree" or "degrees", and the axis.
SIGNS = {
    "latitude": (("lat", "lats", "latitude", "latitudes", "nav_lat", "clat"), ("north", "n"), "Y"),
    "longitude": (
        ("lon", "lons", "long", "longitude", "longitudes", "nav_lon", "clon"),
        ("east", "e"),
        "X",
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
    known = _mapped(dataset) or _paired(dataset, latitudes, longitudes) or _fitting(dataset, given)
    found: dict[str, Place] = {}
    for name, variable in dataset.data_vars.items():
        if name not in latitudes + longitudes and variable.dtype.kind in "biuf":
            for place in known:
                if set(place.axes) <= set(variable.dims):
                    found.setdefault(str(name), place)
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


def _mapped(dataset: xr.Dataset) -> list[Place]:
    """HEALPix cells, which have a grid mapping in place of coordinates."""
    cells = sorted(dataset.sizes, key=lambda axis: (str(axis)[:4] == "cell", dataset.sizes[axis]))
    return [
        Place((str(cells[-1]),), mapping=str(name))
        for name, variable in dataset.variables.items()
        if variable.attrs.get("grid_mapping_name") == "healpix"
    ]


def _paired(dataset: xr.Dataset, latitudes: list[str], longitudes: list[str]) -> list[Place]:
    """Coordinates that are axes come before others, which may be no more than a storm's track."""
    pairs = []
    for latitude, longitude in product(latitudes, longitudes):
        down, across = dataset.variables[latitude].dims, dataset.variables[longitude].dims
        if (down == across or len(down) == len(across) == 1) and "time" not in down + across:
            pairs.append(Place(tuple(map(str, dict.fromkeys(down + across))), latitude, longitude))
    return [pair for pair in pairs if pair.axes == (pair.latitude, pair.longitude)] or pairs


def _fitting(dataset: xr.Dataset, given: Grid | None) -> list[Place]:
    """The axes that have the sizes of the user's grid, if no others have them too."""
    sizes = {str(axis): size for axis, size in dataset.sizes.items()}
    if not sizes:
        raise SphericalError("it holds no arrays, unless they are in groups, which are not read")
    fitting = [
        Place(axes)
        for form in (forms(given) if given else [])
        for axes in permutations(sizes, len(form))
        if tuple(sizes[axis] for axis in axes) == form
    ]
    if len(fitting) != 1:
        rest = f"do not single out the {given}" if given else "you must describe their `grid`"
        raise SphericalError(f"it has no latitude and longitude; its axes are {sizes}, and {rest}")
    return fitting


def _coordinates(dataset: xr.Dataset, kind: str) -> list[str]:
    names, bearings, axis = SIGNS[kind]
    found = []
    for name, variable in dataset.variables.items():
        units = str(variable.attrs.get("units", "")).lower()
        bearing = units.removeprefix("degree").removeprefix("s").strip("_ ")
        # A rotated pole's coordinates are on these axes too, but have another standard name.
        on_axis = variable.attrs.get("axis") == axis and "standard_name" not in variable.attrs
        if variable.ndim in (1, 2) and (
            str(name).lower() in names
            or variable.attrs.get("standard_name") == kind
            or (units.startswith("degree") and (bearing in bearings or on_axis))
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
