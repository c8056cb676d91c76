"""A model's answers on a data set."""

import numpy as np
import torch
from torch import Tensor

from spherical.data.projection import CHUNK_VALUES
from spherical.models.classifier import Classifier


def source_logits(
    model: Classifier, sources: np.ndarray, rotations: np.ndarray | None = None
) -> Tensor:
    """The logits of each encoded image, turned by its rotation."""
    step = max(1, CHUNK_VALUES // len(model.vertices))
    logits = []
    for start in range(0, len(sources), step):
        part = slice(start, start + step)
        turned = None if rotations is None else rotations[part]
        signals = model.projection.sample(torch.from_numpy(sources[part]), turned)
        logits.append(model.logits(signals))
    return torch.cat(logits)


def predict_sources(
    model: Classifier, sources: np.ndarray, rotations: np.ndarray | None = None
) -> np.ndarray:
    return source_logits(model, sources, rotations).argmax(dim=1).numpy()
