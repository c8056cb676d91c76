"""IDX files, as MNIST, Fashion-MNIST and EMNIST are distributed."""

import gzip
import hashlib
import math
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from spherical.data.arrays import LazyArray, naming_damage, scratch_file, stored_rows
from spherical.data.download import public_url
from spherical.data.examples import SPLITS, Examples, concatenated, unread
from spherical.data.readers import idx_files
from spherical.data.readers.layout import laid_out
from spherical.data.readers.request import Request
from spherical.errors import SphericalError

MNIST_TRAINING_MD5 = {
    "images": "6bbc9ace898e44ae57da46a324031adb",
    "labels": "a25bea736e30d166cdddb491f175f624",
}
ELEMENT_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
GZIP_MAGIC = b"\x1f\x8b"


def recognises(request: Request) -> bool:
    return bool(request.settings.url or idx_files.prefixes_in(request.path))


def read(request: Request) -> Examples:
    """The standard files in a folder or under a URL."""
    request.refuse(["variables", "sphere", "labels", "targets", "group"], "IDX files")
    url, prefix, folder = request.settings.url, request.settings.idx_prefix, request.path
    if url:
        location, files = public_url(url).rstrip("/"), idx_files.downloaded(url, prefix)
        expected, others = {}, []
    else:
        prefix = _chosen_prefix(folder, prefix)
        location, files = str(folder), idx_files.in_folder(folder, prefix)
        expected, used = _listed_checksums(folder), {name for name, _ in files.values()}
        others = sorted(path.name for path in folder.glob("*ubyte*") if path.name not in used)
    if not files:
        raise SphericalError(f"found no {prefix}train-images-idx3-ubyte[.gz] at {location}")

    arrays, checksums = {}, {}
    for key, (name, file) in files.items():
        arrays[key], checksums[key] = _parse(file, f"{location}/{name}")
        if expected.get(name.removesuffix(".gz"), checksums[key]) != checksums[key]:
            raise SphericalError(f"{location}/{name} is damaged: it does not match MD5SUMS")

    parts, notes = {}, unread("files", others)
    # EMNIST stores its images column by column.
    if transposed := prefix.startswith("emnist"):
        notes.append("The images were transposed, as EMNIST's need to be.")
    for split in SPLITS:
        images, labels = arrays.get((split, "images")), arrays.get((split, "labels"))
        promised = expected.keys() & set(idx_files.names(prefix, split, "images"))
        if images is None and labels is None and not promised:
            continue
        if images is None or labels is None:
            raise SphericalError(f"{location} lacks the {prefix}{split} images or labels")
        if len(images.shape) != 3 or labels.shape != images.shape[:1]:
            raise SphericalError(
                f"{location}: {split} images of shape {images.shape} "
                f"do not go with labels of shape {labels.shape}"
            )
        name = f"the {split} set of {location}"
        images = laid_out(images.map(np.matrix_transpose) if transposed else images, name, request)
        parts[name] = Examples(images, labels[:], splits=np.full(len(labels), split))
    is_mnist = all(
        checksums.get(("train", kind)) == md5 for kind, md5 in MNIST_TRAINING_MD5.items()
    )
    return replace(concatenated(parts), grid=request.array_grid, is_mnist=is_mnist, notes=notes)


def _chosen_prefix(folder: Path, asked: str) -> str:
    prefixes = idx_files.prefixes_in(folder)
    if asked in prefixes if asked else len(prefixes) == 1:
        return asked or prefixes[0]
    raise SphericalError(f"set data.idx_prefix to one of the sets in {folder}: {prefixes}")


def _parse(stored: IO[bytes], where: str) -> tuple[LazyArray, str]:
    """The array, and the checksum of the decompressed file."""
    with stored, naming_damage(f"{where}, which is damaged"):
        is_gzipped = stored.read(2) == GZIP_MAGIC
        stored.seek(0)
        file = gzip.GzipFile(fileobj=stored) if is_gzipped else stored
        magic = file.read(4)
        if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in ELEMENT_TYPES:
            raise SphericalError(f"{where} is not an IDX file")
        sizes = file.read(4 * magic[3])
        shape = tuple(np.frombuffer(sizes, ">u4", magic[3]).tolist())
        dtype = np.dtype(ELEMENT_TYPES[magic[2]])
        size = math.prod(shape) * dtype.itemsize
        checksum, content = hashlib.md5(magic + sizes, usedforsecurity=False), scratch_file()
        while content.tell() <= size and (block := file.read(2**20)):
            checksum.update(block)
            content.write(block)
    if content.tell() != size:
        raise SphericalError(f"{where} is damaged: its length does not match its header")
    content.seek(0)
    return stored_rows(content, shape, dtype, where), checksum.hexdigest()


def _listed_checksums(folder: Path) -> dict[str, str]:
    listing = folder / "MD5SUMS"
    words = listing.read_text("utf-8-sig").split() if listing.is_file() else []
    return dict(zip(words[1::2], words[::2], strict=False))
