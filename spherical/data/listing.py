"""Which files a data set consists of. This runs before every pipeline run, so it stays light."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from spherical.data.settings import DataSettings

_NOT_DATA = re.compile(r"\..*|__MACOSX|(readme|licen[cs]e)(\.md|\.txt)?", re.IGNORECASE)


def data_files(data: DataSettings) -> list[Path]:
    """Every local file that `project` could read, with links followed."""
    roots = [None if data.url else data.path, data.label_file, data.sphere, data.target_path]
    found = (file for root in roots if root for file in walk(Path(root), whole_stores=False))
    return [file for file in dict.fromkeys(found) if file.exists()]


def url_checksums(data: DataSettings) -> dict[str, str]:
    """The SHA-256 of each file under `data.url`, by name. Only its content can tell a change."""
    if not data.url:
        return {}
    from spherical.data.readers.idx_files import downloaded

    files: Iterable[tuple[str, Any]] = downloaded(data.url, data.idx_prefix).values()
    return {name: hashlib.file_digest(file, "sha256").hexdigest() for name, file in files}


def walk(path: Path, whole_stores: bool = True, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """The files under ``path``, in order. With ``whole_stores`` a Zarr folder counts as one."""
    if not path.is_dir() or (whole_stores and _is_store(path)):
        yield path
    elif (real := path.resolve()) not in above:
        # A Zarr store keeps its description in hidden files.
        in_store = any(_is_store(folder) for folder in (path, *above))
        for entry in sorted(path.iterdir()):
            if in_store or not _NOT_DATA.fullmatch(entry.name):
                yield from walk(entry, whole_stores, (*above, real))


def subfolders(folder: Path) -> list[Path]:
    entries = (entry for entry in sorted(folder.iterdir()) if not _NOT_DATA.fullmatch(entry.name))
    return [entry for entry in entries if entry.is_dir() and not _is_store(entry)]


def _is_store(path: Path) -> bool:
    return path.suffix.lower() == ".zarr"
