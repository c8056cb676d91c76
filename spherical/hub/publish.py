"""Push a run so that no interruption damages what was published before."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import NamedTuple

from huggingface_hub import get_token
from huggingface_hub.utils import hf_raise_for_status

from spherical.errors import SphericalError
from spherical.files import sha256
from spherical.hub.bucket import Folder
from spherical.hub.latest import move_latest
from spherical.hub.manifest import read_manifest, run_id, write_manifest
from spherical.hub.settings import TIMEOUT_SECONDS


class Published(NamedTuple):
    run: str
    uploaded: bool
    private: bool


def publish(
    uri: str, files: Mapping[str, bytes], private: bool = True, timeout: float = TIMEOUT_SECONDS
) -> Published:
    """Upload the files, then their manifest, then move ``latest.json``.

    Batches are not transactional, so each step waits for the one before. A run that is already
    there, whole, is never written again. With ``private``, a new bucket is private and a public
    one is refused. The upload has ``timeout`` seconds, and the move has as long again.
    """
    folder = Folder(uri)
    if not get_token():
        raise SphericalError(
            f"publishing to {uri} needs a token with write access, and none is set: "
            "run `hf auth login` or set HF_TOKEN"
        )
    checksums = {path: sha256(content) for path, content in files.items()}
    run = run_id(checksums)

    def upload() -> Published:
        is_private = _open_bucket(folder, private)
        if private and not is_private:
            raise SphericalError(
                f"the bucket {folder.bucket} is public, so nothing was uploaded. Make it private "
                "on the Hub, name another bucket, or set publish.private to false"
            )
        # During an upload, the client reports a refused token as a network fault.
        hf_raise_for_status(folder.request("GET", "/xet-write-token"))
        missing = not _is_whole(folder, run)
        if missing:
            folder.write({f"runs/{run}/{path}": content for path, content in files.items()})
            folder.write({f"runs/{run}/manifest.json": write_manifest(checksums)})
        return Published(run, missing, is_private)

    published = folder.attempt(upload, timeout)
    move_latest(folder, run, timeout)
    return published


def _open_bucket(folder: Folder, private: bool) -> bool:
    """Create the bucket if need be, and tell whether it is private."""
    # The requests of `create_bucket` and `bucket_info`, which give up at the first 429.
    created = folder.request("POST", json={"visibility": "private" if private else "public"})
    found = folder.request("GET")
    # A token may be allowed to write to a bucket that it could not have created.
    if not found.is_success and created.status_code != HTTPStatus.CONFLICT:
        hf_raise_for_status(created)
    hf_raise_for_status(found)
    return found.json()["private"]


def _is_whole(folder: Folder, run: str) -> bool:
    path = f"runs/{run}/manifest.json"
    try:
        checksums = read_manifest(folder.read([path]).get(path, b""), run)
    except SphericalError:
        return False
    expected = {f"runs/{run}/{path}": digest for path, digest in checksums.items()}
    return {path: sha256(content) for path, content in folder.read([*expected]).items()} == expected
