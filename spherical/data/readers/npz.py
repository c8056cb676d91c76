"""NumPy archives of inputs and labels, with or without the user's own splits."""

import zipfile
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from spherical.data.arrays import LazyArray, common_type, naming_damage
from spherical.data.examples import SPLITS, Examples, concatenated, side_by_side, split_in, unread
from spherical.data.readers.layout import laid_out
from spherical.data.readers.npy import open_array
from spherical.data.readers.request import Request
from spherical.errors import SphericalError

# An array's name is one of these, alone or joined to the name of a split.
INPUT_NAMES = ("x", "images", "signals")
LABEL_NAMES = ("y", "labels", "label")
TIME_NAMES = ("time", "times")


def recognises(request: Request) -> bool:
    return request.path.suffix.lower() == ".npz" or zipfile.is_zipfile(request.path)


def read(request: Request) -> Examples:
    request.refuse(["sphere"], "arrays")
    with naming_damage(f"{request.path} as an .npz file"), zipfile.ZipFile(request.path) as file:
        archive = _Archive(file, request)
        suffixes: dict[str, str | None] = {split: split for split in SPLITS}
        if not archive.has_inputs("train"):
            suffixes["train"] = None
        parts: dict[str, Examples] = {}
        for split, suffix in suffixes.items():
            if archive.has_inputs(suffix) or (parts and archive.key(LABEL_NAMES, suffix)):
                parts[f"the {split} set of {request.path}"] = archive.examples(suffix, split)
    if not parts:
        raise SphericalError(
            f"{request.path} holds {sorted(archive.exact)}, but needs one of: x and y; "
            "images (or signals) and labels; x_train and y_train. "
            "`variables` and `labels` can name other arrays"
        )
    if (request.table or request.settings.target_path) and len(parts) > 1:
        raise SphericalError(f"{request.path} is split already, so its targets must be inside it")
    unused = [key.removesuffix(".npy") for key in file.namelist() if key not in archive.used]
    return request.labelled(concatenated(parts)).noting(*unread("arrays", unused))


class _Archive:
    def __init__(self, file: zipfile.ZipFile, request: Request) -> None:
        self.file, self.request = file, request
        names = [name.removesuffix(".npy") for name in file.namelist() if name.endswith(".npy")]
        self.keys = {split_in(name): name for name in names}
        self.exact, self.used = set(names), set[str]()

    def key(self, names: Iterable[str], split: str | None) -> str | None:
        """The first of these arrays that the split has."""
        for name in names:
            if split is None and name in self.exact:
                return name
            if key := self.keys.get((split, split_in(name)[1])):
                return key
        return None

    def has_inputs(self, split: str | None) -> bool:
        return bool(self.key(self.request.settings.variables or INPUT_NAMES, split))

    def examples(self, suffix: str | None, split: str) -> Examples:
        request, variables = self.request, self.request.settings.variables
        wanted = [[name] for name in variables] if variables else [[*INPUT_NAMES]]
        keys = [self._required(names, suffix) for names in wanted]
        inputs = self._stacked(keys)
        found = Examples(
            inputs,
            splits=np.full(len(inputs), split),
            grid=request.array_grid,
            channel_names=variables if variables and len(variables) == inputs.shape[-1] else None,
        )
        if key := self.key(TIME_NAMES, suffix):
            found = replace(found, times=self._column(key, len(inputs)))
        if request.group_variable:
            key = self._required([request.group_variable], suffix)
            found = replace(found, groups=self._column(key, len(inputs)))

        named = request.target_variables
        wanted = [[*LABEL_NAMES]] if request.needs_targets else [[name] for name in named]
        targets = [self._required(names, suffix) for names in wanted]
        if set(targets) & set(keys) and not request.settings.lead:
            raise SphericalError(f"{request.path}: an array cannot be an input and its own target")
        if not targets:
            return found
        if request.dense and len(self._open(targets[0], len(inputs)).shape) > 1:
            maps = self._stacked(targets)
            return replace(
                found, maps=maps, target_names=named if maps.shape[-1] == len(named) else None
            )
        values = side_by_side([self._column(key, len(inputs)) for key in targets])
        return replace(
            found, targets=values, target_names=named if values[:1].size == len(named) else None
        )

    def _required(self, names: list[str], split: str | None) -> str:
        if key := self.key(names, split):
            return key
        wanted = " or ".join(f"{name}_{split}" if split else name for name in names)
        raise SphericalError(f"{self.request.path} needs {wanted}, but holds {sorted(self.exact)}")

    def _column(self, key: str, count: int) -> np.ndarray:
        array = self._open(key, count)
        return array[:].ravel() if array.values_each == 1 else array[:]

    def _stacked(self, keys: list[str]) -> LazyArray:
        """The arrays' channels side by side."""
        arrays = {key: laid_out(self._open(key), self._name(key), self.request) for key in keys}
        if len(arrays) == 1:
            return next(iter(arrays.values()))
        shapes = {key: array.shape[:-1] for key, array in arrays.items()}
        if len(set(shapes.values())) > 1:
            raise SphericalError(f"{self.request.path}: the variables differ in shape, {shapes}")
        return LazyArray(
            (*shapes.popitem()[1], sum(array.shape[-1] for array in arrays.values())),
            common_type({self._name(key): array.dtype for key, array in arrays.items()}),
            lambda rows: np.concatenate([array[rows] for array in arrays.values()], axis=-1),
        )

    def _open(self, key: str, count: int | None = None) -> LazyArray:
        self.used.add(f"{key}.npy")
        array = open_array(self.file.open(f"{key}.npy"), self._name(key))
        if count not in (None, len(array)):
            raise SphericalError(
                f"{self._name(key)} must hold one entry for each of the {count:,} examples, "
                f"but its shape is {array.shape}"
            )
        return array

    def _name(self, key: str) -> str:
        return f"{key} in {self.request.path}"
