"""Encoded inputs, in memory or in a file of any size."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from numpy.lib import format as npy
from torch import Tensor

from spherical.errors import SphericalError
from spherical.files import replacing


@dataclass(frozen=True)
class Sources:
    """What `Projection.encode` gives. Indexing it with rows reads just those, as a tensor."""

    home: np.ndarray | Path
    rows: np.ndarray

    @classmethod
    def open(cls, path: Path) -> "Sources":
        return cls(path, np.arange(len(np.load(path, mmap_mode="r"))))

    @classmethod
    def collect(cls, parts: Iterable[np.ndarray], count: int, into: Path | None) -> "Sources":
        """Join ``count`` rows that come in parts, in memory or ``into`` an .npy file."""
        first = next(parts := iter(parts))
        shape, parts = (count, *first.shape[1:]), chain([first], parts)
        if into is None:
            whole, start = np.empty(shape, first.dtype), 0
            for part in parts:
                whole[start : start + len(part)] = part
                start += len(part)
            return cls(whole, np.arange(count))
        with replacing(into) as scratch, scratch.open("wb") as file:
            header = {"descr": first.dtype.str, "fortran_order": False, "shape": shape}
            npy.write_array_header_1_0(file, header)
            file.writelines(np.ascontiguousarray(part).data for part in parts)
        return cls(into, np.arange(count))

    @classmethod
    def joined(cls, parts: list["Sources"]) -> "Sources":
        arrays = [part[:].numpy() for part in parts]
        if len(shapes := {array.shape[1:] for array in arrays}) > 1:
            raise SphericalError(f"images that are sampled at points need one shape, not {shapes}")
        return cls.collect(arrays, sum(map(len, arrays)), None)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice | np.ndarray) -> Tensor:
        # Mapped anew each time, so that pages which were read do not pile up in this process.
        array = np.load(self.home, mmap_mode="r") if isinstance(self.home, Path) else self.home
        return torch.from_numpy(np.asarray(array[self.rows[rows]]))

    def take(self, rows: slice | np.ndarray) -> "Sources":
        """Some of the rows, without reading them."""
        return Sources(self.home, self.rows[rows])

    def first(self, count: int) -> "Sources":
        return self.take(slice(count))
