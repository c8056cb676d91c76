"""Moving ``latest.json``, the one write that changes what readers get."""

import json
import time
from contextlib import suppress

from huggingface_hub.utils import hf_raise_for_status

from spherical.errors import SphericalError
from spherical.hub.bucket import Folder

# For each folder, the hash that latest.json should have, as far as this process knows.
_settled: dict[str, str | None] = {}


def move_latest(folder: Folder, run: str, timeout: float) -> None:
    """Make ``latest.json`` a copy of the run's manifest, which names the run.

    The Hub holds those bytes already, so this is a single request. If it is answered only after
    we have reported a failure, the move is taken back.
    """
    sent: list[str | None] = []

    def move() -> str | None:
        target = _hash(folder, f"runs/{run}/manifest.json")
        if target is None:
            raise SphericalError(f"{folder.uri}: the manifest of run {run} is gone; try again")
        current = _hash(folder, "latest.json")
        if current != target:
            _settled[folder.uri] = current
            sent.append(target)
            _point(folder, target)
        return target

    def take_back() -> None:
        # Nobody waits for this, and the failure that matters has been reported.
        with suppress(Exception):
            again = Folder(folder.uri)
            if sent and _hash(again, "latest.json") == sent[0] != _settled[folder.uri]:
                _point(again, _settled[folder.uri])

    try:
        _settled[folder.uri] = folder.attempt(move, timeout, take_back)
    except SphericalError as error:
        raise SphericalError(
            f"{error}. Run {run} is uploaded, but the Hub did not confirm it as the latest: "
            f"`spherical fetch {folder.uri}` shows which run is"
        ) from None


def _hash(folder: Folder, path: str) -> str | None:
    found = folder.api.get_bucket_paths_info(folder.bucket, [folder.prefix + path])
    return next((file.xet_hash for file in found), None)


def _point(folder: Folder, xet_hash: str | None) -> None:
    # The request of `batch_bucket_files`, which would itself go on retrying after the deadline.
    added = {"type": "addFile", "xetHash": xet_hash, "mtime": int(1000 * time.time())}
    operation = (added if xet_hash else {"type": "deleteFile"}) | {
        "path": f"{folder.prefix}latest.json"
    }
    headers = {"Content-Type": "application/x-ndjson"}
    response = folder.request("POST", "/batch", headers, content=json.dumps(operation) + "\n")
    hf_raise_for_status(response)
    if failed := response.json().get("failed"):
        raise ConnectionError(failed)
