"""Write docs/api.md from the docstrings: `python docs/build_api.py`."""

import inspect
import re
from pathlib import Path
from types import ModuleType
from typing import Any

import spherical

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """# API reference

Everything here is reached from `import spherical`. [The tutorial](tutorial.md) shows it in use.
This page is made from the docstrings by `python docs/build_api.py`.
"""
# Other classes are described by their own docstring alone.
MEMBERS = {
    "Network": ["project", "on", "grid", "class_names", "parameter_count"],
    "Grid": ["matches"],
}
# Users are given these, and do not call them.
NO_SIGNATURE = {"Domain", "Fields", "Grid", "Network", "SphericalError"}


def page() -> str:
    sections = [INTRODUCTION]
    for module in spherical, spherical.layers:
        sections.append(f"## `{module.__name__}`\n")
        for name in sorted(module.__all__, key=str.lower):
            if isinstance(value := getattr(module, name), ModuleType):
                continue
            sections.append(entry(name, value))
            sections += [entry(f"{name}.{m}", getattr(value, m)) for m in MEMBERS.get(name, [])]
    return "\n".join(sections)


def entry(name: str, value: Any) -> str:
    called = callable(value) and name not in NO_SIGNATURE
    signature = f"```python\n{name}({_parameters(value)})\n```\n\n" if called else ""
    return f"### `{name}`\n\n{signature}{_markdown(inspect.cleandoc(value.__doc__))}\n"


def _parameters(value: Any) -> str:
    def plain(parameter: inspect.Parameter) -> inspect.Parameter:
        default = parameter.default
        named = callable(default) and default is not parameter.empty
        return parameter.replace(
            annotation=parameter.empty, default=_Name(default.__name__) if named else default
        )

    parameters = inspect.signature(value).parameters.values()
    return str(inspect.Signature([plain(p) for p in parameters if p.name != "self"]))[1:-1]


class _Name(str):
    def __repr__(self) -> str:
        return str(self)


def _markdown(docstring: str) -> str:
    paragraphs = []
    for text in docstring.replace("``", "`").split("\n\n"):
        if text.startswith(">>>"):
            text = f"```pycon\n{text}\n```"
        elif section := re.match(r"(Args|Attributes|Raises):\n", text):
            items = re.sub(r"^    (\*?\w+):", r"- `\1`:", text[section.end() :], flags=re.M)
            text = f"{section[0]}\n{re.sub(r'(?m)^ +', '  ', items)}"
        elif text.startswith("Returns:\n"):
            text = re.sub(r"(?m)^ +", "", text)
        paragraphs.append(text.removesuffix(":") if text.endswith("::") else text)
    return "\n\n".join(paragraphs)


if __name__ == "__main__":
    PAGE.write_bytes(page().encode())
