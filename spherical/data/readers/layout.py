"""Which axes of a bare array are space, and which holds the channels."""

import numpy as np

from spherical.data.arrays import LazyArray
from spherical.data.fields.file import asking, forms
from spherical.data.readers.request import Request
from spherical.errors import SphericalError

# The sizes of HEALPix grids and of icospheres, which include FreeSurfer's.
POINT_COUNTS = {count for k in range(1, 14) for count in (12 * 4**k, 10 * 4**k + 2)}
# An array with one of those sizes, and so many times fewer values across, is no image.
POINTS_PER_CHANNEL = 12


def laid_out(array: LazyArray, name: str, request: Request) -> LazyArray:
    """``(n, height, width, channels)``, or ``(n, points, channels)`` if arrays lie on a grid."""
    grid, shape = request.array_grid, array.shape[1:]
    if 0 in shape or not shape:
        raise SphericalError(f"{name} has shape {array.shape}, so its examples hold no values")
    space = shape if grid is None else (len(grid),)
    if shape in forms(grid) if grid else len(shape) == 2 and not _is_points(shape):
        return array.map(lambda chunk: chunk.reshape(len(chunk), *space, 1))

    if grid:
        last, first = shape[:-1] in forms(grid), shape[1:] in forms(grid)
        if not (last or first):
            shapes = (f"(n, {', '.join(map(str, form))}[, channels])" for form in forms(grid))
            raise SphericalError(
                f"{name} has shape {array.shape}, but the {grid} needs {' or '.join(shapes)}. "
                f"If it lies on another grid, {asking(max(shape))}"
            )
        doubtful = not last
    elif len(shape) == 3:
        last = first = True
        doubtful = shape[2] > 4 and (shape[0] <= 4 or shape[0] < min(shape[1:]))
    else:
        raise SphericalError(
            f"{name} has shape {array.shape}, but images need (n, height, width[, channels]). "
            f"If it holds values on the sphere, {asking(max(shape))}"
        )

    axis = request.settings.channel_axis
    if axis is None and request.model:
        axis = "first" if shape[0] == request.model.channels != shape[-1] and first else "last"
    if axis is None and doubtful:
        raise SphericalError(
            f"{name}, of shape {array.shape}, seems to have its channels first, not last. "
            "Set data.channel_axis to first, or to last if that is where they are"
        )
    if not (first if axis == "first" else last):
        raise SphericalError(f"{name}, of shape {array.shape}, cannot have its channels {axis}")
    if axis == "first":
        array = array.map(lambda chunk: np.moveaxis(chunk, 1, -1))
    channels = array.shape[-1]
    return array.map(lambda chunk: chunk.reshape(len(chunk), *space, channels)) if grid else array


def _is_points(shape: tuple[int, ...]) -> bool:
    return max(shape) in POINT_COUNTS and max(shape) >= POINTS_PER_CHANNEL * min(shape)
