"""Finding a model by its name, and building it."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from pydantic import create_model
from torch import nn

from spherical.config import SHARED_OPTIONS, Settings, explained
from spherical.data.projection_settings import ProjectionSettings
from spherical.errors import SphericalError
from spherical.geometry.grid import Grid
from spherical.geometry.icosphere import icosphere
from spherical.geometry.sampling import input_grid
from spherical.geometry.transforms import require_resolved, resolves
from spherical.models.classifier import Classifier, ModelConfig
from spherical.models.domain import Domain

FORMAT_VERSION = 1
_NOT_MODELS = {"__init__", "classifier", "domain", "factory"}


def make_model(
    name: str,
    *,
    dtype: torch.dtype | None = None,
    format_version: int = FORMAT_VERSION,
    checksums: dict[str, str] | None = None,
    **settings: Any,
) -> Classifier:
    """An untrained classifier. ``dim`` and ``lmax`` are ignored by models that do not use them.

    A checkpoint's JSON config can be passed whole, which is why ``checksums`` is accepted.

    >>> make_model("spectral", rank=2, dim=16, lmax=6, classes=9).parameter_count()
    2057
    """
    require_known_format(format_version, name)
    with explained(name):
        config = ModelConfig(name=name, **settings)
    mesh = icosphere(config.rank)
    known = config.model_dump(exclude=set(config.model_extra or {}))
    if "projection" not in settings:
        # The default band limit, or as much of it as a coarse mesh holds.
        bands = range(config.projection.band_limit, -1, -1)
        highest = next(band for band in bands if resolves(mesh, band))
        known["projection"] = ProjectionSettings(band_limit=highest)
    options = resolve_options(name, config.model_extra or {})
    config = ModelConfig(**known, **options)
    grid = input_grid(config.rank, config.projection)
    require_resolved(grid, config.projection.band_limit, "band_limit")
    model = _assemble(config, Domain(grid, mesh, config.projection.band_limit, config.channels))
    return model if dtype is None else model.to(dtype)


def on_grid(model: Classifier, grid: Grid) -> Classifier:
    """The same network, with ``grid`` for its input and for every quadrature inside it."""
    with torch.random.fork_rng(devices=[]):
        twin = _assemble(model.config, replace(model.domain, grid=grid, quadrature=lambda _: grid))
    twin.to(model.vertices.dtype).load_state_dict(model.state_dict())
    return twin.eval()


def resolve_options(name: str, given: dict[str, Any]) -> dict[str, Any]:
    """Every option of a model's ``build``, checked against its annotations, defaults filled in."""
    parameters = list(inspect.signature(_builder(name), eval_str=True).parameters.values())[1:]
    fields: dict[str, Any] = {
        p.name: (
            Any if p.annotation is p.empty else p.annotation,
            ... if p.default is p.empty else p.default,
        )
        for p in parameters
    }
    unused = set(SHARED_OPTIONS) - set(fields)
    with explained(name):
        schema = create_model("Options", __base__=Settings, **fields)
        return schema(**{key: given[key] for key in given if key not in unused}).model_dump()


def require_known_format(version: object, where: str) -> None:
    if version != FORMAT_VERSION:
        raise SphericalError(
            f"{where} has format version {version!r}, but this release reads version "
            f"{FORMAT_VERSION}: a newer format needs a newer release"
        )


def _assemble(config: ModelConfig, domain: Domain) -> Classifier:
    return Classifier(config, domain, _builder(config.name)(domain, **(config.model_extra or {})))


def _builder(name: str) -> Callable[..., nn.Sequential]:
    names = sorted({path.stem for path in Path(__file__).parent.glob("*.py")} - _NOT_MODELS)
    if name not in names:
        raise SphericalError(
            f"unknown model {name!r}; spherical/models has {', '.join(names)}. "
            "For a model of your own, run `python -m spherical` in the project that defines it"
        )
    module = import_module(f"spherical.models.{name}")
    if not hasattr(module, "build"):
        raise SphericalError(f"spherical/models/{name}.py has no `build` function")
    return module.build
