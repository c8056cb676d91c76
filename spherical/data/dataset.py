"""From a data set's files to the store that holds its three projected splits."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from spherical.config import explained
from spherical.data import store
from spherical.data.arrays import LazyArray
from spherical.data.download import public_url
from spherical.data.examples import SPLITS, Examples, channel_pairs
from spherical.data.images import MNIST_SIDE
from spherical.data.inputs import InputSpec
from spherical.data.projection import Projection
from spherical.data.projection_settings import ProjectionSettings, resolved
from spherical.data.readers.formats import read_examples
from spherical.data.readers.request import Request, request_for
from spherical.data.scaling import measure
from spherical.data.settings import DataSettings
from spherical.data.splits import Splitter, shared_copies
from spherical.data.summary import remarks
from spherical.data.survey import survey
from spherical.data.targets import TARGETS, Targets, TaskKind, with_targets
from spherical.data.values import slices
from spherical.errors import SphericalError, naming
from spherical.files import rounded, write_arrays, write_json
from spherical.geometry.grid import Grid
from spherical.geometry.icosphere import Icosphere
from spherical.geometry.transforms import highest_degree, resolves

# The report shows so many training examples.
EXAMPLES = 9
# The variance within the band is measured on at most so many examples.
VARIANCE_SAMPLE = 64


def project_data(
    data: DataSettings,
    projection: ProjectionSettings,
    mesh: Icosphere,
    folder: Path,
    task: TaskKind | None = None,
) -> dict[str, Any]:
    """Read, split and project a data set into the store ``folder``, and return its summary.

    ``task`` is one of `spherical.tasks.TASKS`, by default classification.
    """
    request = Request(data, projection, mesh.spec["rank"], _name(task))
    examples, spec, targets = _opened(request, task)
    splitter = Splitter(data, by_class=request.task == "classification")
    examples = splitter.limited(examples)
    grid, name = examples.grid, request.path.name or request.path.resolve().name
    source = public_url(data.url) if data.url else name

    with store.writing(folder) as scratch:
        found = survey(examples.inputs, scratch, source)
        rows, words = splitter.divide(examples, found.originals)
        inputs = {split: found.inputs.take(rows[split]) for split in SPLITS}
        for split in SPLITS:
            (scratch / split).mkdir()
        with naming(source):
            written = targets.write(examples, rows, spec, scratch)

        with explained("data"):
            masked = bool(found.missing.any())
            spec = InputSpec.model_validate(spec.model_dump() | {"masked": masked})
        with naming(source):
            spec = measure(spec, inputs["train"], grid)
        if spec.mnist_style and not spec.image_units:
            raise SphericalError(f"data.mnist_style needs values in 0 … 1, unlike {source}'s")
        encoder = Projection(spec, grid=mesh if spec.grid == mesh.spec else None)
        blank = torch.zeros(1, *found.inputs.shape[1:])
        size = len(examples) * encoder.encode_values(blank, grid).nbytes
        store.require_space(scratch, size, f"the projection of {source}")
        for split in SPLITS:
            with naming(f"the {split} set of {source}"):
                encoder.encode(inputs[split], grid, into=scratch / split / store.SOURCES)

        kept = encoder.kept_variance(_sample(inputs["train"]), grid)
        summary = {
            "source": source,
            "is_mnist": examples.is_mnist,
            "shape": list(found.inputs.shape[1:]),
            "dtype": found.inputs.dtype.name,
            "data_grid": grid and grid.name,
            "grid": encoder.grid.name,
            "channels": [
                channel | {"kept_variance": rounded(share)}
                for channel, share in zip(found.channels(spec.channel_names), kept, strict=True)
            ],
            "sizes": {split: len(rows[split]) for split in SPLITS},
            **written.summary,
            "split": words,
            "shared_copies": shared_copies(rows, found.originals),
        }
        notes = remarks(
            summary, written.config.get("class_names"), found.originals, written.classes
        )
        summary["notes"] = examples.notes + notes
        classes = None if written.classes is None else written.classes[rows["train"]]
        write_arrays(scratch / store.EXAMPLES, _pictures(encoder, scratch, classes))
        write_json(scratch / store.CONFIG, spec.model_dump() | written.config)
        write_json(scratch / store.SUMMARY, summary)
    return summary


def outline(
    data: DataSettings, projection: ProjectionSettings, rank: int, task: TaskKind | None = None
) -> dict[str, Any]:
    """The keywords of `make_model` that the files' headers decide, with no statistics."""
    request = Request(data, projection, rank, _name(task), glance=True)
    examples, spec, targets = _opened(request, task)
    return spec.model_dump(exclude_unset=True) | targets.outline(examples)


def read_labelled(
    path: str | Path, spec: InputSpec, **settings: Any
) -> tuple[LazyArray, Any, Grid | None]:
    """Inputs prepared as a model's training data was, their own targets, and their grid.

    Of data that is split, this is the test set, or else the validation set. ``settings`` are keys
    of the `data` section of the params, such as ``labels``, ``variables``, ``sphere`` or ``grid``.
    """
    config, given = dict(spec), {key: value for key, value in settings.items() if value is not None}
    task = config.get("task", "classification")
    request = request_for(path, spec, {"lead": config.get("lead")} | given, task)
    # The targets go by the names that they had in training, unless others are given.
    if not (given.keys() & {"targets", "label_column"} or request.target_variables):
        given["targets"] = None if config.get("predicts_inputs") else config.get("target_names")
        request = request_for(path, spec, {"lead": config.get("lead")} | given, task)
    examples = with_targets(read_examples(request), request)
    examples = examples.take(next(filter(len, map(examples.rows_of, reversed(SPLITS)))))
    shape = [*examples.inputs.shape[1:3]]
    if examples.grid is None and spec.projection.flat and spec.image_shape not in (None, shape):
        raise SphericalError(f"{path} has images of shape {shape}, not {spec.image_shape}")
    targets = examples.targets if examples.maps is None else examples.maps
    return examples.inputs, targets, examples.grid


def _name(task: TaskKind | None) -> str:
    return task.name if task else "classification"


def _opened(request: Request, task: TaskKind | None) -> tuple[Examples, InputSpec, Targets]:
    """The examples that are kept, and what is known before their values are read."""
    data, targets = request.settings, TARGETS[request.task](request, task)
    examples = targets.chosen(with_targets(read_examples(request), request))
    projection, grid = resolved(request.projection, request.rank, examples.grid)
    _require_band(projection.band_limit, grid, examples.grid)
    shape = examples.inputs.shape[1:]
    if data.mnist_style and shape != (MNIST_SIDE, MNIST_SIDE, 1):
        raise SphericalError(
            f"data.mnist_style needs image files, or arrays of {MNIST_SIDE} × {MNIST_SIDE} with "
            f"one channel, but the examples have shape {shape}"
        )
    with explained("data"):
        spec = InputSpec(
            grid=grid.spec,
            projection=projection,
            channels=shape[-1],
            channel_names=examples.channel_names,
            vectors=channel_pairs(data.vectors, examples.channel_names, "vectors"),
            rotations=data.rotations,
            image_shape=None if examples.grid else [*shape[:2]],
            mnist_style=examples.is_mnist if data.mnist_style is None else data.mnist_style,
        )
    return examples, spec, targets


def _require_band(band_limit: int, model_grid: Grid, data_grid: Grid | None) -> None:
    grids = {model_grid: "the models run"} | ({data_grid: "the data lies"} if data_grid else {})
    coarse = {grid: highest_degree(grid) for grid in grids if not resolves(grid, band_limit)}
    if coarse:
        grid = min(coarse, key=coarse.__getitem__)
        raise SphericalError(
            f"{grids[grid]} on the {grid}, which cannot resolve band_limit {band_limit}: "
            f"set projection.band_limit to {coarse[grid]} or less, or use a finer grid"
        )


def _pictures(encoder: Projection, folder: Path, classes: np.ndarray | None) -> dict[str, Any]:
    """The first training examples, or the first of each class, upright and rotated."""
    inputs = store.open_split(folder, "train").inputs
    keys = np.arange(len(inputs)) if classes is None else classes
    labels, firsts = (part[:EXAMPLES] for part in np.unique(keys, return_index=True))
    sources = inputs[firsts]
    rotated = encoder.signals(sources, encoder.random_rotations(len(sources), 0))
    return {
        "labels": labels,
        "upright": encoder.signals(sources).numpy(),
        "rotated": rotated.numpy(),
    }


def _sample(inputs: LazyArray) -> LazyArray:
    """Examples from all over: a chunk's worth, or a few if they are large."""
    count = min(VARIANCE_SAMPLE, max(4, next(slices(len(inputs), inputs.values_each)).stop))
    return inputs.take(np.arange(0, len(inputs), max(1, len(inputs) // count)))
