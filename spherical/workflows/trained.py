"""The trained models, for the stages that measure them."""

from collections.abc import Iterator

import torch

from spherical.checkpoints import load_file
from spherical.models.network import Network
from spherical.training.resources import keep_freed_memory
from spherical.workflows import paths


def trained_models(names: list[str], threads: int) -> Iterator[tuple[str, Network]]:
    """One at a time, since a fine mesh's tables are large."""
    keep_freed_memory()
    torch.set_num_threads(threads)
    for name in names:
        yield name, load_file(paths.checkpoint(name))
