"""Overrides of params.yaml, as sweeps and studies give them."""

import io
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from spherical.config import SHARED_OPTIONS
from spherical.errors import SphericalError

Tree = dict[str, Any]


def overridden(params: Tree, overrides: Tree) -> Tree:
    """Apply nested overrides. One of a shared setting replaces the models' own values too.

    >>> params = {"lmax": 6, "models": {"a": {"options": {"lmax": 4}}}}
    >>> overridden(params, {"lmax": 2})
    {'lmax': 2, 'models': {'a': {'options': {}}}}
    """
    shared = {
        "options": [key for key in SHARED_OPTIONS if key in overrides],
        "training": overrides["training"] if isinstance(overrides.get("training"), dict) else [],
    }

    def without_own(entry: Tree | None) -> Tree | None:
        return entry and entry | {
            section: {key: value for key, value in entry[section].items() if key not in keys}
            for section, keys in shared.items()
            if entry.get(section)
        }

    models = {name: without_own(entry) for name, entry in params["models"].items()}
    return merged(params | {"models": models}, overrides)


def merged(base: Tree, overrides: Tree) -> Tree:
    """``only`` lists the keys of its section to keep.

    >>> merged({"a": {"x": 1, "y": 2}, "b": 3}, {"a": {"only": ["x"], "z": 4}})
    {'a': {'x': 1, 'z': 4}, 'b': 3}
    """
    kept, known = overrides.get("only", [*base]), [*base, *overrides]
    if not isinstance(kept, list) or any(key not in known for key in kept):
        raise SphericalError(f"params.yaml has only {[*base]} to choose from, not {kept}")
    result = {key: value for key, value in base.items() if key in kept}
    for key, value in overrides.items():
        if isinstance(value, dict):
            result[key] = merged(base[key] if isinstance(base.get(key), dict) else {}, value)
        elif key != "only":
            result[key] = value
    return result


def nested(key: str, value: Any) -> Tree:
    """
    >>> nested("training.epochs", 2)
    {'training': {'epochs': 2}}
    """
    first, _, rest = key.partition(".")
    return {first: nested(rest, value) if rest else value}


def leaves(tree: Tree, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The values of a nested mapping, by their dotted keys."""
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def rewritten(original: bytes, params: Tree) -> str:
    """``params`` as YAML, with the comments and the layout of the ``original`` file."""
    yaml, text = YAML(), io.StringIO()
    yaml.preserve_quotes = True
    yaml.representer.add_representer(
        type(None), lambda writer, _: writer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    yaml.dump(_updated(yaml.load(original), params), text)
    return text.getvalue()


def _updated(old: Any, new: Any) -> Any:
    if not (isinstance(old, CommentedMap) and isinstance(new, dict)):
        return old if old == new and isinstance(old, type(new)) else new
    # An edit to a mapping that is shared through an anchor would show in every place.
    if old.anchor.value or old.merge:
        return new
    for key in [key for key in old if key not in new]:
        del old[key]
    for key, value in new.items():
        old[key] = _updated(old.get(key), value)
    return old
