"""What every format shares: the choice of channels and grid, and reading by rows."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import isqrt, prod
from pathlib import Path
from typing import Any

import numpy as np

from spherical.data.values import as_values
from spherical.errors import SphericalError, naming
from spherical.geometry.grid import Grid, pieces

# The libraries copy what they read, so it comes in parts; large ones, as each may unpack whole
# chunks of the file.
READ_VALUES = 2**25


class FieldFile(ABC):
    """A file that reads like an array ``(n, points, channels)``, with NaN where values are missing.

    A subclass is made from a path, the variables that the user chose and the grid that they gave.
    It holds no open handle between reads, so thousands can exist at once.
    """

    path: Path
    grid: Grid
    names: list[str]
    units: list[str]
    dtype: np.dtype
    # The sizes of the axes that are flattened into n, slowest first.
    axes: dict[str, int]
    unused: list[str]
    times: np.ndarray | None = None
    seen_from_inside = False

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self), len(self.grid), len(self.names)

    def __len__(self) -> int:
        return prod(self.axes.values())

    def __getitem__(self, key: Any) -> np.ndarray:
        rows = np.arange(len(self))[key]
        values = np.empty((rows.size, *self.shape[1:]), self.dtype)
        step = max(1, READ_VALUES // len(self.grid))
        with reading(self.path):
            for part in pieces(rows.size, step):
                for channel, block in enumerate(self._channels(rows.ravel()[part])):
                    values[part, :, channel] = as_values(block.astype(self.dtype, copy=False))
        return values.reshape(*rows.shape, *self.shape[1:])

    def per_example(self, name: str) -> np.ndarray:
        """One value for each example, such as its label, from a variable, column or header key."""
        with reading(self.path):
            values = np.asarray(self._per_example(name))
            if values.dtype.kind == "S":
                values = np.char.strip(np.char.decode(values))
            return np.broadcast_to(values, tuple(self.axes.values())).flatten()

    @staticmethod
    @abstractmethod
    def write(
        like: Any, path: Path, values: np.ndarray, names: list[str], units: list[str]
    ) -> None:
        """Store other channels on the axes of ``like``, a file that the same module has opened."""

    @abstractmethod
    def _channels(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Each channel's ``(rows, points)`` in turn."""

    def _per_example(self, name: str) -> Any:
        """Anything that broadcasts to the shape of `axes`."""
        raise SphericalError(f"it has no {name!r}, as this format holds values alone")


@contextmanager
def reading(path: Path, extra: str = "") -> Iterator[None]:
    """Put the file's name on whatever goes wrong with it."""
    try:
        with naming(path):
            yield
    except (SphericalError, MemoryError):
        raise
    except ModuleNotFoundError as error:
        raise SphericalError(
            f"reading {path} needs {error.name}; in the project's clone, "
            f'run: pip install ".[{extra}]"'
        ) from None
    except Exception as error:
        # The libraries raise a dozen types for a damaged file.
        raise SphericalError(f"{path} cannot be read, and may be damaged: {error}") from error


def chosen(variables: Sequence[str] | None, fields: Sequence[str]) -> list[str]:
    """The variables that the user asked for, or else all the file's ``fields``."""
    names = [*map(str, fields if variables is None else variables)]
    if not fields:
        raise SphericalError("it holds no values on the sphere")
    if not names or len(set(names)) < len(names):
        raise SphericalError(f"`variables` must name each channel once, not {names}")
    for name in names:
        if name not in fields:
            raise SphericalError(f"it has no field {name!r}; its fields are {', '.join(fields)}")
    return names


def settled(own: Grid | None, given: Grid | None, points: int) -> Grid:
    """The grid that the file describes, or else the one that the user gave."""
    grid = given if own is None else own
    if grid is None:
        raise SphericalError(f"it does not say where its {points:,} values lie; {asking(points)}")
    if given is not None and grid is not given and not grid.matches(given):
        raise SphericalError(f"it lies on the {grid}, which is not the {given} that was given")
    if len(grid) != points:
        raise SphericalError(f"it has {points:,} values a map, which do not fit the {grid}")
    return grid


def asking(points: int) -> str:
    """How to name a grid of so many points."""
    nside = isqrt(points // 12)
    if 12 * nside**2 == points:
        return f"give `grid` as {{kind: healpix, nside: {nside}, order: ring}}, or order: nested"
    return "give `sphere`, the file of a mesh's spherical surface, or describe a `grid`"


def exact_float(dtypes: Mapping[str, np.dtype]) -> np.dtype:
    """The smaller of float32 and float64 that holds all these variables."""
    for name, dtype in dtypes.items():
        if dtype.kind not in "biuf":
            raise SphericalError(f"{name} holds {dtype}, not real numbers")
    small = np.result_type(np.float32, *dtypes.values()) == np.float32
    return np.dtype(np.float32 if small else np.float64)


def forms(grid: Grid) -> list[tuple[int, ...]]:
    """The shapes that one map on this grid may have."""
    recipe = grid.recipe or {}
    if "latitudes" in recipe:
        return [(len(grid),), (len(recipe["latitudes"]), len(recipe["longitudes"]))]
    return [(len(grid),)]


def layout(shape: tuple[int, ...], grid: Grid) -> tuple[int, int, int]:
    """``(n, points, channels)`` for an array of this shape."""
    for form in forms(grid):
        for start in 1, 0:
            end = start + len(form)
            if shape[start:end] == form and len(shape) <= end + 1:
                return shape[0] if start else 1, len(grid), shape[end] if shape[end:] else 1
    wanted = " or ".join(f"([n,] {', '.join(map(str, form))}[, channels])" for form in forms(grid))
    raise SphericalError(f"the array's shape is {shape}, but the {grid} needs {wanted}")
