"""Using a model on files."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from spherical.data.checks import located
from spherical.data.single import read_inputs
from spherical.data.sources import Sources
from spherical.data.values import slices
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

    sources = Sources.joined(parts)
    views: dict[str, np.ndarray | None] = {"": None}
    if rotate:
        views["rotated_"] = model.projection.random_rotations(len(rows), seed)
    for prefix, rotations in views.items():
        answers = model.task.described(source_outputs(model, sources, rotations))
        for row, answer in zip(rows, answers, strict=True):
            row |= {prefix + key: value for key, value in answer.items()}
    return rows, problems


def predict_maps(
    model: Network, paths: list[Path], folder: Path, force: bool = False, **settings: Any
) -> tuple[list[dict[str, Any]], list[str]]:
    """Write each file's predicted maps into ``folder``, under its name and in its format."""
    if repeated := [name for name, count in Counter(p.name for p in paths).items() if count > 1]:
        raise SphericalError(f"several inputs are named {repeated[0]}; predict them apart")
    rows, problems = [], []
    for path in tqdm(paths, unit="file", delay=1, disable=None):
        try:
            target = folder / path.name
            if target.exists() and not force:
                raise SphericalError(f"{target} exists; pass --force to replace it")
            _write_maps(model, path, target, settings)
            rows.append({"file": str(path), "output": str(target)})
        except SphericalError as error:
            problems.append(str(error))
    return rows, problems


def _write_maps(model: Network, path: Path, target: Path, settings: dict[str, Any]) -> None:
    from spherical.data.fields import write_like

    inputs, grid = read_inputs(path, model.config, **settings)
    with naming(path):
        grid = located(model.config, model.grid, inputs, grid).grid
        if grid is None:
            raise SphericalError("a map can only be written for values on a grid, not for an image")
        sources, parts = model.projection.encode(inputs, grid), []
    for rows in slices(len(sources), len(grid) * model.task.outputs):
        maps, names = model.task.as_maps(source_outputs(model, sources.take(rows)).numpy(), grid)
        parts.append(maps)
    options = {"variables": model.config.channel_names} | settings
    if "sphere" not in options:
        options["grid"] = grid
    write_like(path, target, np.concatenate(parts), names, **options)


def evaluate_files(
    model: Network, path: str, seeds: Sequence[int], **settings: Any
) -> dict[str, Any]:
    """`evaluate` on a data set's files. ``left_out`` counts the labels that the model lacks."""
    from spherical.analysis.evaluation import evaluate
    from spherical.data.dataset import read_labelled

    inputs, targets, grid = read_labelled(path, model.config, **settings)
    with naming(path):
        kept, left_out = model.task.usable(targets)
        sources = model.projection.encode(inputs, grid)
        if kept is not None:
            sources, targets = sources.take(kept), targets[kept]
        figures = evaluate(model, sources, targets, grid=grid, rotation_seeds=seeds)
    return figures | {"left_out": left_out}
