"""Timing models on one signal."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import torch
from torch import Tensor

from spherical.analysis.latency import time_interleaved
from spherical.models.network import Network

# On a large grid, a thousand calls would take minutes.
MAX_SECONDS = 30


def time_models(
    models: Mapping[str, Network], repeats: int, source: Tensor | None = None
) -> dict[str, np.ndarray]:
    """Milliseconds for each call of each model, on an encoded input or else on noise."""

    def signal(model: Network) -> Tensor:
        if source is None:
            return torch.rand(1, len(model.vertices), model.config.channels)
        return model.projection.signals(source).to(model.vertices)

    calls = {name: partial(model, signal(model)) for name, model in models.items()}
    with torch.inference_mode():
        return time_interleaved(calls, repeats, seconds=MAX_SECONDS)
