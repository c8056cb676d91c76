"""Classifying files."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from spherical.analysis.predictions import source_logits
from spherical.data.images import fit_image, read_as_mnist, read_image
from spherical.errors import SphericalError
from spherical.geometry.rotations import random_rotations
from spherical.models.classifier import Classifier


def predict_files(
    model: Classifier, paths: list[Path], rotate: bool = False, seed: int = 0
) -> tuple[list[dict[str, Any]], list[str]]:
    """An answer for each usable file, and a message for each of the others."""
    usable, sources, problems = [], [], []
    for path in tqdm(paths, unit="file", delay=1, disable=None):
        try:
            sources.append(read_source(model, path))
            usable.append(path)
        except SphericalError as error:
            problems.append(str(error))

    answers: list[dict[str, Any]] = [{"file": str(path)} for path in usable]
    views = {"": None, "rotated_": random_rotations(len(usable), seed)} if rotate else {"": None}
    for prefix, rotations in views.items() if usable else ():
        logits = source_logits(model, torch.cat(sources).numpy(), rotations)
        for answer, probabilities in zip(answers, logits.softmax(dim=1).numpy(), strict=True):
            answer[f"{prefix}label"] = model.class_names[probabilities.argmax()]
            answer[f"{prefix}probability"] = float(probabilities.max())
    return answers, problems


def read_source(model: Classifier, path: Path) -> Tensor:
    """One file, prepared as the model's training data was, and encoded as a batch of one."""
    values = _read_array(path) if path.suffix.lower() == ".npy" else _read_pixels(model, path)
    try:
        source = model.projection.encode(values[None])
    except SphericalError as error:
        raise SphericalError(f"{path}: {error}") from None
    if source.shape[-1] != model.config.channels:
        raise SphericalError(
            f"{path} has {source.shape[-1]} channel(s), but the model takes {model.config.channels}"
        )
    shape = model.config.image_shape
    if model.config.projection.sampling == "point" and shape and [*source.shape[1:3]] != shape:
        raise SphericalError(f"{path} must have the training images' shape, {tuple(shape)}")
    return source


def _read_array(path: Path) -> np.ndarray:
    try:
        return np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise SphericalError(f"{path} is unreadable as an array: {error}") from None


def _read_pixels(model: Classifier, path: Path) -> np.ndarray:
    config = model.config
    if config.projection.map == "grid" or not config.image_units:
        raise SphericalError(
            f"{path}: this model was trained on arrays that are not images scaled to 0 … 1, "
            "so it needs .npy files like them"
        )
    if config.mnist_style:
        return read_as_mnist(path)
    image = read_image(path, max(config.projection.longest_side, *config.image_shape or [0]))
    image = image.convert("RGB" if config.channels == 3 else "L")
    if not np.ptp(np.asarray(image), axis=(0, 1)).any():
        raise SphericalError(f"{path} is blank")
    height, width = config.image_shape or image.size[::-1]
    return fit_image(image, (height, width), stretch=config.projection.map == "equirectangular")
