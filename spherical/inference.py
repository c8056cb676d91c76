"""Classifying files."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from spherical.data.images import fit_image, read_as_mnist, read_image
from spherical.errors import SphericalError
from spherical.geometry.rotations import random_rotations
from spherical.models.classifier import Classifier

FILES_AT_A_TIME = 256


def predict_files(
    model: Classifier, paths: list[Path], rotate: bool = False, seed: int = 0
) -> tuple[list[dict[str, Any]], list[str]]:
    """An answer for each usable file, and a message for each of the others."""
    generator = np.random.default_rng(seed)
    answers: list[dict[str, Any]] = []
    problems: list[str] = []
    waiting: list[tuple[Path, Tensor]] = []

    def answer_waiting() -> None:
        rows = [{"file": str(path)} for path, _ in waiting]
        sources = torch.cat([source for _, source in waiting])
        views = (
            {"": None, "rotated_": random_rotations(len(rows), generator)} if rotate else {"": None}
        )
        for prefix, rotations in views.items():
            best = (
                model.logits(model.projection.sample(sources, rotations)).softmax(dim=1).max(dim=1)
            )
            for row, label, probability in zip(
                rows, *(x.tolist() for x in (best[1], best[0])), strict=True
            ):
                row |= {
                    f"{prefix}label": model.class_names[label],
                    f"{prefix}probability": probability,
                }
        answers.extend(rows)
        waiting.clear()

    for path in tqdm(paths, unit="file", delay=1, disable=None):
        try:
            waiting.append((path, read_source(model, path)))
        except SphericalError as error:
            problems.append(str(error))
        if len(waiting) == FILES_AT_A_TIME:
            answer_waiting()
    if waiting:
        answer_waiting()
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
