"""Image files, brought to one size, one number of channels and one type."""

from collections import Counter
from pathlib import Path

import numpy as np

from spherical.data.arrays import LazyArray, common_type
from spherical.data.examples import Examples
from spherical.data.images import (
    MNIST_SIDE,
    PICTURE_SUFFIXES,
    read_as_mnist,
    read_fitted,
    read_header,
    read_image,
)
from spherical.data.readers.request import Request
from spherical.data.values import SCALED_TYPES
from spherical.errors import SphericalError

# The commonest shape is judged from about this many images.
SHAPE_SAMPLE = 64


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES


def read_each(paths: list[Path], request: Request) -> tuple[Examples, list[int]]:
    """An example from each file."""
    model, projection = request.model, request.projection
    if projection.map == "grid":
        raise SphericalError(
            f"{paths[0]} is no file of values on a grid, which a model with projection.map: grid "
            "needs. Images need another map"
        )
    request.refuse_variables("images")
    request.refuse(["grid", "channel_axis"], "images")
    if model.mnist_style if model else request.settings.mnist_style:
        digits = LazyArray(
            (len(paths), MNIST_SIDE, MNIST_SIDE, 1),
            np.uint8,
            lambda rows: [read_as_mnist(paths[row]) for row in rows],
        )
        note = "The images were made light on dark, scaled and centred as MNIST's digits were."
        return Examples(digits, notes=[note]), [1] * len(paths)

    headers, notes = {path: read_header(path) for path in paths}, []
    types = {str(path): header.dtype for path, header in headers.items()}
    if {"uint8", "uint16"} <= {dtype.name for dtype in types.values()}:
        types = {name: dtype for name, dtype in types.items() if dtype != np.uint8}
        notes.append("The images mix 8 and 16 bits. Each was scaled to 0 … 1 by its own depth.")
    dtype = common_type(types)
    dtype = dtype if dtype.name in SCALED_TYPES else np.dtype(np.float32)

    def pixels(path: Path) -> np.ndarray:
        return np.asarray(read_image(path, projection.longest_side)[0])

    if model and model.image_shape:
        shape = model.image_shape
    else:
        sample = paths[:: max(1, len(paths) // SHAPE_SAMPLE)]
        shape = [*Counter(pixels(path).shape[:2] for path in sample).most_common(1)[0][0]]
    if model:
        channels = 3 if model.channels == 3 else 1
    else:
        coloured = (np.atleast_3d(pixels(path)) for path in paths if not headers[path].grey)
        channels = 3 if any((image != image[..., :1]).any() for image in coloured) else 1

    def fitted(path: Path) -> np.ndarray:
        image = read_fitted(path, shape, channels, projection)
        return image * np.uint16(257) if (image.dtype, dtype) == (np.uint8, np.uint16) else image

    if resized := sum(sorted(header.size) != sorted(shape) for header in headers.values()):
        how = "scaled, and padded if their shape differed," if projection.flat else "stretched"
        notes.append(f"{resized:,} images were {how} to {shape[0]} × {shape[1]}.")
    if transparent := sum(header.transparent for header in headers.values()):
        notes.append(f"{transparent:,} images with transparency were put on black or white.")
    images = LazyArray(
        (len(paths), *shape, channels), dtype, lambda rows: [fitted(paths[row]) for row in rows]
    )
    return Examples(images, notes=notes), [1] * len(paths)
