"""Checkpoints: ``NAME.pt`` holds the learnable parameters and ``NAME.json`` all the rest."""

import io
import json
import os
import pickle
from pathlib import Path
from typing import Any

import torch
from torch import nn

from spherical.errors import SphericalError
from spherical.files import replacing, sha256, to_json
from spherical.models import lookup
from spherical.models.config import FORMAT_VERSION, upgraded
from spherical.models.factory import make_model
from spherical.models.network import Network

File = str | os.PathLike[str]


def save(model: Network, path: File) -> None:
    """Write the weights to ``path``, and the config that rebuilds the model beside them.

    The same model always gives the same bytes. A model whose layers or head were replaced by
    hand is refused, since its config would rebuild another.
    """
    path = Path(path)
    if path.suffix == ".json":
        raise SphericalError(f"{path} would be its own config; name the checkpoint NAME.pt")
    _require_rebuildable(model)
    weights = io.BytesIO()
    torch.save({key: value.cpu().clone() for key, value in model.state_dict().items()}, weights)
    config = {"format_version": FORMAT_VERSION, **model.config.model_dump()}
    checksums = {"weights": sha256(weights.getvalue()), "config": _checksum(_plain(config))}
    # Both are written before either takes its place, so that a full disk spoils no older pair.
    with replacing(path) as first:
        first.write_bytes(weights.getvalue())
        with replacing(path.with_suffix(".json")) as second:
            second.write_bytes(to_json(config | {"checksums": checksums}).encode())


def load_file(path: Path, model_file: File | None = None) -> Network:
    if path.suffix == ".json" or not path.is_file():
        raise SphericalError(f"{path} is not a checkpoint: expected an existing .pt file")
    weights, config_path = path.read_bytes(), path.with_suffix(".json")
    config = _read_config(config_path)
    stored = config.pop("checksums")
    if stored.get("weights") != sha256(weights):
        raise SphericalError(
            f"{path} does not match the checksum in {config_path.name}: it is truncated or "
            "altered, or the config belongs to another checkpoint"
        )
    if not _is_unaltered(config, stored.get("config"), model_file):
        raise SphericalError(f"{config_path} was altered, and does not match {path.name}")
    try:
        state = torch.load(io.BytesIO(weights), weights_only=True, map_location="cpu")
    except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
        raise SphericalError(f"{path} is not a plain state dict") from error
    settings = upgraded(config, config.pop("format_version"), str(path))
    settings["model_file"] = Path(model_file) if model_file else None
    with torch.random.fork_rng(devices=[]):
        model = make_model(**settings)
    try:
        model.to([*state.values()][-1].dtype).load_state_dict(state)
    except (RuntimeError, IndexError, AttributeError) as error:
        raise SphericalError(f"{config_path} does not match {path.name}: {error}") from None
    return model.eval()


def _require_rebuildable(model: Network) -> None:
    if not isinstance(model, Network):
        raise SphericalError(f"save takes a model from make_model or load, not {type(model)}")
    with torch.random.fork_rng(devices=[]):
        twin = Network(model.config, model.domain, model.build)
    if changed := sorted(_outline(model) ^ _outline(twin)):
        raise SphericalError(
            f"{changed[0][0]} is not as {model.config.name} builds it, so the checkpoint could not "
            "be loaded. For other classes, use fit(..., new_head=True); for other layers, write "
            "a model file"
        )


def _outline(model: nn.Module) -> set[tuple[str, str]]:
    layers = {(name, type(layer).__qualname__) for name, layer in model.named_modules()}
    return layers | {(name, str(value.shape)) for name, value in model.state_dict().items()}


def _read_config(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise SphericalError(
            f"there is no config {path.name} beside the checkpoint in {path.parent}. Weights "
            "alone, such as the model card's own, do not say which model and projection they need"
        )
    try:
        config = json.loads(path.read_bytes())
    except ValueError as error:
        raise SphericalError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(config, dict) or "format_version" not in config:
        raise SphericalError(f"{path} is not a config of ours: it has no format_version")
    upgraded({}, config["format_version"], str(path))
    if not isinstance(config.get("checksums"), dict):
        raise SphericalError(f"{path} was altered: it has no checksums")
    return config


def _is_unaltered(config: dict[str, Any], checksum: object, model_file: File | None) -> bool:
    """An editor may save 130.0 as 130, which version 1's checksum tells apart."""
    if config["format_version"] == FORMAT_VERSION:
        return checksum == _checksum(_plain(config))
    if checksum == _checksum(config):
        return True
    try:
        name, options = config["name"], upgraded(config, 1, "")["options"]
        del options["format_version"]
        build = lookup.builder(model_file or lookup.model_file(name, own=False))
        edge = {"edge_degrees": float(config["projection"]["edge_degrees"])}
        typed = {key: float(config[key]) for key in ("input_mean", "input_std")}
        typed |= lookup.resolve_options(name, build, options)
    except (KeyError, TypeError, ValueError):
        return False
    return checksum == _checksum(config | typed | {"projection": config["projection"] | edge})


def _plain(config: dict[str, Any]) -> dict[str, Any]:
    """With every number as a float."""
    return json.loads(json.dumps(config), parse_int=float, parse_float=lambda text: float(text) + 0)


def _checksum(config: dict[str, Any]) -> str:
    # Of the config's values and not its text, so that line endings and indentation are free.
    return sha256(json.dumps(config, sort_keys=True).encode())
