"""The one pass through the user's files, in their own order.

Splitting, measuring and projecting then read a plain copy, which is quick in any order.
"""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from spherical.data.arrays import LazyArray, scratch_file, stored_rows
from spherical.data.store import require_space
from spherical.data.values import as_values, slices
from spherical.errors import naming
from spherical.files import rounded


class Survey(NamedTuple):
    inputs: LazyArray
    originals: np.ndarray
    """The same number for examples that are copies of each other."""
    low: np.ndarray
    high: np.ndarray
    missing: np.ndarray
    """The share of each channel's values that are missing."""

    def channels(self, names: list[str] | None) -> list[dict[str, Any]]:
        return [
            {"name": name, "min": float(low), "max": float(high), "missing": rounded(missing)}
            for name, low, high, missing in zip(
                names or map(str, range(len(self.low))),
                self.low,
                self.high,
                self.missing,
                strict=True,
            )
        ]


def survey(inputs: LazyArray, folder: Path, name: str) -> Survey:
    """Read every example once, keeping the copy in ``folder`` if it is large."""
    size = len(inputs) * inputs.values_each * inputs.dtype.itemsize
    require_space(folder, size, f"a scratch copy of {name}")
    channels, copy = inputs.shape[-1], scratch_file(folder)
    low, high = np.full((2, channels), np.nan)
    missing, originals = np.zeros(channels), np.empty(len(inputs), np.int64)
    seen: dict[bytes, int] = {}
    with tqdm(total=len(inputs), desc="reading", unit="example", delay=1, disable=None) as bar:
        for rows in slices(len(inputs), inputs.values_each):
            chunk = np.ascontiguousarray(inputs[rows])
            copy.write(chunk.data)
            digests = (hashlib.sha256(example).digest() for example in chunk)
            originals[rows] = [seen.setdefault(digest, len(seen)) for digest in digests]
            for channel in range(channels):
                plane = chunk[..., channel]
                if plane.dtype.kind != "f":
                    # Whole numbers are never missing, so their extremes say all.
                    plane = np.array([plane.min(), plane.max()])
                with naming(f"{name}, examples {rows.start} to {rows.stop - 1}"):
                    values = as_values(plane)
                low[channel] = np.fmin.reduce(values, axis=None, initial=low[channel])
                high[channel] = np.fmax.reduce(values, axis=None, initial=high[channel])
                missing[channel] += np.count_nonzero(np.isnan(values))
            bar.update(len(chunk))
    copy.seek(0)
    copied = stored_rows(copy, inputs.shape, inputs.dtype, "the scratch copy of the data")
    return Survey(
        copied, originals, low, high, missing * channels / len(inputs) / inputs.values_each
    )
