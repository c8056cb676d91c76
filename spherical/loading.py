"""Loading a checkpoint from wherever it is."""

import os
from pathlib import Path

from spherical.checkpoints import load_file
from spherical.models.classifier import Classifier


def load(source: str | os.PathLike[str]) -> Classifier:
    """A verified model in evaluation mode, from a path or an ``hf://buckets/...`` URI."""
    if str(source).startswith("hf://"):
        from spherical.hub.fetch import fetch_checkpoint

        return load_file(fetch_checkpoint(str(source)))
    return load_file(Path(source))
