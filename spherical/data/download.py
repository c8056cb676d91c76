"""Fetching a file from under a URL, which may hold credentials that no message repeats."""

from typing import IO

import httpx2

from spherical.errors import SphericalError

TIMEOUT_SECONDS = 60


def public_url(url: str) -> str:
    return str(_parsed(url).copy_with(userinfo=b"", query=None, fragment=None))


def download(url: str, name: str, into: IO[bytes]) -> bool:
    """Write the file ``name`` to ``into``. False if the server says that there is none."""
    base = _parsed(url)
    address = base.copy_with(path=f"{base.path.rstrip('/')}/{name}")
    failure = f"could not download {public_url(str(address))}"
    try:
        with httpx2.stream(
            "GET", address, follow_redirects=True, timeout=TIMEOUT_SECONDS
        ) as response:
            if response.status_code == httpx2.codes.NOT_FOUND:
                return False
            if response.status_code != httpx2.codes.OK:
                raise SphericalError(f"{failure}: {response.status_code} {response.reason_phrase}")
            for block in response.iter_bytes():
                into.write(block)
    except httpx2.HTTPError as error:
        raise SphericalError(f"{failure}: {error}") from None
    into.seek(0)
    return True


def _parsed(url: str) -> httpx2.URL:
    try:
        return httpx2.URL(url)
    except httpx2.InvalidURL:
        raise SphericalError("data.url is not a valid URL") from None
