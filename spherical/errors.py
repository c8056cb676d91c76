"""The error that the command line and the stages show without a traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class SphericalError(ValueError):
    """Bad input, settings or stored data. The message names the cause."""


@contextmanager
def naming(where: object) -> Iterator[None]:
    """Say in any message of the block which file or setting it is about."""
    try:
        yield
    except SphericalError as error:
        raise SphericalError(
            error if str(error).startswith(str(where)) else f"{where}: {error}"
        ) from None


@contextmanager
def exit_on_error() -> Iterator[None]:
    """End the process with a short message when the fault is not in the code."""
    try:
        yield
    except (SphericalError, OSError) as error:
        sys.exit(f"error: {error}")
    except MemoryError as error:
        sys.exit(f"error: out of memory. {error}")
