"""What one source file says, less its comments and docstrings, and what it imports."""

import ast
import re
from collections import defaultdict
from importlib.util import resolve_name
from pathlib import Path
from typing import NamedTuple

from spherical.errors import SphericalError
from spherical.workflows.memo import digest


class Syntax(NamedTuple):
    digest: str
    uses: list[str]
    """Dotted names. One that ends in ``*`` may reach any attribute of what it names."""
    lazy: dict[str, str]
    """If the module has a ``__getattr__``: the home of each name that it imports for typing."""


def read_syntax(path: Path, package: str) -> Syntax:
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise SphericalError(f"{path}, line {error.lineno}: {error.msg}") from None
    reader = _Reader(package)
    code = ast.unparse(reader.visit(tree))
    is_lazy = re.search(r"^(def )?__getattr__\b", code, re.MULTILINE)
    return Syntax(digest(code), sorted(reader.uses()), reader.for_typing if is_lazy else {})


class _Reader(ast.NodeTransformer):
    """Drops the statements that do nothing, and notes the imports and how they are used."""

    def __init__(self, package: str) -> None:
        self.package = package
        self.for_typing: dict[str, str] = {}
        self.imported: set[str] = set()
        self.bound: set[tuple[str, str]] = set()
        self.attributes: dict[str, set[tuple[str, ...]]] = defaultdict(set)

    def uses(self) -> set[str]:
        # A name that is imported and never used is there for other modules to use.
        return self.imported | {
            ".".join([home, *attributes, "*"])
            for name, home in self.bound
            for attributes in self.attributes.get(name, {()})
        }

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_Pass(self, node: ast.Pass) -> None:
        return None

    def visit_If(self, node: ast.If) -> ast.AST | None:
        if node.orelse or not ast.unparse(node.test).endswith("TYPE_CHECKING"):
            return self.generic_visit(node)
        typing = _Reader(self.package)
        typing.generic_visit(node)
        self.for_typing |= dict(sorted(typing.bound))
        return None

    def visit_Import(self, node: ast.Import) -> ast.AST:
        for alias in node.names:
            top = alias.name.partition(".")[0]
            self.imported.add(alias.name)
            self.bound.add((alias.asname, alias.name) if alias.asname else (top, top))
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        module = self._absolute("." * node.level + (node.module or ""))
        for alias in node.names:
            self.bound.add((alias.asname or alias.name, f"{module}.{alias.name}"))
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node.args:
            case [ast.Constant(value=str(name)), *_]:
                if ast.unparse(node.func).endswith(("import_module", "__import__")):
                    self.imported.add(f"{self._absolute(name)}.*")
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        self.attributes[node.id].add(())
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        base: ast.expr = node
        chain: tuple[str, ...] = ()
        while isinstance(base, ast.Attribute):
            chain, base = (base.attr, *chain), base.value
        if not isinstance(base, ast.Name):
            return self.generic_visit(node)
        self.attributes[base.id].add(chain)
        return node

    def _absolute(self, name: str) -> str:
        try:
            return resolve_name(name, self.package)
        except ImportError:
            # Python refuses it too, which the file may expect.
            return name.lstrip(".")
