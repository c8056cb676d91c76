"""Torch's meta device in place of a GPU. It has no values, so whatever is read from it is ones."""

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

READS = {"item", "__bool__", "__float__", "__int__", "cpu", "tolist"}
UPLOADS = {"to", "tensor", "as_tensor", "new_tensor", "copy_", "__getitem__", "__setitem__"}
# `Module.to` asks this of each parameter and its copy.
HARMLESS = "_has_compatible_shallow_copy_type"


class Crossings(TorchFunctionMode):
    """Lists each copy to or from the device, and refuses to mix its tensors with the host's."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        if name in READS and args[0].is_meta:
            self.seen.append(name)
            return function(torch.ones_like(args[0], device="cpu"))
        result, given = function(*args, **kwargs), tree_leaves((args, kwargs))
        if any(isinstance(each, Tensor) and each.is_meta for each in tree_leaves((result, args))):
            hosted = any(isinstance(each, Tensor) and each.is_cpu and each.ndim for each in given)
            assert name in {*UPLOADS, HARMLESS} or not hosted, f"{name} mixes two devices"
            if hosted or name.endswith("tensor") or ("etitem" in name and _is_listed(args[1])):
                self.seen.append(name)
        return result


def _is_listed(index):
    parts = index if isinstance(index, tuple) else (index,)
    return any(isinstance(part, list | np.ndarray) for part in parts)
