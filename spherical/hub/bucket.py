"""A folder in a bucket, and the Hub's failures in plain words."""

import json
import re
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError, Future, wait
from pathlib import Path
from threading import Thread
from typing import Any, TypeVar

from httpx2 import HTTPError, Request, Response, TransportError
from huggingface_hub import HfApi, get_session, get_token, parse_hf_uri
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled
from huggingface_hub.utils import build_hf_headers, http_backoff

from spherical.errors import SphericalError
from spherical.hub.manifest import RUN_ID
from spherical.hub.settings import TIMEOUT_SECONDS

Result = TypeVar("Result")
_CONNECT_SECONDS = 10.0
_REASONS = {
    401: "the token is missing or invalid; run `hf auth login` or set HF_TOKEN",
    403: "the token is read-only or has no access to this bucket, or the storage quota is full",
    404: "there is no such bucket, or it is private and the token cannot see it",
}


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
        self._route = f"{self.api.endpoint}/api/buckets/{self.bucket}"
        self._outcome: Future[Any] = Future()

    def request(
        self, method: Any, route: str = "", headers: Mapping[str, str] = {}, **options: Any
    ) -> Response:
        """One call to the bucket's API, retried when the Hub is busy, but never after `attempt`."""

        # A request passes through its `auth` before every try.
        def if_awaited(request: Request) -> Request:
            self._require_awaited()
            return request

        headers = {**build_hf_headers(), **headers}
        url = self._route + route
        return http_backoff(method, url, headers=headers, auth=if_awaited, **options)

    def is_reachable(self) -> bool:
        """One quick try, where the client would go on trying for half a minute."""
        try:
            get_session().get(self._route, headers=build_hf_headers(), timeout=_CONNECT_SECONDS)
        except (TransportError, OfflineModeIsEnabled):
            return False
        return True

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
        self._require_awaited()
        additions = [(content, self.prefix + path) for path, content in files.items()]
        self.api.batch_bucket_files(self.bucket, add=[*additions])

    def latest(self) -> str | None:
        """The run that ``latest.json`` names, if it is there and whole."""
        try:
            run = json.loads(self.read(["latest.json"])["latest.json"])["run"]
        except (KeyError, TypeError, json.JSONDecodeError, UnicodeDecodeError):
            return None
        return run if re.fullmatch(RUN_ID, str(run)) else None

    def attempt(
        self,
        work: Callable[[], Result],
        timeout: float = TIMEOUT_SECONDS,
        undo: Callable[[], None] = lambda: None,
    ) -> Result:
        """Run ``work`` with a deadline, since the client has none and would wait for ever.

        A thread cannot be stopped, so ``work`` may end long after its failure was reported. It
        starts no further write by then. ``undo`` follows whenever it ends without being a success.
        """
        outcome: Future[Result] = Future()
        self._outcome = outcome

        def run() -> None:
            try:
                result = work()
            except BaseException as error:
                undo()
                if outcome.set_running_or_notify_cancel():
                    outcome.set_exception(error)
            else:
                if outcome.set_running_or_notify_cancel():
                    outcome.set_result(result)
                else:
                    undo()

        Thread(target=run, daemon=True).start()
        try:
            wait([outcome], timeout)
        finally:
            abandoned = outcome.cancel()
        if abandoned:
            raise SphericalError(f"{self.uri}: the Hub did not finish in {timeout:g} s")
        try:
            return outcome.result()
        except (HTTPError, ConnectionError, RuntimeError) as error:
            raise SphericalError(f"{self.uri}: {_without_token(_reason(error))}") from None

    def _require_awaited(self) -> None:
        if self._outcome.cancelled():
            raise CancelledError


def _reason(error: Exception) -> str:
    if not isinstance(error, HfHubHTTPError):
        return f"the transfer failed; try again. {error}"
    status = error.response.status_code
    if status == 403 and error.server_message:
        return f"the Hub refused, saying: {error.server_message} (HTTP 403)"
    return f"{_REASONS.get(status, f'the Hub failed; try again. {error}')} (HTTP {status})"


def _without_token(text: str) -> str:
    token = get_token()
    return text.replace(token, "***") if token else text
