"""HEALPix maps in FITS tables."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import isqrt, prod
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from spherical.data.fields.file import FieldFile, asking, chosen, exact_float, settled
from spherical.errors import SphericalError
from spherical.geometry.grid import Grid
from spherical.geometry.healpix import healpix

ORDERS = {"RING": "ring", "NESTED": "nested", "NEST": "nested"}
# Headers round BAD_DATA to a few figures, and the table may hold it in single precision.
FILL_TOLERANCE = 1e-5
UNSEEN = -1.6375e30
FRAME_KEYS = "COORDSYS", "EQUINOX", "POLCCONV"


class Fits(FieldFile):
    """A column is a channel. It holds one map over all its rows, or a whole map in each row."""

    seen_from_inside = True

    def __init__(self, path: Path, variables: Sequence[str] | None, grid: Grid | None) -> None:
        self.path = path
        with self._opened() as units:
            self._unit = _table_of_maps(units, variables)
            table = units[self._unit]
            self._header = {**units[0].header, **table.header}
            columns = {column.name: column for column in table.columns}
            others = [
                f"extension {number} {unit.name}".strip()
                for number, unit in enumerate(units)
                if number != self._unit and unit.size
            ]
        partial = self._key("INDXSCHM") == "EXPLICIT" or self._key("OBJECT") == "PARTIAL"
        self._pixels = next(iter(columns)) if partial else None
        widths = {
            name: prod(column.dtype.shape)
            for name, column in columns.items()
            if name != self._pixels and column.dtype.base.kind in "biuf"
        }
        width, rows = max(widths.values(), default=0), self._header["NAXIS2"]
        self.names = chosen(variables, [name for name in widths if widths[name] == width])
        self.unused = [name for name in columns if name not in (*self.names, self._pixels)] + others
        self.units = [columns[name].unit or "" for name in self.names]
        self.dtype = exact_float({name: _scaled_type(columns[name]) for name in self.names})

        if "NSIDE" in self._header:
            pixels = 12 * int(self._header["NSIDE"]) ** 2
        elif grid is not None:
            pixels = len(grid)
        elif partial:
            raise SphericalError("it covers part of the sky, but has no NSIDE; describe its `grid`")
        else:
            pixels = rows * width
        self._map_a_row = width == pixels and not partial
        self.axes = {"row": rows if self._map_a_row else 1}
        if not (partial or self._map_a_row or rows * width == pixels):
            raise SphericalError(f"it has {rows * width:,} values a column, not {pixels:,} pixels")
        self.grid = settled(self._own_grid(pixels, grid), grid, pixels)

    @staticmethod
    def write(
        like: "Fits", path: Path, values: np.ndarray, names: list[str], units: list[str]
    ) -> None:
        """Over the whole sky, even if the input lists only some pixels."""
        width = len(like.grid) if like._map_a_row else 1
        if values.dtype.kind == "f":
            values = np.where(np.isnan(values), UNSEEN, values)
        kind = {"float32": "E", "int32": "J"}.get(values.dtype.name, "D")
        table = fits.BinTableHDU.from_columns(
            [
                fits.Column(
                    _ascii(name), f"{width}{kind}", _ascii(unit), array=channel.reshape(-1, width)
                )
                for name, unit, channel in zip(
                    names, units, np.moveaxis(values, -1, 0), strict=True
                )
            ]
        )
        if (spec := like.grid.spec)["kind"] == "healpix":
            table.header.update(
                PIXTYPE="HEALPIX", NSIDE=spec["nside"], ORDERING=spec["order"].upper()
            )
        table.header.update(INDXSCHM="IMPLICIT", OBJECT="FULLSKY", BAD_DATA=UNSEEN)
        table.header.update({key: like._header[key] for key in FRAME_KEYS if key in like._header})
        table.writeto(path)

    def _own_grid(self, pixels: int, given: Grid | None) -> Grid | None:
        ordering, nside = self._key("ORDERING"), isqrt(pixels // 12)
        if 12 * nside**2 != pixels and (ordering or given is None):
            raise SphericalError(f"it is no HEALPix map: {pixels:,} values are not 12 × nside²")
        if ordering in ORDERS:
            return healpix(nside, order=ORDERS[ordering])
        if ordering:
            raise SphericalError(f"its ORDERING is {ordering}; only RING and NESTED are read")
        if given is None:
            raise SphericalError(f"its header has no ORDERING; {asking(pixels)}")
        return None

    def _key(self, name: str) -> str:
        return str(self._header.get(name, "")).strip().upper()

    @contextmanager
    def _opened(self) -> Iterator[fits.HDUList]:
        with warnings.catch_warnings(), self.path.open("rb") as file:
            warnings.filterwarnings("error", "File may have been truncated|Error validating header")
            with fits.open(file) as units:
                yield units

    def _channels(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        with self._opened() as units:
            table = units[self._unit]
            first, last = (rows.min(), rows.max() + 1) if self._map_a_row else (None, None)
            # Slicing first keeps astropy from scaling the whole of a large column.
            records = table.data[first:last]
            for name in self.names:
                stored = records[name][rows - first] if self._map_a_row else records[name]
                values = stored.astype(self.dtype).reshape(len(rows) if self._map_a_row else 1, -1)
                values[self._missing(values, table.columns[name])] = np.nan
                yield self._whole_sky(values, records) if self._pixels else values

    def _missing(self, values: np.ndarray, column: fits.Column) -> np.ndarray:
        """Where the header says so; HEALPix's usual fill value is missing in every format."""
        missing = np.zeros(values.shape, bool)
        if (bad := self._header.get("BAD_DATA")) is not None:
            missing |= np.isclose(values, float(bad), rtol=FILL_TOLERANCE, atol=0)
        if column.null is not None:
            missing |= values == column.null * (column.bscale or 1) + (column.bzero or 0)
        return missing

    def _whole_sky(self, values: np.ndarray, records: Any) -> np.ndarray:
        pixels = records[self._pixels].ravel()
        if pixels.dtype.kind not in "iu" or ((pixels < 0) | (pixels >= len(self.grid))).any():
            raise SphericalError(
                f"its first column, {self._pixels}, must number pixels of the {self.grid}"
            )
        whole = np.full((1, len(self.grid)), np.nan, self.dtype)
        whole[:, pixels] = values
        return whole

    def _per_example(self, name: str) -> Any:
        if name.upper() in self._header:
            return self._header[name.upper()]
        with self._opened() as units:
            records = units[self._unit].data
            if name in records.names and records[name].shape == (len(self),):
                return np.array(records[name].tolist())
        raise SphericalError(f"it has no header key {name!r}, nor a column with one for each map")


def _table_of_maps(units: fits.HDUList, variables: Sequence[str] | None) -> int:
    """The first table that has the variables, of those that call themselves HEALPix if any do."""
    tables = [
        number
        for number, unit in enumerate(units)
        if isinstance(unit, fits.BinTableHDU) and unit.size
    ]
    if not tables:
        images = [unit.shape for unit in units if unit.is_image and unit.size]
        found = f"an image of shape {images[0]}" if images else "nothing, and may be damaged"
        raise SphericalError(f"a HEALPix map is a binary table, but it holds {found}")
    return max(
        tables,
        key=lambda number: (
            any(key in units[number].header for key in ("PIXTYPE", "ORDERING", "NSIDE")),
            set(variables or ()) <= set(units[number].columns.names),
        ),
    )


def _ascii(text: str) -> str:
    """FITS headers allow nothing else."""
    return text.encode("ascii", "backslashreplace").decode()


def _scaled_type(column: fits.Column) -> np.dtype:
    scaled = column.bscale not in (None, 1) or column.bzero not in (None, 0)
    return np.dtype(float) if scaled else column.dtype.base
