"""NumPy's files of one array."""

import shutil
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np
from numpy.lib import format as npy

from spherical.data.arrays import LazyArray, joined, naming_damage, stored_rows
from spherical.data.examples import Examples
from spherical.data.fields.file import forms
from spherical.data.readers.layout import laid_out
from spherical.data.readers.request import Request
from spherical.errors import SphericalError


def recognises(request: Request) -> bool:
    return is_array(request.path)


def is_array(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def read(request: Request) -> Examples:
    """One array that holds every example."""
    request.refuse_variables("arrays")
    name = str(request.path)
    inputs = laid_out(open_array(request.path.open("rb"), name), name, request)
    return request.labelled(Examples(inputs, grid=request.array_grid))


def read_each(paths: list[Path], request: Request) -> tuple[Examples, list[int]]:
    """A file for each example, or for each few. Also gives the number of examples in each."""
    request.refuse_variables("arrays")
    parts = {str(path): laid_out(_examples_in(path, request), str(path), request) for path in paths}
    return Examples(joined(parts), grid=request.array_grid), [*map(len, parts.values())]


def open_array(file: IO[bytes], name: str) -> LazyArray:
    """The array of an open .npy file, which may be a compressed member of an archive."""
    with naming_damage(name):
        is_first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, by_columns, dtype = read_header(file)
        if dtype.hasobject:
            raise ValueError("it holds Python objects; save it as numbers, or with .astype(str)")
        if not shape:
            raise ValueError("it holds a single value")
        if not by_columns:
            return stored_rows(file, shape, dtype, name)
        # Each example is spread over the whole file, so no stream could give it.
        with file, TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            copy.flush()
            mapped = np.memmap(copy, dtype, "r", shape=shape, order="F")
        return LazyArray(shape, dtype, mapped.__getitem__)


def _examples_in(path: Path, request: Request) -> LazyArray:
    """No file stays open, as a folder may hold more than a process can keep open."""
    with naming_damage(str(path)):
        array = npy.open_memmap(path, mode="r")
    shape = array.shape if _holds_several(array.shape, request) else (1, *array.shape)
    if not array.size:
        raise SphericalError(f"{path} holds no values")
    return LazyArray(shape, array.dtype, partial(_rows, path, shape))


def _holds_several(shape: tuple[int, ...], request: Request) -> bool:
    """Whether the first axis counts examples. If the shape can be that of one example, it is."""
    model, grid = request.model, request.array_grid
    if grid is None:
        one = [*model.image_shape] if model and model.channels == 1 and model.image_shape else None
        return len(shape) > 3 or [*shape[1:]] == one
    if shape in forms(grid) or shape[:-1] in forms(grid):
        return False
    if shape[1:] in forms(grid):
        # Either several maps, or one with its channels first.
        return bool(model and model.channels == 1) and request.settings.channel_axis is None
    return len(shape) > 2


def _rows(path: Path, shape: tuple[int, ...], rows: np.ndarray) -> np.ndarray:
    with naming_damage(str(path)):
        return npy.open_memmap(path, mode="r").reshape(shape)[rows]
