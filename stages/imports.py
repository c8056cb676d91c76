"""Which of the project's files a module imports. DVC does not follow imports itself."""

import ast
from importlib.util import resolve_name
from pathlib import Path


def imported_files(module: str) -> set[Path]:
    """The module's file, and all below the working folder that it imports, at any depth."""
    found: set[Path] = set()
    waiting = [module]
    while waiting:
        name = waiting.pop()
        base = Path(*name.split("."))
        for path in {base.with_suffix(".py"), base / "__init__.py"} - found:
            if path.is_file():
                found.add(path)
                waiting += _imports(path)
    return found


def _imports(path: Path) -> list[str]:
    names = []
    for node in ast.walk(ast.parse(path.read_bytes(), path)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            relative = "." * node.level + (node.module or "")
            parent = resolve_name(relative, ".".join(path.parent.parts))
            names += [parent, *(f"{parent}.{alias.name}" for alias in node.names)]
    return names
