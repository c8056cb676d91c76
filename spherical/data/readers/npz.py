"""NumPy archives of inputs and labels, with or without the user's own splits."""

import zipfile
from collections.abc import Iterable

import numpy as np

from spherical.data.arrays import LazyArray, common_type, naming_damage
from spherical.data.examples import SPLITS, Examples, concatenated, split_in, unread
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
        parts = {}
        for split, suffix in suffixes.items():
            if archive.has_inputs(suffix) or (parts and archive.key(LABEL_NAMES, suffix)):
                parts[f"the {split} set of {request.path}"] = archive.examples(suffix, split)
    if not parts:
        raise SphericalError(
            f"{request.path} holds {sorted(archive.exact)}, but needs one of: x and y; "
            "images (or signals) and labels; x_train and y_train. "
            "`variables` and `labels` can name other arrays"
        )
    if request.table and len(parts) > 1:
        raise SphericalError(f"{request.path} is split already, so its labels must be inside it")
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
        arrays = {key: laid_out(self._open(key), self._name(key), request) for key in keys}
        inputs = self._stacked(arrays)

        found = {"times": self.key(TIME_NAMES, suffix)}
        if not request.table:
            names = [request.label_variable] if request.label_variable else [*LABEL_NAMES]
            found["targets"] = self._required(names, suffix)
        if request.group_variable:
            found["groups"] = self._required([request.group_variable], suffix)
        columns = {kind: self._column(key, len(inputs)) for kind, key in found.items() if key}
        return Examples(
            inputs,
            splits=np.full(len(inputs), split),
            grid=request.array_grid,
            channel_names=variables if variables and len(variables) == inputs.shape[-1] else None,
            **columns,  # type: ignore[arg-type]
        )

    def _required(self, names: list[str], split: str | None) -> str:
        if key := self.key(names, split):
            return key
        wanted = " or ".join(f"{name}_{split}" if split else name for name in names)
        raise SphericalError(f"{self.request.path} needs {wanted}, but holds {sorted(self.exact)}")

    def _column(self, key: str, count: int) -> np.ndarray:
        array = self._open(key)
        if len(array) != count:
            raise SphericalError(
                f"{self._name(key)} must hold one entry for each of the {count:,} examples, "
                f"but its shape is {array.shape}"
            )
        return array[:].ravel() if array.values_each == 1 else array[:]

    def _stacked(self, arrays: dict[str, LazyArray]) -> LazyArray:
        """The arrays' channels side by side."""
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

    def _open(self, key: str) -> LazyArray:
        self.used.add(f"{key}.npy")
        return open_array(self.file.open(f"{key}.npy"), self._name(key))

    def _name(self, key: str) -> str:
        return f"{key} in {self.request.path}"
