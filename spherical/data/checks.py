"""The one check of a model's input, which projecting, predicting and evaluating share."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from spherical.data.inputs import InputSpec
from spherical.data.values import SCALED_TYPES, Inputs, as_inputs, chunks
from spherical.errors import SphericalError
from spherical.geometry.grid import Grid

# Values count as strays when they lie more than the training range's width outside that range.
# More than this share of strays means other units.
MAX_STRAYS = 0.02
# So does a whole range this many times narrower than the training data's standard deviation:
# the first for a few examples, and the second for many.
MAX_NARROWING, MANY = (300, 10), 20


class Located(NamedTuple):
    """Inputs of the right shape, and their grid; None for images."""

    inputs: Inputs
    grid: Grid | None

    def chunks(self) -> Iterator[np.ndarray]:
        return chunks(self.inputs, axes=2 if self.grid is None else 1)


def located(spec: InputSpec, own_grid: Grid, given: Any, grid: Grid | None) -> Located:
    """Tell images from values on a grid, and check their shape."""
    if isinstance(getattr(given, "grid", None), Grid):
        grid, given = grid or given.grid, getattr(given, "values", given)
    inputs, channels = as_inputs(given), spec.channels
    shape = tuple(inputs.shape)
    as_signals = shape[1:] == (len(own_grid), channels) or shape[1:] == (len(own_grid),)
    if grid is None and (spec.projection.map == "grid" or as_signals):
        grid = own_grid
    axes = 3 if grid is None else 2
    if len(shape) not in (axes, axes + 1) or 0 in shape[1:] or (grid and shape[1] != len(grid)):
        expected = "height, width" if grid is None else len(grid)
        raise SphericalError(
            f"expected an array of shape (n, {expected}[, channels]), not {shape}; "
            "for values on another grid, name that grid"
        )
    if (found := (*shape, 1)[axes]) != channels:
        raise SphericalError(
            f"the input of shape {shape} has {found} channel(s) on its last axis, but the model "
            f"was made with channels={channels}"
        )
    if grid is not None and spec.projection.sampling == "point" and spec.projection.map != "grid":
        raise SphericalError("this model reads images at its points, so it takes images alone")
    height, width = spec.image_shape or (0, 0)
    panoramas = grid is None and spec.projection.map == "equirectangular"
    if panoramas and height < width and shape[1] > shape[2]:
        raise SphericalError(f"panoramas of shape {shape[1:3]} seem to be transposed")
    return Located(inputs, grid)


def checked_chunks(spec: InputSpec, given: Located) -> Iterator[np.ndarray]:
    """The values, refused if they are missing or in other units than the model was trained on."""
    kind = given.inputs.dtype.name
    if kind in SCALED_TYPES and not spec.image_units:
        raise SphericalError(
            f"{kind} values are scaled to 0 … 1, but this model was trained on values in other "
            "units, so it needs floats or .npy files like them"
        )
    low, high = np.array(spec.input_range or [[0.0, 0.0]] * spec.channels).T
    strays, present = np.zeros(spec.channels), 0
    least, most = np.full(spec.channels, np.inf), np.full(spec.channels, -np.inf)
    for values in given.chunks():
        planes = np.moveaxis(values, -1, 0).reshape(spec.channels, -1)
        if not spec.masked and kind != "uint8" and np.isnan(planes).any():
            raise SphericalError(
                "the input has missing values (NaN, or a fill value such as -1.6375e30), but the "
                "model has no mask for them. A model gets masks if its data set has gaps, or in "
                "Python if it is made with masked=True"
            )
        present += planes.shape[1]
        least = np.fmin(least, np.fmin.reduce(planes, axis=1, initial=np.inf))
        most = np.fmax(most, np.fmax.reduce(planes, axis=1, initial=-np.inf))
        for channel in np.flatnonzero(
            (high > low) & ((least < 2 * low - high) | (most > 2 * high - low))
        ):
            middle, width = (low + high)[channel] / 2, (high - low)[channel]
            strays[channel] += np.count_nonzero(abs(planes[channel] - middle) > 1.5 * width)
        yield values
    widened = MAX_NARROWING[len(given.inputs) >= MANY] * (most - least)
    narrow = (most > least) & (widened < np.minimum(spec.std, high - low))
    for channel in np.flatnonzero(narrow | (strays > MAX_STRAYS * present)):
        raise SphericalError(
            f"{spec.channel_name(channel)} runs from {least[channel]:.6g} to {most[channel]:.6g}, "
            f"but the model was trained on {low[channel]:.6g} to {high[channel]:.6g}: the input "
            "seems to be in other units" + " (uint8 images are divided by 255)" * spec.image_units
        )
