"""From a data set's files to its three projected splits."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from spherical.data.folders import read_folders
from spherical.data.idx import prefixes_in, read_idx_set
from spherical.data.npz import read_npz
from spherical.data.projection import Projection
from spherical.data.projection_settings import ProjectionSettings
from spherical.data.settings import DataSettings
from spherical.data.splits import RawData, Split, divide
from spherical.errors import SphericalError
from spherical.files import rounded

# The input's mean and spread are measured on about this many values.
STATISTICS_VALUES = 2**22


def read_data(settings: DataSettings, projection: ProjectionSettings) -> RawData:
    path = Path(settings.path)
    if settings.url:
        return read_idx_set(settings.url, settings.idx_prefix)
    if path.is_file():
        return read_npz(path)
    if not path.is_dir():
        raise SphericalError(f"data.path: {path} does not exist")
    prefixes = [settings.idx_prefix] if settings.idx_prefix else prefixes_in(path)
    if len(prefixes) > 1:
        raise SphericalError(f"{path} holds several sets: set data.idx_prefix to one of {prefixes}")
    if prefixes:
        return read_idx_set(path, prefixes[0])
    return read_folders(path, projection, bool(settings.mnist_style))


def project_data(
    settings: DataSettings, projection: Projection
) -> tuple[dict[str, Split], dict[str, Any]]:
    """The encoded splits, and the part of a model's config that the data decides."""
    raw = read_data(settings, projection.settings)
    splits, names = divide(raw, settings)
    inputs = splits["train"].sources
    flat = projection.settings.map != "grid"
    if flat and inputs.ndim == 4 and inputs.shape[1] <= 4 < inputs.shape[3]:
        raise SphericalError(
            f"images of shape {inputs.shape} seem to have channels first, not last"
        )
    encoded = {
        name: Split(projection.encode(split.sources).numpy(), split.labels)
        for name, split in splits.items()
    }
    sources = encoded["train"].sources
    stride = max(1, len(sources) * len(projection.grid) * sources.shape[-1] // STATISTICS_VALUES)
    signals = projection.sample(torch.from_numpy(sources[::stride])).numpy().astype(np.float64)
    if signals.std() == 0:
        raise SphericalError("every training image is blank")
    return encoded, {
        "classes": len(names),
        "class_names": names,
        "channels": signals.shape[-1],
        "projection": projection.settings.model_dump(),
        "input_mean": rounded(signals.mean()),
        "input_std": rounded(signals.std()),
        "image_shape": list(inputs.shape[1:3]) if flat else None,
        "image_units": inputs.dtype.kind != "f" or bool(inputs.min() >= 0 and inputs.max() <= 1),
        "mnist_style": raw.is_mnist if settings.mnist_style is None else settings.mnist_style,
    }
