"""A folder in a bucket, and the Hub's failures in plain words."""

import json
import re
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from pathlib import Path
from threading import Thread
from typing import TypeVar

from httpx2 import HTTPError
from huggingface_hub import HfApi, parse_hf_uri
from huggingface_hub.errors import HfHubHTTPError

from spherical.errors import SphericalError
from spherical.hub.manifest import RUN_ID

Result = TypeVar("Result")
TIMEOUT_SECONDS = 300.0


class Folder:
    """``hf://buckets/NAMESPACE/NAME/PREFIX``."""

    def __init__(self, uri: str) -> None:
        try:
            parsed = parse_hf_uri(uri.rstrip("/"))
        except ValueError as error:
            raise SphericalError(f"{uri} is not a bucket URI: {error}") from None
        if parsed.type != "bucket" or ".." in parsed.path_in_repo.split("/"):
            raise SphericalError(f"{uri} is not of the form hf://buckets/NAMESPACE/NAME/PREFIX")
        self.uri, self.bucket, self.api = uri.rstrip("/"), parsed.id, HfApi()
        self.prefix = f"{parsed.path_in_repo}/" if parsed.path_in_repo else ""

    def read(self, paths: list[str]) -> dict[str, bytes]:
        """The contents of those of ``paths`` that exist."""
        found = [*self.api.get_bucket_paths_info(self.bucket, [self.prefix + p for p in paths])]
        with tempfile.TemporaryDirectory() as scratch:
            targets = [Path(scratch, str(index)) for index in range(len(found))]
            self.api.download_bucket_files(self.bucket, [*zip(found, targets, strict=True)])
            return {
                file.path.removeprefix(self.prefix): target.read_bytes()
                for file, target in zip(found, targets, strict=True)
            }

    def write(self, files: Mapping[str, bytes]) -> None:
        additions = [(content, self.prefix + path) for path, content in files.items()]
        self.api.batch_bucket_files(self.bucket, add=[*additions])

    def latest(self) -> str | None:
        """The run that ``latest.json`` names, if it is there and whole."""
        try:
            run = json.loads(self.read(["latest.json"])["latest.json"])["run"]
        except (KeyError, TypeError, json.JSONDecodeError, UnicodeDecodeError):
            return None
        return run if re.fullmatch(RUN_ID, str(run)) else None

    def attempt(self, work: Callable[[], Result], timeout: float = TIMEOUT_SECONDS) -> Result:
        """Run ``work`` with a deadline, since the client has none and would wait for ever."""
        outcome: Future[Result] = Future()

        def run() -> None:
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

        Thread(target=run, daemon=True).start()
        try:
            return outcome.result(timeout)
        except TimeoutError:
            raise SphericalError(f"{self.uri}: the Hub did not finish in {timeout:g} s") from None
        except HfHubHTTPError as error:
            status = error.response.status_code
            reason = _REASONS.get(status, f"the Hub failed; try again. {error}")
            raise SphericalError(f"{self.uri}: {reason} (HTTP {status})") from None
        except (HTTPError, ConnectionError, RuntimeError) as error:
            raise SphericalError(f"{self.uri}: the transfer failed; try again. {error}") from None


_REASONS = {
    401: "the token is missing or invalid; run `hf auth login` or set HF_TOKEN",
    403: "the token is read-only, or has no access to this bucket",
    404: "there is no such bucket, or it is private and the token cannot see it",
}
