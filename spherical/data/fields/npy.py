"""Bare NumPy arrays, on a grid that the user gives."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from spherical.data.fields.file import FieldFile, chosen, exact_float, layout, settled
from spherical.geometry.grid import Grid


class Npy(FieldFile):
    """``([n,] points[, channels])``. Latitudes and longitudes may each have an axis."""

    def __init__(self, path: Path, variables: Sequence[str] | None, grid: Grid | None) -> None:
        self.path = path
        array = self._mapped()
        self.grid = settled(None, grid, max(array.shape, default=1) if grid is None else len(grid))
        self._layout = layout(array.shape, self.grid)
        count, _, channels = self._layout
        fields = [*map(str, range(channels))]
        self.names = chosen(variables, fields)
        self.unused = [name for name in fields if name not in self.names]
        self.units = [""] * len(self.names)
        self.axes = {"row": count}
        self.dtype = exact_float({"the array": array.dtype})

    @staticmethod
    def write(
        like: "Npy", path: Path, values: np.ndarray, names: list[str], units: list[str]
    ) -> None:
        """With the axes of the input, and one for the channels if either has several."""
        shape = like._mapped().shape
        has_channels = like._layout[2] > 1 or (shape[-1] == 1)
        shape = shape[:-1] if has_channels else shape
        with path.open("wb") as file:
            np.save(file, values.reshape((*shape, -1) if has_channels or names[1:] else shape))

    def _mapped(self) -> np.ndarray:
        return np.lib.format.open_memmap(self.path, mode="r")

    def _channels(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        array = self._mapped()
        block = (array[rows] if self._layout[0] > 1 else array).reshape(-1, *self._layout[1:])
        for name in self.names:
            yield block[..., int(name)]
