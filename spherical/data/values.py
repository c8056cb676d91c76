"""What the numbers in an array mean: their scale, and which of them are missing."""

import math
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from spherical.errors import SphericalError

# Work on about this many values at a time, so that memory does not grow with the input.
CHUNK_VALUES = 2**21
SCALED_TYPES = {"uint8": 255, "uint16": 65535, "bool": 1}
# Magnitudes that stand for missing data, each with the relative error that it is stored with:
# HEALPix's, NetCDF's, float32's largest, and the round numbers of climate models and GrADS.
FILL_VALUES = {1.6375e30: 1e-4, 9.96921e36: 1e-3, 3.4028235e38: 1e-4} | dict.fromkeys(
    [1e20, 9.999e20, 1e30, 9.99e33, 1e34, 1e35, 1e36, 1e37, 1e38], 1e-7
)


class Inputs(Protocol):
    """An array of examples, or a reader that gives a slice of them at a time."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype: ...
    def __len__(self) -> int: ...
    def __getitem__(self, rows: slice, /) -> np.ndarray: ...


def as_inputs(given: Any) -> Inputs:
    """Tensors and lists become arrays. Whatever can be read in slices is left where it is."""
    if hasattr(given, "detach"):
        # NumPy has no bfloat16.
        narrow = given.is_floating_point() and given.dtype.itemsize < 4
        return (given.float() if narrow else given).numpy(force=True)
    if hasattr(given, "shape") and hasattr(given, "dtype"):
        return given
    try:
        return np.asarray(given)
    except ValueError as error:
        raise SphericalError(f"the inputs do not form one array: {error}") from None


def as_values(chunk: Any) -> np.ndarray:
    """Floats, with NaN for whatever is missing. Scale comes from the type alone.

    >>> as_values(np.array([0, 51], np.uint8)).tolist(), as_values([51, -1.6375e30]).tolist()
    ([0.0, 0.20000000298023224], [51.0, nan])
    """
    array = np.asarray(chunk)
    if array.dtype.kind not in "biuf":
        raise SphericalError(f"expected real numbers, not values of type {array.dtype}")
    values = array.astype(np.result_type(array.dtype, np.float32), copy=False)
    if array.dtype.name in SCALED_TYPES:
        values = values / SCALED_TYPES[array.dtype.name]
    elif array.dtype.kind == "f" and values.size:
        values = _without_fill_values(values)
    return np.where(chunk.mask, np.nan, values) if np.ma.is_masked(chunk) else values


def slices(count: int, values_each: int, multiple: int = 1) -> Iterator[slice]:
    """Cut ``count`` examples into chunks, each a ``multiple`` of examples long; at least one."""
    step = multiple * max(1, CHUNK_VALUES // max(1, multiple * values_each))
    return (slice(start, min(start + step, count)) for start in range(0, count or 1, step))


def chunks(inputs: Inputs, axes: int) -> Iterator[np.ndarray]:
    """The values a chunk at a time, with an axis of channels after the ``axes`` of space."""
    for rows in slices(len(inputs), math.prod(inputs.shape[1:])):
        values = as_values(inputs[rows])
        yield values if values.ndim > axes + 1 else values[..., None]


def _without_fill_values(values: np.ndarray) -> np.ndarray:
    largest = max(np.fmax.reduce(values, axis=None), -np.fmin.reduce(values, axis=None))
    if not largest > 0.99 * min(FILL_VALUES):
        return values
    if np.isinf(largest):
        raise SphericalError("the input holds infinite values; write NaN for missing data")
    values = values.copy()
    large = abs(values) > 0.99 * min(FILL_VALUES)
    suspects = values[large]
    for fill, tolerance in FILL_VALUES.items():
        suspects[abs(abs(suspects) / np.float64(fill) - 1) <= tolerance] = np.nan
    values[large] = suspects
    return values
