"""Checksums, and a memory of slow answers between runs. Deleting it costs only time."""

import hashlib
import json
import os
import time
from pathlib import Path
from typing import Any

from diskcache import Cache

from spherical.files import sha256
from spherical.workflows import paths

# A file could change again within one tick of its clock, which is 2 s on FAT.
SETTLED_NS = 2 * 10**9
# The variable that gives another machine a memo of its own: two must not share an SQLite file.
FOLDER = "SPHERICAL_MEMO"


def open_memo() -> Cache:
    return Cache(str(paths.repository() / paths.PRIVATE / os.environ.get(FOLDER, "memo")))


def digest(*values: Any) -> str:
    """A short checksum of JSON-able values."""
    return sha256(json.dumps(values, sort_keys=True).encode())[:16]


def file_checksum(path: Path, memo: Cache) -> str:
    """The SHA-256 of a file, which is read again only if it has been touched."""
    status = path.stat()
    key = f"checksum {path.absolute()}"
    # Unlike the time of modification, the time of change cannot be set back.
    state = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    known, checksum = memo.get(key, (None, None))
    if known != state:
        settled = time.time_ns() - status.st_ctime_ns > SETTLED_NS
        with path.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
        if settled:
            memo[key] = state, checksum
    return checksum


def written_key(path: Path, md5: str | None = None) -> str:
    """Says that a stage wrote these bytes to this path. MD5 is what dvc.lock records."""
    md5 = md5 or hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest()
    return f"written {path.as_posix()} {md5}"
