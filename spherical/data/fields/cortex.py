"""Values at the vertices of a brain surface, in GIFTI's or FreeSurfer's files, and its sphere."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from nibabel import freesurfer
from nibabel.gifti import GiftiDataArray, GiftiImage, GiftiMetaData
from nibabel.nifti1 import intent_codes

from spherical.data.fields.file import FieldFile, chosen, exact_float, settled
from spherical.errors import SphericalError
from spherical.geometry.grid import Grid
from spherical.geometry.points import points

POINTSET, TRIANGLE, NODE_INDEX, TIME_SERIES = (
    intent_codes.code[name] for name in ("pointset", "triangle", "node index", "time series")
)


class _Cortex(FieldFile):
    def __init__(self, path: Path, variables: Sequence[str] | None, grid: Grid | None) -> None:
        self.path = path
        arrays = self._arrays()
        self.names = chosen(variables, [*arrays])
        self.unused = [name for name in arrays if name not in self.names]
        self.units = [""] * len(self.names)
        shapes = {name: arrays[name].shape for name in self.names}
        if len(set(shapes.values())) > 1:
            raise SphericalError(f"its arrays differ in shape, {shapes}; choose with `variables`")
        count, vertices = shapes[self.names[0]]
        self.axes = {"frame": count}
        self.grid = settled(self._own_grid() if grid is None else None, grid, vertices)
        self.dtype = exact_float({name: arrays[name].dtype for name in self.names})

    @abstractmethod
    def _arrays(self) -> dict[str, np.ndarray]:
        """Each channel's ``(n, vertices)``. These formats are read whole, being small."""

    def _own_grid(self) -> Grid | None:
        return None

    def _metadata(self) -> dict[str, str]:
        return {}

    def _per_example(self, name: str) -> Any:
        if name not in (metadata := self._metadata()):
            raise SphericalError(f"its metadata has no {name!r}, only {[*metadata]}")
        return metadata[name]

    def _channels(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        arrays = self._arrays()
        return (arrays[name][rows] for name in self.names)


class Gifti(_Cortex):
    """Each array is a channel, but the frames of a time series are examples.

    A time series has several channels if each of several names recurs in every frame.
    """

    @staticmethod
    def write(
        like: _Cortex, path: Path, values: np.ndarray, names: list[str], units: list[str]
    ) -> None:
        """In single precision, which is all that GIFTI has."""
        whole = values.dtype.kind == "i"
        intent = TIME_SERIES if len(values) > 1 else "none"
        arrays = [
            GiftiDataArray(
                channel.astype(np.int32 if whole else np.float32), intent, meta={"Name": name}
            )
            for frame in values
            for name, channel in zip(names, frame.T, strict=True)
        ]
        # Viewers match a file to a hemisphere by this.
        metadata = like._metadata()
        structure = {
            key: metadata[key] for key in metadata if key.startswith("AnatomicalStructure")
        }
        GiftiImage(darrays=arrays, meta=GiftiMetaData(structure)).to_filename(path)

    def _arrays(self) -> dict[str, np.ndarray]:
        image = _gifti(*_version(self.path))
        if image.get_arrays_from_intent(NODE_INDEX):
            raise SphericalError("it lists its own vertices, but must have a value at every one")
        arrays = [array for array in image.darrays if array.intent not in (POINTSET, TRIANGLE)]
        if image.darrays and not arrays:
            raise SphericalError(
                "it is a surface, with no values; a spherical one can be given as `sphere`"
            )
        columns = [
            (_name(array, self.path), column)
            for array in arrays
            for column in array.data.reshape(len(array.data), -1).T
        ]
        names = [name for name, _ in columns]
        if arrays and all(array.intent == TIME_SERIES for array in arrays):
            repeats = set(Counter(names).values())
            if not all(names) or len(repeats) > 1 or repeats == {1}:
                return {"0": np.stack([column for _, column in columns])}
            return {
                name: np.stack([column for own, column in columns if own == name])
                for name in dict.fromkeys(names)
            }
        if not all(names) or len(set(names)) < len(names):
            names = [*map(str, range(len(names)))]
        return {name: column[None] for name, (_, column) in zip(names, columns, strict=True)}

    def _own_grid(self) -> Grid | None:
        has_surface = _gifti(*_version(self.path)).get_arrays_from_intent(POINTSET)
        return read_sphere(self.path) if has_surface else None

    def _metadata(self) -> dict[str, str]:
        image = _gifti(*_version(self.path))
        return {**image.darrays[0].meta, **image.meta}


class Mgh(_Cortex):
    """FreeSurfer's overlays: vertices along the first axis, and an example in each frame."""

    @staticmethod
    def write(
        like: _Cortex, path: Path, values: np.ndarray, names: list[str], units: list[str]
    ) -> None:
        frames = _lone_channel(values).T[:, None, None]
        freesurfer.MGHImage(frames if len(values) > 1 else frames[..., 0], np.eye(4)).to_filename(
            path
        )

    def _arrays(self) -> dict[str, np.ndarray]:
        image = freesurfer.MGHImage.from_filename(self.path, mmap=False)
        if min(image.shape[:3]) > 1:
            raise SphericalError(f"it is a volume of shape {np.array(image.shape)}, not a surface")
        return {"0": np.asarray(image.dataobj).reshape(np.prod(image.shape[:3]), -1, order="F").T}


class Morphometry(_Cortex):
    """FreeSurfer's ``lh.thickness`` and the like."""

    @staticmethod
    def write(
        like: _Cortex, path: Path, values: np.ndarray, names: list[str], units: list[str]
    ) -> None:
        if len(values) > 1:
            raise SphericalError("this format holds one example; name a .gii file")
        freesurfer.write_morph_data(path, _lone_channel(values)[0])

    def _arrays(self) -> dict[str, np.ndarray]:
        return {self.path.suffix[1:]: freesurfer.read_morph_data(self.path)[None]}


def read_sphere(path: Path) -> Grid:
    """The vertices of a spherical surface, in a GIFTI or FreeSurfer file."""
    if not path.is_file():
        raise SphericalError("the sphere's file does not exist")
    return _sphere(*_version(path))


@lru_cache(maxsize=8)
def _sphere(path: Path, version: tuple[int, int]) -> Grid:
    if path.name.lower().endswith((".gii", ".gii.gz")):
        surfaces = _gifti(path, version).get_arrays_from_intent(POINTSET)
        if not surfaces:
            raise SphericalError("it has no vertices, so it cannot be the `sphere`")
        vertices = surfaces[0].data
    else:
        vertices = freesurfer.read_geometry(path)[0]
    return points(vertices)


@lru_cache(maxsize=2)
def _gifti(path: Path, version: tuple[int, int]) -> GiftiImage:
    return GiftiImage.from_filename(path)


def _lone_channel(values: np.ndarray) -> np.ndarray:
    if values.shape[2] > 1:
        raise SphericalError(
            f"this format holds one channel, not {values.shape[2]}; name a .gii file"
        )
    return values[..., 0].astype(np.float32)


def _version(path: Path) -> tuple[Path, tuple[int, int]]:
    """A key for the caches, which changes when the file is written again."""
    status = path.stat()
    return path.absolute(), (status.st_mtime_ns, status.st_size)


def _name(array: Any, path: Path) -> str:
    """Without the subject, which FreeSurfer puts in as a path and Workbench as a prefix."""
    name = PureWindowsPath(array.meta.get("Name", "").strip()).name  # Splits at either slash.
    subject = re.match(r"[^._]*\d[^._]*", path.name)
    return re.sub(rf"^{re.escape(subject[0])}[._]", "", name) if subject else name
