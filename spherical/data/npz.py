"""NumPy archives of inputs and labels."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from spherical.data.splits import RawData, Split
from spherical.errors import SphericalError
from spherical.limits import MAX_DATA_BYTES, require_bytes

# Keys of the training inputs and labels, then of the optional test inputs and labels.
KEY_SETS = [
    ("x_train", "y_train", "x_test", "y_test"),
    ("train_images", "train_labels", "test_images", "test_labels"),
    ("images", "labels", "test_images", "test_labels"),
    ("signals", "labels", "test_signals", "test_labels"),
    ("x", "y", "x_test", "y_test"),
]


def read_npz(path: Path) -> RawData:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        require_bytes(str(path), size, MAX_DATA_BYTES)
        with np.load(path) as archive:
            arrays = {key.lower(): archive[key] for key in archive}
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError) as error:
        raise SphericalError(f"cannot read {path} as an .npz file: {error}") from None
    for inputs, labels, *test in KEY_SETS:
        if inputs in arrays:
            has_test = any(key in arrays for key in test)
            return RawData(
                _split(path, arrays, inputs, labels),
                _split(path, arrays, *test) if has_test else None,
            )
    expected = "; ".join(" and ".join(keys[:2]) for keys in KEY_SETS)
    raise SphericalError(f"{path} holds {sorted(arrays)}, but needs one of: {expected}")


def _split(path: Path, arrays: dict[str, np.ndarray], inputs_key: str, labels_key: str) -> Split:
    if inputs_key not in arrays or labels_key not in arrays:
        raise SphericalError(f"{path} needs both {inputs_key} and {labels_key}")
    inputs, labels = arrays[inputs_key], arrays[labels_key]
    if inputs.ndim < 2 or labels.shape not in {inputs.shape[:1], (len(inputs), 1)}:
        raise SphericalError(
            f"{path}: {labels_key} must hold one label for each of {inputs_key}, "
            f"but their shapes are {labels.shape} and {inputs.shape}"
        )
    if labels.dtype.kind == "f":
        if not (np.isfinite(labels) & (labels == labels.round())).all():
            raise SphericalError(f"{path}: {labels_key} must be whole numbers or names")
        labels = labels.astype(np.int64)
    if inputs.dtype.kind in "iu" and inputs.dtype not in (np.uint8, np.uint16):
        if inputs.min(initial=0) < 0 or inputs.max(initial=0) > 255:
            raise SphericalError(
                f"{path}: the scale of {inputs_key} ({inputs.dtype}) is unclear; "
                "save it as uint8, uint16 or floats"
            )
        inputs = inputs.astype(np.uint8)
    return Split(inputs, labels.ravel().astype(str) if labels.dtype.kind == "S" else labels.ravel())
