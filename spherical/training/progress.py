"""The file from which an interrupted training goes on."""

import json
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import torch

from spherical.data.sources import Sources
from spherical.errors import SphericalError
from spherical.files import replacing, sha256
from spherical.models.config import ModelConfig
from spherical.training.settings import TrainingSettings

SAMPLED_INPUTS = 64


class ProgressFile:
    """Holds the last finished epoch of one model, with one data set and one set of settings."""

    def __init__(
        self,
        path: Path,
        config: ModelConfig,
        settings: TrainingSettings,
        sources: Sources,
        targets: np.ndarray,
    ) -> None:
        rows = slice(None, None, max(1, len(sources) // SAMPLED_INPUTS))
        sample = (
            sources[rows].numpy().tobytes() + targets[rows if targets.ndim > 1 else ...].tobytes()
        )
        described = json.dumps([config.model_dump(), settings.model_dump()]).encode()
        self.path, self.run = path, sha256(described + sample)

    def read(self, device: torch.device) -> dict[str, Any] | None:
        if not self.path.exists():
            return None
        try:
            state = torch.load(self.path, weights_only=True, map_location=device)
        except (pickle.UnpicklingError, RuntimeError, EOFError, OSError):
            state = None
        if not isinstance(state, dict) or state.get("run") != self.run:
            raise SphericalError(
                f"{self.path} does not hold the progress of this model, data and settings; "
                "delete it, or name another file, to start from the beginning"
            )
        return state

    def write(self, state: dict[str, Any]) -> None:
        with replacing(self.path) as scratch, scratch.open("wb") as file:
            torch.save(state | {"run": self.run}, file)
