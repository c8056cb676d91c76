"""Modules whose tables are too large to keep in float64, and are computed again when cast."""

from collections.abc import Callable, Hashable
from contextvars import ContextVar
from typing import Any, NamedTuple, Self, TypeVar
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor, nn

from spherical.ops.torch_private import shortcut


class Place(NamedTuple):
    dtype: torch.dtype
    device: torch.device

    @property
    def precision(self) -> type:
        """The NumPy type in which to gather a table."""
        return np.float64 if self.dtype == torch.float64 else np.float32


class Fixed(nn.Module):
    """Holds tables for one precision and device. It never changes, so layers can share it."""

    def __init__(self, place: Place) -> None:
        super().__init__()
        self.place = place

    def keep(self, name: str, values: np.ndarray) -> None:
        """Takes ``values`` over, with no copy if it can."""
        table = torch.from_numpy(np.ascontiguousarray(values))
        if table.is_floating_point():
            table = table.to(self.place.dtype)
            # Rounding dust in place of a zero would make denormals, which are very slow.
            torch.hardshrink(table, 1e-18, out=table)
        self.register_buffer(name, table.to(self.place.device), persistent=False)


Kind = TypeVar("Kind", bound=Fixed)
_in_use: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()


@torch.inference_mode(False)
def shared(kind: Callable[..., Kind], place: Place, *arguments: Hashable) -> Kind:
    """``kind(place, *arguments)``, or the same from before if something still holds it."""
    key = kind, place, arguments
    if (module := _in_use.get(key)) is None:
        module = _in_use[key] = kind(place, *arguments)
    return module


_precision: ContextVar[torch.dtype | None] = ContextVar("precision", default=None)


def built_in(dtype: torch.dtype, make: Callable[..., nn.Module], *arguments: Any) -> nn.Module:
    """``make(*arguments).to(dtype)``, without first computing its tables in float32."""
    token = _precision.set(dtype)
    try:
        return make(*arguments).to(dtype)
    finally:
        _precision.reset(token)


class Recomputed(nn.Module):
    """Runs ``kind(place, *arguments)``, and builds it again for each new precision or device."""

    fixed = shortcut("fixed", "modules")

    def __init__(self, kind: Callable[..., Fixed], *arguments: Hashable) -> None:
        super().__init__()
        self.kind, self.arguments = kind, arguments
        default = torch.empty(0, dtype=_precision.get())
        self.fixed = shared(kind, Place(default.dtype, default.device), *arguments)

    def forward(self, *operands: Tensor | None) -> Tensor:
        # Layers share it, so it is no place for a hook.
        return self.fixed.forward(*operands)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        dtype, device = self.fixed.place
        moved = fn(torch.empty(0, dtype=dtype, device=device))
        if (place := Place(moved.dtype, moved.device)) != self.fixed.place:
            # First, so that the two sets of tables are never held at once.
            del self.fixed
            self.fixed = shared(self.kind, place, *self.arguments)
        return self
