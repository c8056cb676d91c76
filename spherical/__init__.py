"""Rotation-equivariant classifiers on the sphere."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spherical.checkpoints import save
    from spherical.errors import SphericalError
    from spherical.loading import load
    from spherical.models import make_model

__all__ = ["SphericalError", "load", "make_model", "save"]

# Imported on first use: torch takes seconds, and `--help` and several stages need none of it.
_HOMES = {
    "SphericalError": "spherical.errors",
    "load": "spherical.loading",
    "make_model": "spherical.models",
    "save": "spherical.checkpoints",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'spherical' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
