"""Reading one file for a trained model."""

from pathlib import Path
from typing import Any

import numpy as np

from spherical.data.images import read_image
from spherical.data.inputs import InputSpec
from spherical.data.readers import pictures
from spherical.data.readers.folders import reader_of
from spherical.data.readers.request import request_for
from spherical.errors import SphericalError
from spherical.geometry.grid import Grid


def read_inputs(path: str | Path, spec: InputSpec, **settings: Any) -> tuple[Any, Grid | None]:
    """A file's examples, prepared as the model's training data was, and their grid.

    An image gives one example, and has no grid. ``settings`` are keys of the `data` section of the
    params, such as ``variables``, ``sphere`` or ``grid``. The examples are read when they are
    indexed, as ``inputs[:]``.
    """
    path = Path(path)
    read_each = reader_of(path) or pictures.read_each
    examples, _ = read_each([path], request_for(path, spec, settings))
    inputs, shape = examples.inputs, spec.image_shape
    if read_each is pictures.read_each:
        # Judged before any padding, which would hide it.
        if not spec.mnist_style:
            image, _ = read_image(path, spec.projection.longest_side)
            if not np.ptp(np.asarray(image), axis=(0, 1)).any():
                raise SphericalError(f"{path} is blank")
        return inputs[:], None
    if spec.projection.sampling == "point" and shape and [*inputs.shape[1:3]] != shape:
        raise SphericalError(f"{path} must have the training images' shape, {tuple(shape)}")
    return inputs, examples.grid
