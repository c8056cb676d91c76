"""Modules that hold constant tables."""

import inspect
from collections.abc import Callable
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from spherical.ops.torch_private import shortcut


class TableModule(nn.Module):
    """Holds tables outside the state dict, and casts them afresh from their float64 source.

    So ``.double()`` gives full precision, and not float32 values widened.
    """

    def __init_subclass__(cls) -> None:
        for base in cls.__mro__:
            for name, kind in inspect.get_annotations(base).items():
                if kind is Tensor and not hasattr(cls, name):
                    setattr(cls, name, shortcut(name, "buffers"))

    def __init__(self) -> None:
        super().__init__()
        self._sources: dict[str, np.ndarray] = {}

    def register_table(self, name: str, values: np.ndarray) -> None:
        self._sources[name] = values
        self.register_buffer(name, _tensor(values, torch.get_default_dtype()), persistent=False)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        before = {name: self.get_buffer(name) for name in self._sources}
        super()._apply(fn, recurse)
        for name, values in self._sources.items():
            table = self.get_buffer(name)
            # On any change, since `to_empty` keeps no values and the loops trust their indices.
            if table is not before[name]:
                setattr(self, name, _tensor(values, table.dtype).to(table.device))
        return self


def _tensor(values: np.ndarray, real: torch.dtype) -> Tensor:
    if values.dtype.kind != "f":
        return torch.tensor(np.ascontiguousarray(values), dtype=torch.int64)
    # Rounding dust in place of a zero would make denormals, which are very slow.
    return torch.tensor(np.ascontiguousarray(np.where(abs(values) < 1e-18, 0, values)), dtype=real)
