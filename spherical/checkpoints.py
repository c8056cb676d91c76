"""Checkpoints: ``NAME.pt`` holds the learnable parameters and ``NAME.json`` all the rest."""

import io
import json
import os
import pickle
from pathlib import Path
from typing import Any

import torch

from spherical.errors import SphericalError
from spherical.files import sha256, write_file, write_json
from spherical.models.classifier import Classifier
from spherical.models.factory import FORMAT_VERSION, make_model, require_known_format


def save(model: Classifier, path: str | os.PathLike[str]) -> None:
    """Write ``path`` and its config. The same model always gives the same bytes."""
    weights = io.BytesIO()
    torch.save({key: value.cpu().clone() for key, value in model.state_dict().items()}, weights)
    config = {"format_version": FORMAT_VERSION, **model.config.model_dump()}
    checksums = _checksums(weights.getvalue(), config)
    write_file(Path(path), weights.getvalue())
    write_json(Path(path).with_suffix(".json"), {**config, "checksums": checksums})


def load_file(path: Path) -> Classifier:
    if path.suffix == ".json" or not path.is_file():
        raise SphericalError(f"{path} is not a checkpoint: expected an existing .pt file")
    weights, config_path = path.read_bytes(), path.with_suffix(".json")
    config = _read_config(config_path)
    stored = config.pop("checksums")
    actual = _checksums(weights, config)
    if stored.get("weights") != actual["weights"]:
        raise SphericalError(
            f"{path} does not match the checksum in {config_path.name}: it is truncated or "
            "altered, or the config belongs to another checkpoint"
        )
    if stored.get("config") != actual["config"]:
        raise SphericalError(f"{config_path} was altered, and does not match {path.name}")
    try:
        state = torch.load(io.BytesIO(weights), weights_only=True, map_location="cpu")
    except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
        raise SphericalError(f"{path} is not a plain state dict") from error
    with torch.random.fork_rng(devices=[]):
        model = make_model(**config)
    try:
        model.to(state["head.weight"].dtype).load_state_dict(state)
    except (RuntimeError, KeyError) as error:
        raise SphericalError(f"{config_path} does not match {path.name}: {error}") from None
    return model.eval()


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
    require_known_format(config["format_version"], str(path))
    if not isinstance(config.get("checksums"), dict):
        raise SphericalError(f"{path} was altered: it has no checksums")
    return config


def _checksums(weights: bytes, config: dict[str, Any]) -> dict[str, str]:
    # Of the config's values and not its text, so that line endings and indentation are free.
    return {
        "weights": sha256(weights),
        "config": sha256(json.dumps(config, sort_keys=True).encode()),
    }
