"""Climate fields in NetCDF files and Zarr stores."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from math import prod
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr

from spherical.data.fields import cf
from spherical.data.fields.file import FieldFile, chosen, exact_float, settled
from spherical.errors import SphericalError
from spherical.geometry.grid import Grid

PACKING = {"scale_factor": 1.0, "add_offset": 0.0}


class NetCdf(FieldFile):
    """A variable is a channel. One that lacks an axis, as a land mask lacks time, is repeated."""

    def __init__(self, path: Path, variables: Sequence[str] | None, grid: Grid | None) -> None:
        self.path = path
        # xarray opens a closed file again whenever values are asked for.
        stored, self._store = self._undecoded()
        with closing(self._store):
            found = cf.places(stored.set_coords(_helpers(stored)), grid)
            self.names = chosen(variables, [*found])
            for name in self.names:
                self._complete_attributes(stored.variables[name])
            self._dataset = dataset = xr.decode_cf(
                stored, decode_times=False, decode_timedelta=False
            )
            place = self._settle_axes(found)
            points = prod(dataset.sizes[axis] for axis in place.axes)
            self.grid = settled(place.grid(dataset), grid, points)
            if time := cf.time_name(dataset, self.axes):
                self.times = self.per_example(time)
            elif self.axes.get("time", 1) > 1:
                self.times = np.indices([*self.axes.values()])[[*self.axes].index("time")].ravel()
        fields = {name: dataset.variables[name] for name in self.names}
        self.units = [str(field.attrs.get("units", "")) for field in fields.values()]
        self.dtype = exact_float({name: field.dtype for name, field in fields.items()})
        used = {*self.names, *_helpers(stored), place.latitude, place.longitude, time}
        self.unused = [str(name) for name in dataset.data_vars if name not in used]

    @staticmethod
    def write(
        like: "NetCdf", path: Path, values: np.ndarray, names: list[str], units: list[str]
    ) -> None:
        like._alike(values, names, units).to_netcdf(path, engine="netcdf4")

    def _alike(self, values: np.ndarray, names: list[str], units: list[str]) -> xr.Dataset:
        """These channels in place of the file's own, with its coordinates and their bounds."""
        dataset, place = self._dataset, self._place
        sizes = self.axes | {axis: dataset.sizes[axis] for axis in place.axes}
        places = [name for name in (place.latitude, place.longitude, place.mapping) if name]
        described = dataset.set_coords(places).coords
        kept = [name for name in described if {*described[name].dims} <= {*sizes}]
        kept += [dataset[name].attrs.get("bounds") for name in kept]
        with closing(self._store):
            coordinates = {
                name: variable.copy().load()
                for name, variable in dataset.variables.items()
                if name in kept
            }
        for variable in coordinates.values():
            # Chunks and compression are those of the source's format, which may be another.
            variable.encoding = {"_FillValue": None}
        result = xr.Dataset(coords=coordinates)
        for name, unit, channel in zip(names, units, np.moveaxis(values, -1, 0), strict=True):
            if name in coordinates or name in sizes or "/" in name:
                raise SphericalError(f"a variable beside {[*coordinates]} cannot be named {name!r}")
            attributes = {"units": unit, "grid_mapping": place.mapping}
            result[name] = xr.Variable(
                [*sizes],
                channel.reshape([*sizes.values()]),
                {key: text for key, text in attributes.items() if text},
            ).transpose(..., *self._order)
        return result

    def _undecoded(self) -> tuple[xr.Dataset, Any]:
        """The variables, and a store to close: a dataset would close its file only once."""
        store = xr.backends.NetCDF4DataStore.open(self.path.absolute())
        stored = xr.open_dataset(store, engine="store", decode_cf=False, cache=False)
        with self.path.open("rb") as file:
            classic = file.read(3) == b"CDF"
        # The library would read zeros past the end of such a file.
        if classic and self.path.stat().st_size < stored.nbytes:
            store.close()
            raise SphericalError(f"it is cut short: its variables take {stored.nbytes:,} bytes")
        return stored, store

    def _complete_attributes(self, variable: xr.Variable) -> None:
        """Have xarray unpack in float64, and mask what was never written, as netCDF4 would."""
        attributes, dtype = variable.attrs, variable.dtype
        attributes.update(
            {key: np.float64(attributes[key]) for key in PACKING if key in attributes}
        )
        declared = {"_FillValue", "missing_value", "_Unsigned"} & attributes.keys()
        if type(self) is NetCdf and not declared and dtype.kind in "iu" and dtype.itemsize > 1:
            fill = netCDF4.default_fillvals[dtype.str[1:]]
            attributes["_FillValue"] = dtype.type(fill)

    def _settle_axes(self, found: dict[str, cf.Place]) -> cf.Place:
        sizes, place = self._dataset.sizes, found[self.names[0]]
        dims = {name: [*map(str, self._dataset.variables[name].dims)] for name in found}
        widest = dims[max(self.names, key=lambda name: self._dataset.variables[name].size)]
        every = [*widest, *(axis for name in self.names for axis in dims[name])]
        self._place, self._order = place, widest
        self.axes = {axis: sizes[axis] for axis in every if axis not in place.axes}
        if any(found[name] != place for name in self.names) or any(
            size != 1 for axis, size in self.axes.items() if axis not in widest
        ):
            listed = ", ".join(f"{name}({', '.join(dims[name])})" for name in self.names)
            raise SphericalError(f"the axes of {listed} differ; choose some with `variables`")
        return place

    def _channels(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        positions = np.unravel_index(rows, tuple(self.axes.values())) if self.axes else ()
        with closing(self._store):
            for name in self.names:
                variable = self._dataset.variables[name]
                wanted = dict(zip(self.axes, positions, strict=True))
                wanted = {axis: wanted[axis] for axis in wanted if axis in variable.dims}
                values = _gathered(variable, wanted, self._place.axes).reshape(-1, len(self.grid))
                yield _within_valid_range(values, variable)

    def _per_example(self, name: str) -> Any:
        dataset = self._dataset
        if name not in dataset.variables and name in dataset.attrs:
            return dataset.attrs[name]
        # "time.month" and the like are parts of a date.
        whole, _, part = (name, "", "") if name in dataset.variables else name.partition(".")
        fitting = [key for key, value in dataset.variables.items() if {*value.dims} <= {*self.axes}]
        if whole not in fitting:
            raise SphericalError(
                f"it has no variable {name!r} with one value for each example, only {fitting}"
            )
        with closing(self._store):
            variable = cf.dated(dataset.variables[whole])
            if part:
                dates = xr.DataArray(variable)
                if not hasattr(getattr(dates, "dt", None), part):
                    raise SphericalError(f"{whole} holds no dates that have a {part!r}")
                variable = getattr(dates.dt, part).variable
            values = variable.set_dims(self.axes).values
        return np.array(values.tolist()) if values.dtype.kind in "OT" else values


class Zarr(NetCdf):
    @staticmethod
    def write(
        like: NetCdf, path: Path, values: np.ndarray, names: list[str], units: list[str]
    ) -> None:
        like._alike(values, names, units).to_zarr(path, consolidated=False)

    def _undecoded(self) -> tuple[xr.Dataset, Any]:
        import zarr  # noqa: F401  xarray would not say what is missing.

        stored = xr.open_dataset(
            self.path, engine="zarr", decode_cf=False, cache=False, consolidated=False
        )
        # A store lists its arrays in whichever order they happen to load.
        return stored[sorted(map(str, stored.variables))], stored


def _helpers(dataset: xr.Dataset) -> list[str]:
    """Variables that only describe others: bounds, cell areas, projections and coordinates."""
    keys = "bounds", "climatology", "cell_measures", "grid_mapping", "coordinates"
    named = {
        word
        for variable in dataset.variables.values()
        for key in keys
        for word in str(variable.attrs.get(key, "")).split()
    }
    return [str(name) for name in dataset.data_vars if name in named]


def _gathered(
    variable: xr.Variable, wanted: dict[str, np.ndarray], space: tuple[str, ...]
) -> np.ndarray:
    """The maps at these positions, in few reads, since each decompresses whole chunks."""
    unique = {axis: np.unique(indices, return_inverse=True) for axis, indices in wanted.items()}
    count = max(map(len, wanted.values()), default=1)
    if prod(len(indices) for indices, _ in unique.values()) > 2 * count:
        halves = [
            _gathered(variable, {axis: wanted[axis][half] for axis in wanted}, space)
            for half in (slice(count // 2), slice(count // 2, None))
        ]
        return np.concatenate(halves)
    box = variable.isel({axis: _as_slice(indices) for axis, (indices, _) in unique.items()})
    values = box.load().transpose(*wanted, *space).values
    return values[tuple(inverse for _, inverse in unique.values())]


def _as_slice(indices: np.ndarray) -> slice | np.ndarray:
    return slice(indices[0], indices[-1] + 1) if np.ptp(indices) < len(indices) else indices


def _within_valid_range(values: np.ndarray, variable: xr.Variable) -> np.ndarray:
    """CF calls values outside it missing, which xarray leaves to its callers."""
    attributes, encoding = variable.attrs, variable.encoding
    limits = attributes.get(
        "valid_range", [attributes.get(f"valid_{end}") for end in ("min", "max")]
    )
    scale, offset = (encoding.get(key, default) for key, default in PACKING.items())
    for limit, beyond in zip(limits, (np.less, np.greater)[:: int(np.sign(scale))], strict=True):
        # A limit of another type than the stored values may be packed or not: CF does not say.
        if getattr(limit, "dtype", None) == encoding["dtype"] and "_Unsigned" not in encoding:
            values = np.where(beyond(values, np.float64(limit) * scale + offset), np.nan, values)
    return values
