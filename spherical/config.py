"""What all validated settings share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    ValidationError,
)

from spherical.errors import SphericalError

# Options that are set once for all the models that have them.
SHARED_OPTIONS = ("dim", "lmax")

# Names end up in paths and commands.
Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,63}$")]


def _all_differ(seeds: list[int]) -> list[int]:
    if len(set(seeds)) < len(seeds):
        raise ValueError("the seeds must all differ")
    return seeds


Seeds = Annotated[list[NonNegativeInt], Field(min_length=1), AfterValidator(_all_differ)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


@contextmanager
def explained(where: str) -> Iterator[None]:
    """Turn a validation failure into one short line for each bad key."""
    try:
        yield
    except ValidationError as error:
        lines = []
        for problem in error.errors():
            key = ".".join(str(part) for part in problem["loc"])
            if problem["type"] in {"extra_forbidden", "unexpected_keyword_argument"}:
                reason = "unknown key"
            elif problem["type"] == "value_error":
                reason = str(problem["ctx"]["error"])
            elif problem["type"].startswith("missing"):
                reason = "missing key"
            else:
                reason = f"{problem['msg'].lower()}, not {problem['input']!r:.60}"
            lines.append(": ".join(filter(None, [where, key, reason])))
        raise SphericalError("\n".join(lines)) from None
