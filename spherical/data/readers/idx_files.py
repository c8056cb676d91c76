"""The names of an IDX set's files, and where to find them."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from spherical.data.download import download

PART_NAMES = {"train": ["train"], "validation": ["validation", "val"], "test": ["t10k", "test"]}
AXES = {"images": 3, "labels": 1}

# For each split and each of "images" and "labels", the file's name and its content.
Found = dict[tuple[str, str], tuple[str, IO[bytes]]]


def in_folder(folder: Path, prefix: str) -> Found:
    found: Found = {}
    for key in product(PART_NAMES, AXES):
        if name := next((name for name in names(prefix, *key) if (folder / name).is_file()), None):
            found[key] = name, (folder / name).open("rb")
    return found


def downloaded(url: str, prefix: str) -> Found:
    found: Found = {}
    # No validation set is asked for, as many servers answer 403 for a file that they lack.
    for key in product(["train", "test"], AXES):
        file = TemporaryFile()  # noqa: SIM115
        if name := next((name for name in names(prefix, *key) if download(url, name, file)), None):
            found[key] = name, file
    return found


def names(prefix: str, split: str, kind: str) -> Iterator[str]:
    for part, joint, suffix in product(PART_NAMES[split], "-.", [".gz", ""]):
        yield f"{prefix}{part}-{kind}{joint}idx{AXES[kind]}-ubyte{suffix}"


def prefixes_in(folder: Path) -> list[str]:
    """What comes before ``train-images``, or before ``t10k-images``, in each set of a folder."""
    endings = [name for split in PART_NAMES for name in names("", split, "images")]
    files = [path.name for path in folder.glob("*idx3-ubyte*") if not path.name.startswith(".")]
    return sorted(
        {name.removesuffix(end) for name in files for end in endings if name.endswith(end)}
    )
