"""A run's id, and the list of its files with their SHA-256."""

import json
import re
from collections.abc import Mapping

from spherical.errors import SphericalError
from spherical.files import sha256, to_json

FORMAT_VERSION = 1
RUN_ID = r"[0-9a-f]{16}"
_SAFE_PATH = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*", re.ASCII)


def run_id(checksums: Mapping[str, str]) -> str:
    """Only checkpoints and configs count, since a report's timings differ from run to run."""
    models = {path: digest for path, digest in checksums.items() if path.startswith("checkpoints/")}
    return sha256(json.dumps(models, sort_keys=True).encode())[:16]


def write_manifest(checksums: Mapping[str, str]) -> bytes:
    manifest = {"format_version": FORMAT_VERSION, "run": run_id(checksums), "files": checksums}
    return to_json(manifest).encode()


def read_manifest(content: bytes, run: str) -> dict[str, str]:
    """Each file's checksum, by a path that is safe to put under a local folder."""
    try:
        manifest = json.loads(content)
        version = manifest["format_version"]
        checksums = dict(manifest["files"]) if version == FORMAT_VERSION else {}
    except (ValueError, KeyError, TypeError):
        raise SphericalError(f"the manifest of run {run} is damaged") from None
    if version != FORMAT_VERSION:
        raise SphericalError(
            f"run {run} has format version {version!r}, but this release reads {FORMAT_VERSION}"
        )
    for path in checksums:
        if not _SAFE_PATH.fullmatch(str(path)):
            raise SphericalError(f"run {run} lists {path!r}, which could leave the target folder")
    if run_id(checksums) != run:
        raise SphericalError(f"the manifest of run {run} was altered: it lists other checkpoints")
    return checksums
