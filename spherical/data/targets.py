"""Each task's targets, on their way from the files to the store."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from spherical.data import store
from spherical.data.arrays import LazyArray
from spherical.data.examples import Examples, channel_pairs, listed
from spherical.data.inputs import InputSpec
from spherical.data.labels import as_labels, class_indices, class_names, classified, matching
from spherical.data.pairs import paired
from spherical.data.readers.request import Request
from spherical.data.sources import Sources
from spherical.data.survey import survey
from spherical.data.values import SCALED_TYPES, as_values, slices
from spherical.errors import SphericalError
from spherical.limits import MAX_CLASSES

Rows = dict[str, np.ndarray]


class TaskKind(Protocol):
    """A class of `spherical.tasks`, which measures targets and moves them between grids."""

    @property
    def name(self) -> str: ...
    def __call__(self, config: dict[str, Any], /) -> Any: ...


class Written(NamedTuple):
    config: dict[str, Any]
    summary: dict[str, Any]
    classes: np.ndarray | None = None
    """Each example's class, if it has one."""


def with_targets(examples: Examples, request: Request) -> Examples:
    """The examples with targets of the task's kind, taken `lead` steps later if that is set."""
    settings, source = request.settings, request.settings.labels or request.settings.path
    if request.dense and examples.grid is None:
        raise SphericalError(
            f"task: {request.task} needs values on a grid, but {settings.path} holds images. "
            "For arrays, say where they lie in data.grid"
        )
    if _predicts_inputs(request):
        maps = examples.inputs.map(as_values)
        examples = replace(examples, maps=maps, target_names=examples.channel_names)
    if examples.maps is None and examples.targets is None:
        advice = "`targets`, `target_path` or `lead`" if request.dense else "`labels` or `targets`"
        raise SphericalError(f"{settings.path} has no labels or other targets: set {advice}")
    if request.dense == (examples.maps is None):
        found = ("a few values", "classification or regression")
        what, tasks = found if request.dense else ("a map", "segmentation or field")
        raise SphericalError(
            f"the targets are {what} for each input, which does not suit task: {request.task}; "
            f"use task: {tasks}"
        )
    if examples.maps is not None and examples.maps.dtype.name in SCALED_TYPES:
        # Targets are the numbers that they are, and never a picture's brightness.
        examples = replace(examples, maps=examples.maps.map(lambda chunk: chunk.astype(np.int32)))
    elif examples.targets is not None:
        convert = as_labels if request.task == "classification" else _as_amounts
        examples = replace(examples, targets=convert(examples.targets, source))
    return paired(examples, settings.lead) if settings.lead and not request.glance else examples


class Targets:
    """Numbers. ``chosen`` sees the examples before they are read, and ``write`` once split."""

    keys: tuple[str, ...] = ()
    """Those of the tasks' own settings that this task takes."""

    def __init__(self, request: Request, task: Any) -> None:
        self.request, self.settings, self.task = request, request.settings, task
        self.config: dict[str, Any] = {"task": request.task, "lead": request.settings.lead}
        every = {key for kind in TARGETS.values() for key in kind.keys}
        request.refuse(sorted(every - set(self.keys)), f"task: {request.task}")

    def chosen(self, examples: Examples) -> Examples:
        count = _raw(examples).shape[-1]
        self.config |= {"target_channels": count, "target_names": examples.target_names}
        return examples

    def outline(self, examples: Examples) -> dict[str, Any]:
        return self.config

    def write(self, examples: Examples, rows: Rows, spec: InputSpec, folder: Path) -> Written:
        found = survey(_raw(examples), folder, "the targets")
        task, grid = self.task(dict(spec) | self.config), examples.grid
        measured = task.settings_for(found.inputs.take(rows["train"]), True, grid)
        for split, some in rows.items():
            targets = found.inputs.take(some)
            chunks = (targets[part] for part in slices(len(targets), targets.values_each))
            placed = (task.placed(chunk, grid) for chunk in chunks) if task.dense else chunks
            Sources.collect(placed, len(some), folder / split / store.TARGETS)
        return Written(self.config | measured, {"targets": found.channels(examples.target_names)})


class Labels(Targets):
    keys = ("class_names", "drop_labels")

    def chosen(self, examples: Examples) -> Examples:
        examples, classes = classified(examples, self.settings)
        self.config |= classes
        return examples

    def write(self, examples: Examples, rows: Rows, spec: InputSpec, folder: Path) -> Written:
        labels, counts = np.asarray(examples.targets), {}
        classes = class_indices(labels, self.config["labels"])
        for split, some in rows.items():
            np.save(folder / split / store.TARGETS, labels[some])
            counts[split] = np.bincount(classes[some], minlength=self.config["classes"]).tolist()
        return Written(self.config, {"counts": counts}, classes)


class Maps(Targets):
    keys = ("target_vectors",)

    def chosen(self, examples: Examples) -> Examples:
        same, settings = _predicts_inputs(self.request), self.settings
        pairs = settings.target_vectors or (settings.vectors if same else None)
        vectors = channel_pairs(pairs, examples.target_names, "target_vectors")
        self.config |= {"predicts_inputs": same, "target_vectors": vectors}
        return super().chosen(examples)


class LabelMaps(Targets):
    keys = ("class_names", "drop_labels", "background_label")

    def chosen(self, examples: Examples) -> Examples:
        dropped = [str(label) for label in self.settings.drop_labels or []]
        if not all(label.isdecimal() for label in dropped):
            raise SphericalError(f"data.drop_labels must be whole numbers, not {listed(dropped)}")

        def with_gaps(chunk: np.ndarray) -> np.ndarray:
            gaps = (chunk < 0) | np.isin(chunk, [*map(int, dropped)])
            return np.where(gaps, np.float32(np.nan), chunk.astype(np.float32))

        self.config |= {"target_names": examples.target_names}
        note = f"Points with the label {listed(dropped)} count as missing."
        return replace(examples, maps=_raw(examples).map(with_gaps)).noting(*[note] * bool(dropped))

    def outline(self, examples: Examples) -> dict[str, Any]:
        """The classes of the first few maps stand for all."""
        maps = _raw(examples)
        first = maps[next(slices(len(maps), maps.values_each))]
        seen = np.unique(first[first == first.round()])
        return self.config | {"classes": int(np.clip(len(seen), 2, MAX_CLASSES))}

    def write(self, examples: Examples, rows: Rows, spec: InputSpec, folder: Path) -> Written:
        config, summary, _ = super().write(examples, rows, spec, folder)
        labels, background = config["labels"], self.settings.background_label
        if background is not None:
            matching([background], labels, "background_label")
        counts = {}
        for split in rows:
            maps = Sources.open(folder / split / store.TARGETS)
            chunks = (maps[part].numpy() for part in slices(len(maps), maps[:1].numel()))
            found = Counter(x for chunk in chunks for one in chunk for x in np.unique(one).tolist())
            if unknown := sorted(x for x in found if x >= 0 and x not in labels):
                raise SphericalError(
                    f"the {split} set has labels that training lacks: {listed(unknown)}. "
                    "data.drop_labels can leave them out"
                )
            counts[split] = [found[label] for label in labels]
        names = class_names(self.settings, labels, [*labels, *(self.settings.drop_labels or [])])
        config |= {"class_names": names, "background_label": background}
        return Written(config, summary | {"counts": counts})


TARGETS: dict[str, type[Targets]] = {
    "classification": Labels,
    "regression": Targets,
    "segmentation": LabelMaps,
    "field": Maps,
}


def _predicts_inputs(request: Request) -> bool:
    settings = request.settings
    later = request.task == "field" and bool(settings.lead)
    return later and not (request.target_variables or settings.target_path)


def _as_amounts(targets: np.ndarray, source: str) -> np.ndarray:
    """``(n, targets)``. Numbers may come as text, from a folder's name or a file's header."""
    try:
        amounts = targets.astype(np.float64)
    except (ValueError, TypeError):
        raise SphericalError(
            f"{source}: the targets are names, which does not suit task: regression; "
            "use task: classification"
        ) from None
    if amounts.ndim > 2:
        raise SphericalError(f"{source}: for a map for each input, use task: field or segmentation")
    return as_values(amounts.reshape(len(amounts), -1))


def _raw(examples: Examples) -> LazyArray:
    if examples.maps is not None:
        return examples.maps
    values = np.asarray(examples.targets)
    return LazyArray(values.shape, values.dtype, values.__getitem__)
