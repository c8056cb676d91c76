"""Finding an architecture's file by its name, and checking its options."""

import inspect
import os
import symtable
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import Field, create_model

from spherical.config import SHARED_OPTIONS, Settings, explained
from spherical.errors import SphericalError
from spherical.files import sha256

LIBRARY = Path(__file__).parent
PROJECT = Path("models")

Build = Callable[..., Any]


def model_file(name: str, own: bool | None = None) -> Path:
    """``models/NAME.py`` under the working folder, or else the library's file.

    A checkpoint knows which of the two it was made from, and says so with ``own``.
    """
    folders = {None: [PROJECT, LIBRARY], True: [PROJECT], False: [LIBRARY, PROJECT]}[own]
    for folder in folders:
        if name in _stems(folder) and _has_build(folder / f"{name}.py"):
            return folder / f"{name}.py"
    if name in _stems(PROJECT):
        raise SphericalError(f"{PROJECT / name}.py has no `build` function")
    known = [stem for stem in _stems(LIBRARY) if _has_build(LIBRARY / f"{stem}.py")]
    raise SphericalError(
        f"unknown model {name!r}: there is no {PROJECT / name}.py here, and the library has "
        f"{', '.join(known)}. To load a checkpoint of someone's own model, name its file with "
        "--model-file, or model_file= in Python"
    )


def builder(file: str | os.PathLike[str]) -> Build:
    """The ``build`` function of an architecture's file."""
    path = Path(file).absolute()
    if not (path.is_file() and path.suffix == ".py" and _has_build(path)):
        raise SphericalError(f"{file} is not a Python file with a `build` function")
    if path.parent == LIBRARY:
        return import_module(f"{__package__}.{path.stem}").build
    return _imported(path, sha256(path.read_bytes())).build


def option_names(build: Build) -> list[str]:
    return list(inspect.signature(build).parameters)[1:]


def resolve_options(name: str, build: Build, given: dict[str, Any]) -> dict[str, Any]:
    """Every option of ``build``, checked against its annotations, with defaults filled in.

    The shared options are passed over if the architecture has no use for them.
    """
    parameters = list(inspect.signature(build, eval_str=True).parameters.values())[1:]
    # Under aliases, since pydantic keeps names such as `copy` and `json` for itself.
    fields: dict[str, Any] = {
        f"option{number}": (
            Any if p.annotation is p.empty else p.annotation,
            Field(... if p.default is p.empty else p.default, alias=p.name),
        )
        for number, p in enumerate(parameters)
    }
    unused = set(SHARED_OPTIONS) - set(option_names(build))
    with explained(name):
        schema = create_model("Options", __base__=Settings, **fields)
        options = schema(**{key: given[key] for key in given if key not in unused})
    return options.model_dump(by_alias=True)


def _stems(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.py"))


def _has_build(path: Path) -> bool:
    """Read without running it: a folder named `models` may hold anything."""
    try:
        table = symtable.symtable(path.read_bytes(), str(path), "exec")  # type: ignore[arg-type]
    except SyntaxError as error:
        raise SphericalError(f"{path}, line {error.lineno}: {error.msg}") from None
    return "build" in table.get_identifiers()


@cache
def _imported(path: Path, checksum: str) -> ModuleType:
    """Imported anew whenever the file changes, as part of a package that is its folder."""
    # Its helpers are found under the project's folder, whichever way Python was started.
    root = str(path.parent.parent if path.parent.name == PROJECT.name else path.parent)
    if root not in sys.path:
        sys.path.append(root)
    package = ModuleSpec(f"own_models_{sha256(bytes(path.parent))[:8]}", None, is_package=True)
    package.submodule_search_locations = [str(path.parent)]
    sys.modules[package.name] = module_from_spec(package)
    spec = spec_from_file_location(f"{package.name}.{path.stem}", path)
    assert spec is not None
    module = sys.modules[spec.name] = module_from_spec(spec)
    # Not through Python's bytecode cache, which misses an edit within the same second.
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module
