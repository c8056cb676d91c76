"""Arrays of examples that stay in their files until some of their rows are asked for."""

import math
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, cast

import numpy as np

from spherical.data.values import SCALED_TYPES
from spherical.errors import SphericalError

# A scratch file stays in memory up to this size.
SCRATCH_MEMORY = 2**27


class LazyArray:
    """Indexing it with a slice or with row numbers calls ``read`` with the row numbers.

    Compressed files are quick only if the rows rise from one call to the next.
    """

    def __init__(self, shape: tuple[int, ...], dtype: Any, read: Callable[[np.ndarray], Any]):
        self.shape, self._read = tuple(shape), read
        self.dtype = np.dtype(dtype).newbyteorder("=")

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        numbers = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        if numbers.dtype == bool:
            numbers = np.flatnonzero(numbers)
        if not len(numbers):
            return np.empty((0, *self.shape[1:]), self.dtype)
        return np.asarray(self._read(numbers), self.dtype)

    @property
    def values_each(self) -> int:
        return math.prod(self.shape[1:])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def take(self, rows: np.ndarray) -> "LazyArray":
        """Some of the rows, without reading them."""
        return LazyArray((len(rows), *self.shape[1:]), self.dtype, lambda some: self[rows[some]])

    def map(self, change: Callable[[np.ndarray], np.ndarray]) -> "LazyArray":
        """The same rows, with ``change`` applied to each chunk as it is read."""
        none = change(self[:0])
        return LazyArray((len(self), *none.shape[1:]), none.dtype, lambda rows: change(self[rows]))


def scratch_file(folder: Path | None = None) -> IO[bytes]:
    """A file with no name, which vanishes however the process ends."""
    file = SpooledTemporaryFile(SCRATCH_MEMORY, dir=str(folder) if folder else None)  # noqa: SIM115
    return cast(IO[bytes], file)


def stored_rows(file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype, name: str) -> LazyArray:
    """The rows that lie one after another from the file's position on. It takes over the file."""
    start, size = file.tell(), math.prod(shape[1:]) * dtype.itemsize

    # Plain reads, as the pages of a mapped file would pile up in this process's memory.
    def read(rows: np.ndarray) -> np.ndarray:
        content = bytearray()
        with naming_damage(name):
            for run in _runs(np.diff(rows) != 1):
                file.seek(start + int(rows[run.start]) * size)
                content += file.read((run.stop - run.start) * size)
        if len(content) != len(rows) * size:
            raise SphericalError(f"{name} is damaged: its length does not match its header")
        return np.frombuffer(content, dtype).reshape(len(rows), *shape[1:])

    weakref.finalize(read, file.close)
    return LazyArray(shape, dtype, read)


def joined(parts: dict[str, LazyArray]) -> LazyArray:
    """One array after another. Their names serve the message if they do not agree."""
    (first_name, first), arrays = next(iter(parts.items())), list(parts.values())
    for name, part in parts.items():
        if part.shape[1:] != first.shape[1:]:
            raise SphericalError(
                f"the examples of {first_name} have shape {first.shape[1:]}, "
                f"but those of {name} have {part.shape[1:]}"
            )
    dtype = common_type({name: part.dtype for name, part in parts.items()})
    starts = np.cumsum([0, *map(len, arrays)])

    def read(rows: np.ndarray) -> np.ndarray:
        owners = np.searchsorted(starts, rows, side="right") - 1
        pieces = ((owners[run.start], rows[run]) for run in _runs(np.diff(owners) != 0))
        return np.concatenate([arrays[owner][some - starts[owner]] for owner, some in pieces])

    return LazyArray((int(starts[-1]), *first.shape[1:]), dtype, read)


def common_type(types: dict[str, np.dtype]) -> np.dtype:
    """The type that holds them all, provided that their numbers have one scale."""
    first_name, first = next(iter(types.items()))
    for name, dtype in types.items():
        if dtype.kind not in "biuf":
            raise SphericalError(f"{name} must hold real numbers, not values of type {dtype}")
        if SCALED_TYPES.get(dtype.name, 1) != SCALED_TYPES.get(first.name, 1):
            raise SphericalError(
                f"{first_name} is {first} and {name} is {dtype}, so their scales would differ: "
                "uint8 and uint16 are scaled to 0 … 1, and other types are kept as they are. "
                "Save them with one type"
            )
    return np.result_type(*set(types.values()))


@contextmanager
def naming_damage(name: str) -> Iterator[None]:
    try:
        yield
    except SphericalError:
        raise
    except (OSError, EOFError, ValueError, zlib.error, zipfile.BadZipFile) as error:
        raise SphericalError(f"cannot read {name}: {error}") from None


def _runs(breaks: np.ndarray) -> Iterator[slice]:
    """The stretches of a sequence, given where an item differs from the one before it."""
    ends = [0, *(np.flatnonzero(breaks) + 1).tolist(), len(breaks) + 1]
    return (slice(start, stop) for start, stop in pairwise(ends))
