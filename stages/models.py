"""The trained models, for the stages that measure them."""

import torch
from spherical.models.classifier import Classifier

from spherical.checkpoints import load_file
from spherical.training.resources import keep_freed_memory
from stages import paths
from stages.params import Params


def trained_models(params: Params) -> dict[str, Classifier]:
    keep_freed_memory()
    torch.set_num_threads(params.training.threads)
    return {name: load_file(paths.checkpoint(name)) for name in params.models}
