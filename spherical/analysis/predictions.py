"""A model's answers on a data set."""

import numpy as np
import torch

from spherical.data.projection import CHUNK_VALUES
from spherical.models.classifier import Classifier


def predict_sources(
    model: Classifier, sources: np.ndarray, rotations: np.ndarray | None = None
) -> np.ndarray:
    """The most likely class of each encoded image, turned by its rotation."""
    step = max(1, CHUNK_VALUES // len(model.vertices))
    answers = []
    for start in range(0, len(sources), step):
        part = slice(start, start + step)
        turned = None if rotations is None else rotations[part]
        signals = model.projection.sample(torch.from_numpy(sources[part]), turned)
        answers.append(model.logits(signals).argmax(dim=1))
    return torch.cat(answers).numpy()
