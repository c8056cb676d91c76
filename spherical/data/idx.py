"""IDX files, as MNIST, Fashion-MNIST and EMNIST are distributed."""

import hashlib
import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import BinaryIO

import fsspec
import numpy as np
from fsspec.compression import compr

from spherical.data.splits import RawData, Split
from spherical.errors import SphericalError
from spherical.limits import MAX_DATA_BYTES, require_bytes

MNIST_TRAINING_LABELS_MD5 = "a25bea736e30d166cdddb491f175f624"
ELEMENT_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
TIMEOUT_SECONDS = 60


def read_idx_set(location: str | Path, prefix: str = "") -> RawData:
    """The standard files in a folder or under a URL. The test pair may be absent."""
    expected = _listed_checksums(location) if isinstance(location, Path) else {}
    checksums = {}

    def read(parts: list[str], kind: str) -> np.ndarray | None:
        for part, joint, suffix in product(parts, "-.", [".gz", ""]):
            name = f"{prefix}{part}-{kind}{joint}idx{3 if kind == 'images' else 1}-ubyte"
            where = f"{str(location).rstrip('/')}/{name}{suffix}"
            try:
                with _opened(where, remote=isinstance(location, str)) as file:
                    array, checksums[part, kind] = _parse(file, where)
            except (FileNotFoundError, IsADirectoryError):
                continue
            if expected.get(name, checksums[part, kind]) != checksums[part, kind]:
                raise SphericalError(f"{where} is damaged: it does not match MD5SUMS")
            return array
        return None

    def pair(parts: list[str]) -> Split | None:
        images, labels = read(parts, "images"), read(parts, "labels")
        if images is None and labels is None and f"{parts[0]}-images-idx3-ubyte" not in expected:
            return None
        if images is None or labels is None:
            raise SphericalError(f"{location} lacks the {prefix}{parts[0]} images or labels")
        if images.ndim != 3 or labels.shape != images.shape[:1]:
            raise SphericalError(
                f"{location}: {parts[0]} images of shape {images.shape} "
                f"do not go with labels of shape {labels.shape}"
            )
        # EMNIST stores its images column by column.
        return Split(images.mT if prefix.startswith("emnist") else images, labels)

    train = pair(["train"])
    if train is None:
        raise SphericalError(f"found no {prefix}train-images-idx3-ubyte[.gz] at {location}")
    is_mnist = checksums["train", "labels"] == MNIST_TRAINING_LABELS_MD5
    return RawData(train, pair(["t10k", "test"]), is_mnist)


def prefixes_in(folder: Path) -> list[str]:
    """What comes before ``train-images`` in each IDX set of a folder."""
    names = [path.name for path in folder.glob("*train-images?idx3-ubyte*")]
    return sorted({name.split("train-images")[0] for name in names if not name.startswith(".")})


@contextmanager
def _opened(where: str, remote: bool) -> Iterator[BinaryIO]:
    opener = (
        fsspec.open(where, block_size=0, timeout=TIMEOUT_SECONDS)
        if remote
        else Path(where).open("rb")  # noqa: SIM115
    )
    with opener as file:
        yield compr["gzip"](file, mode="rb") if where.endswith(".gz") else file


def _parse(file: BinaryIO, where: str) -> tuple[np.ndarray, str]:
    try:
        magic = file.read(4)
        if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in ELEMENT_TYPES:
            raise SphericalError(f"{where} is not an IDX file (if it is gzipped, name it .gz)")
        sizes = file.read(4 * magic[3])
        shape, dtype = struct.unpack(f">{magic[3]}I", sizes), np.dtype(ELEMENT_TYPES[magic[2]])
        size = math.prod(shape) * dtype.itemsize
        require_bytes(where, size, MAX_DATA_BYTES)
        content = bytearray()
        while len(content) <= size and (block := file.read(2**20)):
            content += block
    except (OSError, EOFError, zlib.error, struct.error) as error:
        raise SphericalError(f"{where} is damaged: {error}") from None
    if len(content) != size:
        raise SphericalError(f"{where} is damaged: its length does not match its header")
    checksum = hashlib.md5(magic + sizes, usedforsecurity=False)
    checksum.update(content)
    array = np.frombuffer(content, dtype).reshape(shape)
    return array.astype(dtype.newbyteorder("="), copy=False), checksum.hexdigest()


def _listed_checksums(folder: Path) -> dict[str, str]:
    listing = folder / "MD5SUMS"
    words = listing.read_text("utf-8-sig").split() if listing.is_file() else []
    return dict(zip(words[1::2], words[::2], strict=False))
