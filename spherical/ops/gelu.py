"""GELU, less oneDNN's set-up, which on a small field costs more than the work."""

import torch
from torch import Tensor
from torch.nn import functional

ONE_DNN_ABOVE = 8192


def gelu(values: Tensor) -> Tensor:
    if torch.compiler.is_compiling() or values.numel() > ONE_DNN_ABOVE:
        return functional.gelu(values)
    # Torch uses its own kernel for a transposed view, and keeps the layout.
    return functional.gelu(values.transpose(0, -1)).transpose(0, -1)
