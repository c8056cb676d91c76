"""Reading files, and writing them whole or not at all."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from spherical.errors import SphericalError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of ``path`` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid4().hex}.partial")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        if error.filename not in (None, str(scratch)):
            raise
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        scratch.unlink(missing_ok=True)


def write_file(path: Path, content: bytes | str) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def to_json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def write_json(path: Path, value: Any) -> None:
    write_file(path, to_json(value))


def rounded(value: Any, figures: int = 4) -> Any:
    """Nested results with each float cut to so many significant figures."""
    return json.loads(
        json.dumps(value), parse_float=lambda text: float(f"{float(text):.{figures}g}")
    )


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_yaml(path: Path) -> Any:
    return parse_yaml(path.read_bytes(), str(path))


def parse_yaml(text: str | bytes, where: str) -> Any:
    """YAML 1.2, as DVC reads it; PyYAML would take ``1e-3`` for a string."""
    from ruamel.yaml import YAML, YAMLError

    try:
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        raise SphericalError(f"{where} is not valid YAML: {error}") from None


def write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    import numpy as np

    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, **arrays)


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
