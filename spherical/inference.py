"""Using a model on files."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from spherical.data.single import read_inputs
from spherical.data.sources import Sources
from spherical.errors import SphericalError, naming
from spherical.models.answers import source_outputs
from spherical.models.network import Network


def read_sources(model: Network, path: Path, **settings: Any) -> Sources:
    """One file's examples, prepared as the model's training data was, and encoded."""
    inputs, grid = read_inputs(path, model.config, **settings)
    with naming(path):
        return model.projection.encode(inputs, grid)


def predict_files(
    model: Network, paths: list[Path], rotate: bool = False, seed: int = 0, **settings: Any
) -> tuple[list[dict[str, Any]], list[str]]:
    """An answer for each example of each usable file, and a message for each other file."""
    rows: list[dict[str, Any]] = []
    parts, problems = [], []
    for path in tqdm(paths, unit="file", delay=1, disable=None):
        try:
            parts.append(sources := read_sources(model, path, **settings))
        except SphericalError as error:
            problems.append(str(error))
            continue
        numbers = [{}] if len(sources) == 1 else [{"example": n} for n in range(len(sources))]
        rows += [{"file": str(path), **number} for number in numbers]
    if not rows:
        return rows, problems

    sources, names = Sources.joined(parts), model.class_names
    views: dict[str, np.ndarray | None] = {"": None}
    if rotate:
        views["rotated_"] = model.projection.random_rotations(len(rows), seed)
    for prefix, rotations in views.items():
        chances = source_outputs(model, sources, rotations).softmax(dim=1).numpy()
        for row, probabilities in zip(rows, chances, strict=True):
            row[f"{prefix}label"] = names[probabilities.argmax()]
            row[f"{prefix}probability"] = float(probabilities.max())
    return rows, problems


def evaluate_files(
    model: Network, path: str, seeds: Sequence[int], **settings: Any
) -> dict[str, Any]:
    """`evaluate` on a data set's files. ``left_out`` counts the labels that the model lacks."""
    from spherical.analysis.evaluation import evaluate
    from spherical.data.dataset import read_labelled

    inputs, targets, grid = read_labelled(path, model.config, **settings)
    with naming(path):
        labels = model.task.as_labels(targets)
        known = model.task.find(labels) >= 0
        if not known.any():
            raise SphericalError(f"none of its labels is a class of the model: {model.class_names}")
        sources = model.projection.encode(inputs, grid).take(known)
        figures = evaluate(model, sources, labels[known], rotation_seeds=seeds)
    return figures | {"left_out": dict(Counter(map(str, labels[~known])))}
