"""Push a run so that no interruption damages what was published before."""

from collections.abc import Mapping
from typing import NamedTuple

from huggingface_hub import get_token
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, http_backoff

from spherical.errors import SphericalError
from spherical.files import sha256, to_json
from spherical.hub.bucket import TIMEOUT_SECONDS, Folder
from spherical.hub.manifest import read_manifest, run_id, write_manifest


class Published(NamedTuple):
    run: str
    uploaded: bool
    private: bool


def publish(
    uri: str, files: Mapping[str, bytes], private: bool = True, timeout: float = TIMEOUT_SECONDS
) -> Published:
    """Upload the files, then their manifest, then move ``latest.json``.

    Batches are not transactional, so each step waits for the one before. A run that is already
    there, whole, is never written again. ``private`` applies only to a new bucket.
    """
    folder = Folder(uri)
    if not get_token():
        raise SphericalError(
            f"publishing to {uri} needs a token with write access, and none is set: "
            "run `hf auth login` or set HF_TOKEN"
        )
    checksums = {path: sha256(content) for path, content in files.items()}
    run = run_id(checksums)

    def push() -> Published:
        folder.api.create_bucket(folder.bucket, private=private, exist_ok=True)
        _require_write_access(folder)
        upload = not _is_whole(folder, run)
        if upload:
            folder.write({f"runs/{run}/{path}": content for path, content in files.items()})
            folder.write({f"runs/{run}/manifest.json": write_manifest(checksums)})
        if folder.latest() != run:
            folder.write({"latest.json": to_json({"run": run}).encode()})
        return Published(run, upload, folder.api.bucket_info(folder.bucket).private)

    return folder.attempt(push, timeout)


def _require_write_access(folder: Folder) -> None:
    # During an upload, the client reports a refused token as a network fault.
    route = f"{folder.api.endpoint}/api/buckets/{folder.bucket}/xet-write-token"
    hf_raise_for_status(http_backoff("GET", route, headers=build_hf_headers()))


def _is_whole(folder: Folder, run: str) -> bool:
    path = f"runs/{run}/manifest.json"
    try:
        checksums = read_manifest(folder.read([path]).get(path, b""), run)
    except SphericalError:
        return False
    expected = {f"runs/{run}/{path}": digest for path, digest in checksums.items()}
    return {path: sha256(content) for path, content in folder.read([*expected]).items()} == expected
