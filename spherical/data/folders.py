"""A folder of images for each class, optionally under ``train/`` and ``test/``."""

from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from spherical.data.images import MNIST_SIDE, fit_image, read_as_mnist, read_image
from spherical.data.projection_settings import ProjectionSettings
from spherical.data.splits import RawData, Split
from spherical.errors import SphericalError
from spherical.limits import MAX_DATA_BYTES, require_bytes

# The commonest shape is judged from about this many images.
SHAPE_SAMPLE = 64


def read_folders(root: Path, projection: ProjectionSettings, mnist_style: bool) -> RawData:
    parts = {folder.name.lower(): folder for folder in _subfolders(root)}
    divided = "train" in parts and bool(_subfolders(parts["train"]))
    if divided and (others := sorted(set(parts) - {"train", "test"})):
        raise SphericalError(
            f"{root} has {others} beside train; only train and test are read, "
            "and the validation set is drawn from train"
        )
    training = _labelled_files(parts["train"] if divided else root)
    test = _labelled_files(parts["test"]) if divided and "test" in parts else {}
    paths = [*training, *test]

    sample = paths[:: max(1, len(paths) // SHAPE_SAMPLE)]
    sizes = Counter(read_image(path, projection.longest_side).size for path in sample)
    width, height = (MNIST_SIDE, MNIST_SIDE) if mnist_style else sizes.most_common(1)[0][0]
    require_bytes(f"the images in {root}", len(paths) * height * width * 3, MAX_DATA_BYTES)
    images = np.empty((len(paths), height, width, 1), np.uint8)
    for index, path in enumerate(tqdm(paths, desc="reading", unit="image", disable=None)):
        if mnist_style:
            pixels = read_as_mnist(path)
        else:
            image = read_image(path, projection.longest_side)
            pixels = fit_image(image, (height, width), projection.map == "equirectangular")
        pixels = np.atleast_3d(pixels)
        if images.shape[-1] == 1 and (pixels != pixels[..., :1]).any():
            images = images.repeat(3, axis=-1)
        images[index] = pixels[..., : images.shape[-1]]

    count = len(training)
    held = Split(images[count:], np.array([*test.values()])) if test else None
    return RawData(Split(images[:count], np.array([*training.values()])), held)


def _labelled_files(root: Path) -> dict[Path, str]:
    extensions = {ext for ext, kind in Image.registered_extensions().items() if kind in Image.OPEN}
    labelled: dict[Path, str] = {}
    for folder in _subfolders(root):
        paths = [
            path
            for path in sorted(folder.rglob("*"))
            if path.suffix.lower() in extensions
            and not any(_is_hidden(part) for part in path.relative_to(folder).parts)
        ]
        if not paths:
            raise SphericalError(f"the class folder {folder} holds no images")
        labelled |= dict.fromkeys(paths, folder.name)
    if not labelled:
        raise SphericalError(
            f"{root} holds neither IDX files nor a folder of images for each class"
        )
    return labelled


def _subfolders(root: Path) -> list[Path]:
    return [path for path in sorted(root.iterdir()) if path.is_dir() and not _is_hidden(path.name)]


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"
