"""From a data set's files to the store that holds its three projected splits."""

from pathlib import Path
from typing import Any

import numpy as np

from spherical.config import explained
from spherical.data import store
from spherical.data.arrays import LazyArray
from spherical.data.download import public_url
from spherical.data.examples import SPLITS, Examples
from spherical.data.images import MNIST_SIDE
from spherical.data.inputs import InputSpec
from spherical.data.labels import as_labels, class_indices, classified
from spherical.data.projection import Projection
from spherical.data.projection_settings import ProjectionSettings, resolved
from spherical.data.readers.formats import read_examples
from spherical.data.readers.request import Request, request_for
from spherical.data.scaling import measure
from spherical.data.settings import DataSettings
from spherical.data.splits import Splitter, shared_copies
from spherical.data.summary import channel_summaries, remarks
from spherical.data.survey import survey
from spherical.data.values import slices
from spherical.errors import SphericalError, naming
from spherical.files import write_arrays, write_json
from spherical.geometry.grid import Grid
from spherical.geometry.icosphere import Icosphere
from spherical.geometry.transforms import highest_degree, resolves

# The report shows the first training example of so many classes.
EXAMPLES = 9
# The variance within the band is measured on at most so many examples.
VARIANCE_SAMPLE = 64


def project_data(
    data: DataSettings,
    projection: ProjectionSettings,
    mesh: Icosphere,
    folder: Path,
    task: str = "classification",
) -> dict[str, Any]:
    """Read, split and project a data set into the store ``folder``, and return its summary."""
    splitter = Splitter(data)
    examples, spec, classes = _opened(Request(data, projection, mesh.spec["rank"]), task)
    examples = splitter.limited(examples)
    assert examples.targets is not None
    grid, labels = examples.grid, examples.targets
    source = public_url(data.url) if data.url else Path(data.path).resolve().name

    with store.writing(folder) as scratch:
        size = len(examples) * examples.inputs.values_each * examples.inputs.dtype.itemsize
        store.require_space(folder, size, f"a scratch copy of {source}")
        found = survey(examples.inputs, scratch, source)
        rows, words = splitter.divide(examples, found.originals)
        inputs = {split: found.inputs.take(rows[split]) for split in SPLITS}

        with explained("data"):
            spec = InputSpec(**spec.model_dump() | {"masked": bool(found.missing.any())})
        with naming(source):
            spec = measure(spec, inputs["train"], grid)
        if spec.mnist_style and not spec.image_units:
            raise SphericalError(f"data.mnist_style needs values in 0 … 1, unlike {source}'s")
        encoder = Projection(spec, grid=mesh if spec.grid == mesh.spec else None)
        indices = class_indices(labels, classes["labels"])
        shown, firsts = np.unique(indices[rows["train"]], return_index=True)
        one = encoder.encode(inputs["train"][:1], grid)[:]
        store.require_space(folder, len(examples) * one.nbytes, f"the projection of {source}")
        for split in SPLITS:
            (scratch / split).mkdir()
            with naming(f"the {split} set of {source}"):
                encoder.encode(inputs[split], grid, into=scratch / split / store.SOURCES)
            np.save(scratch / split / store.TARGETS, labels[rows[split]])

        sources = store.open_split(scratch, "train").inputs[firsts[:EXAMPLES]]
        rotations = encoder.random_rotations(len(sources), 0)
        pictures = {
            "labels": shown[:EXAMPLES],
            "upright": encoder.signals(sources).numpy(),
            "rotated": encoder.signals(sources, rotations).numpy(),
        }
        kept = encoder.kept_variance(_sample(inputs["train"]), grid)
        summary = {
            "source": source,
            "is_mnist": examples.is_mnist,
            "shape": list(found.inputs.shape[1:]),
            "dtype": found.inputs.dtype.name,
            "data_grid": grid and grid.name,
            "grid": encoder.grid.name,
            "channels": channel_summaries(spec.channel_names, found, kept),
            "sizes": {split: len(rows[split]) for split in SPLITS},
            "counts": {
                split: np.bincount(indices[rows[split]], minlength=classes["classes"]).tolist()
                for split in SPLITS
            },
            "split": words,
            "shared_copies": shared_copies(rows, found.originals),
        }
        summary["notes"] = examples.notes + remarks(summary, classes["class_names"], found, indices)
        write_arrays(scratch / store.EXAMPLES, pictures)
        write_json(scratch / store.CONFIG, spec.model_dump() | classes)
        write_json(scratch / store.SUMMARY, summary)
    return summary


def outline(
    data: DataSettings, projection: ProjectionSettings, rank: int, task: str = "classification"
) -> dict[str, Any]:
    """The keywords of `make_model` that the files' headers decide, with no statistics."""
    _, spec, classes = _opened(Request(data, projection, rank, glance=True), task)
    return spec.model_dump(exclude_unset=True) | classes


def read_labelled(
    path: str | Path, spec: InputSpec, **settings: Any
) -> tuple[LazyArray, np.ndarray, Grid | None]:
    """Inputs prepared as a model's training data was, their own labels, and their grid.

    Of data that is split, this is the test set, or else the validation set. ``settings`` are keys
    of the `data` section of the params, such as ``labels``, ``variables``, ``sphere`` or ``grid``.
    """
    examples = read_examples(request_for(path, spec, settings))
    examples = examples.take(next(filter(len, map(examples.rows_of, reversed(SPLITS)))))
    shape = [*examples.inputs.shape[1:3]]
    if examples.grid is None and spec.projection.flat and spec.image_shape not in (None, shape):
        raise SphericalError(f"{path} has images of shape {shape}, not {spec.image_shape}")
    assert examples.targets is not None
    return examples.inputs, as_labels(examples.targets, str(path)), examples.grid


def _opened(request: Request, task: str) -> tuple[Examples, InputSpec, dict[str, Any]]:
    """The examples of the classes that are kept, and what is known before their values are read."""
    data = request.settings
    if task != "classification":
        raise SphericalError(f"files cannot be read for task: {task}")
    examples, classes = classified(read_examples(request), data)
    projection, grid = resolved(request.projection, request.rank, examples.grid)
    _require_band(projection.band_limit, grid, examples.grid)
    shape = examples.inputs.shape[1:]
    if data.mnist_style and shape != (MNIST_SIDE, MNIST_SIDE, 1):
        raise SphericalError(
            f"data.mnist_style needs image files, or arrays of {MNIST_SIDE} × {MNIST_SIDE} with "
            f"one channel, but the examples have shape {shape}"
        )
    vectors = [[_channel(name, examples) for name in pair] for pair in data.vectors or []]
    with explained("data"):
        spec = InputSpec(
            grid=grid.spec,
            projection=projection,
            channels=shape[-1],
            channel_names=examples.channel_names,
            vectors=vectors,
            rotations=data.rotations,
            image_shape=None if examples.grid else [*shape[:2]],
            mnist_style=examples.is_mnist if data.mnist_style is None else data.mnist_style,
        )
    return examples, spec, classes | {"task": task}


def _require_band(band_limit: int, model_grid: Grid, data_grid: Grid | None) -> None:
    grids = {model_grid: "the models run"} | ({data_grid: "the data lies"} if data_grid else {})
    coarse = {grid: highest_degree(grid) for grid in grids if not resolves(grid, band_limit)}
    if coarse:
        grid = min(coarse, key=coarse.__getitem__)
        raise SphericalError(
            f"{grids[grid]} on the {grid}, which cannot resolve band_limit {band_limit}: "
            f"set projection.band_limit to {coarse[grid]} or less, or use a finer grid"
        )


def _channel(name: int | str, examples: Examples) -> int:
    if isinstance(name, int):
        return name
    if name not in (names := examples.channel_names or []):
        known = f"the channels are {names}" if names else "give these channels by number, from 0"
        raise SphericalError(f"data.vectors names {name!r}, but {known}")
    return names.index(name)


def _sample(inputs: LazyArray) -> LazyArray:
    """Examples from all over: a chunk's worth, or a few if they are large."""
    count = min(VARIANCE_SAMPLE, max(4, next(slices(len(inputs), inputs.values_each)).stop))
    return inputs.take(np.arange(0, len(inputs), max(1, len(inputs) // count)))
