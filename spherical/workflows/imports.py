"""All the code that a module may run, found without importing it. DVC does not follow imports."""

import json
import os
import re
import sys
from importlib import invalidate_caches, metadata
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from diskcache import Cache

from spherical.files import sha256
from spherical.models import lookup
from spherical.workflows import syntax
from spherical.workflows.memo import digest, file_checksum
from spherical.workflows.syntax import Syntax

LIBRARY = "spherical"
# They decide whether a stage runs, and never what it writes.
BOOKKEEPING = {"spherical.workflows.memo", "spherical.workflows.stamps"}
# Nor do these packages, which draw progress bars and measure the machine.
BYSTANDERS = {"psutil", "tqdm"}


class Module(NamedTuple):
    file: Path | None
    folders: list[str]
    """Where its submodules are, if it is a package."""
    syntax: Syntax


class Installed(NamedTuple):
    version: str
    from_source: bool
    """Built from a folder or a repository, and so free to change under one version."""


def is_installed(path: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & set(path.parts))


def model_module(architecture: str) -> str:
    own = lookup.model_file(architecture).parent == lookup.PROJECT
    return f"{lookup.PROJECT if own else lookup.__package__}.{architecture}"


class Imports:
    """Follows imports from the working folder, the path, and ``added`` folders.

    A released package counts by its version. Any other code, this library included, counts by
    its syntax, so that an upgrade reruns only the stages whose code it changes.
    """

    def __init__(self, memo: Cache, added: list[str]) -> None:
        invalidate_caches()
        self._memo = memo
        self._path = [str(Path.cwd()), *sys.path, *map(os.path.abspath, added)]
        self._modules: dict[str, Module | None] = {}
        self._packages = _installed_packages(memo)
        self._reader = digest(sys.version, sha256(Path(syntax.__file__).read_bytes()))

    def reached(self, *roots: str) -> dict[str, dict[str, str]]:
        """The digest of each module, and the version of each package, that ``roots`` may run."""
        code: dict[str, str] = {}
        libraries: dict[str, str] = {}
        waiting, seen = list(roots), set()
        while waiting:
            if (used := waiting.pop()) in seen:
                continue
            seen.add(used)
            name, *rest = used.split(".")
            if name != LIBRARY and name not in BYSTANDERS:
                libraries |= {key: own.version for key, own in self._packages.get(name, {}).items()}
            while name not in BOOKKEEPING and (module := self._find(name)):
                lazy = module.syntax.lazy
                # The library's lazy modules are only lists of names, which grow with any feature.
                if name not in code and not (lazy and name.partition(".")[0] == LIBRARY):
                    code[name] = module.syntax.digest
                    waiting += module.syntax.uses
                if not rest:
                    break
                part, *rest = rest
                homes = [home for key, home in lazy.items() if part in (key, "*")]
                waiting += [".".join([home, *(rest or ["*"])]) for home in homes]
                name = f"{name}.{part}"
        return {"code": dict(sorted(code.items())), "libraries": dict(sorted(libraries.items()))}

    def changed(self, code: dict[str, str]) -> list[str]:
        """The modules that no longer have these digests."""
        found = {name: self._find(name) for name in code}
        return [name for name, now in found.items() if not now or now.syntax.digest != code[name]]

    def files(self) -> list[Path]:
        """Every file that has been followed so far."""
        return [module.file for module in self._modules.values() if module and module.file]

    def _find(self, name: str) -> Module | None:
        if name not in self._modules:
            self._modules[name] = self._read(name)
        return self._modules[name]

    def _read(self, name: str) -> Module | None:
        parent, _, last = name.rpartition(".")
        if parent:
            package = self._find(parent)
            spec = PathFinder.find_spec(last, package.folders) if package else None
        elif name in sys.stdlib_module_names or name in ("", "__main__"):
            return None
        elif name == lookup.PROJECT.name and lookup.PROJECT.is_dir():
            # Own models are loaded from this folder, even if a package has its name.
            spec = PathFinder.find_spec(name, self._path[:1])
        else:
            # Some editable installs are known only to a finder of their own.
            spec = PathFinder.find_spec(name, self._path) or find_spec(name)
        if spec is None:
            return None
        folders = list(spec.submodule_search_locations or [])
        file = Path(spec.origin) if spec.origin and spec.has_location else None
        if not parent and self._is_released(name, [file] if file else [*map(Path, folders)]):
            return None
        if file is None:
            return Module(None, folders, Syntax(digest(""), [], {}))
        if file.suffix != ".py":
            return Module(file, folders, Syntax(file_checksum(file, self._memo), [], {}))
        home = name if folders else parent
        key = f"syntax {self._reader} {home} {sha256(file.read_bytes())}"
        if (known := self._memo.get(key)) is None:
            known = self._memo[key] = tuple(syntax.read_syntax(file, home))
        return Module(file, folders, Syntax(*known))

    def _is_released(self, name: str, places: list[Path]) -> bool:
        owners = self._packages.get(name, {}).values()
        released = bool(owners) and not any(owner.from_source for owner in owners)
        return name != LIBRARY and released and all(map(is_installed, places))


def _installed_packages(memo: Cache) -> dict[str, dict[str, Installed]]:
    """The distributions behind each importable name. Listing them takes most of a second."""
    patterns = "*.dist-info/METADATA", "*.egg-info"
    records = [file for folder in sys.path for each in patterns for file in Path(folder).glob(each)]
    key = f"releases {digest([(str(file), file.stat().st_ctime_ns) for file in records])}"
    if (known := memo.get(key)) is None:
        known = memo[key] = {
            name: {owner: _describe(metadata.distribution(owner)) for owner in owners if owner}
            for name, owners in metadata.packages_distributions().items()
        }
    return {
        name: {owner: Installed(*facts) for owner, facts in owners.items()}
        for name, owners in known.items()
    }


def _describe(distribution: metadata.Distribution) -> tuple[str, bool]:
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    # torch's builds for each device, such as 2.13.0+cpu and 2.13.0+cu130, are one release.
    version = re.sub(r"\+(cpu|cu\d|rocm|xpu).*", "", distribution.version)
    return version, "dir_info" in origin or "vcs_info" in origin
