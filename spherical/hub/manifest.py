"""A run's id, and the list of its files with their SHA-256."""

import json
import re
from collections.abc import Mapping

from spherical.errors import SphericalError
from spherical.files import sha256, to_json

FORMAT_VERSION = 2
RUN_ID = r"[0-9a-f]{16}"
_SAFE_PATH = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*", re.ASCII)
# These hold timings, which differ whenever the same run is measured again. All else that they
# say comes from the other files.
_TIMED = {"latency.json", "report.md", "README.md"}


def run_id(checksums: Mapping[str, str], version: int = FORMAT_VERSION) -> str:
    """A hash of every file that holds no timing. In version 1, only the checkpoints counted."""
    counted = {
        path: digest
        for path, digest in checksums.items()
        if (path.startswith("checkpoints/") if version == 1 else path not in _TIMED)
    }
    return sha256(json.dumps(counted, sort_keys=True).encode())[:16]


def write_manifest(checksums: Mapping[str, str]) -> bytes:
    manifest = {"format_version": FORMAT_VERSION, "run": run_id(checksums), "files": checksums}
    return to_json(manifest).encode()


def read_manifest(content: bytes, run: str) -> dict[str, str]:
    """Each file's checksum, by a path that is safe to put under a local folder."""
    try:
        manifest = json.loads(content)
        version = manifest["format_version"]
        known = version in range(1, FORMAT_VERSION + 1)
        checksums = dict(manifest["files"]) if known else {}
    except (ValueError, KeyError, TypeError):
        raise SphericalError(f"the manifest of run {run} is damaged") from None
    if not known:
        raise SphericalError(
            f"run {run} has format version {version!r}, but this release reads versions up to "
            f"{FORMAT_VERSION}: a newer format needs a newer release"
        )
    for path in checksums:
        if not _SAFE_PATH.fullmatch(str(path)):
            raise SphericalError(f"run {run} lists {path!r}, which could leave the target folder")
    if run_id(checksums, version) != run:
        raise SphericalError(f"the manifest of run {run} was altered: it lists other files")
    return checksums
