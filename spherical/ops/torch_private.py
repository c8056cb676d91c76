"""All that we need of torch and that it gives no public name."""

import ctypes
from collections.abc import Callable
from functools import cache
from operator import itemgetter
from typing import Any, Literal

import torch
from torch import nn
from torch.autograd import forward_ad
from torch.nn.modules import module as modules

# False for sparse tensors, and for the gradients of `is_grads_batched`.
has_storage = torch._C._has_storage
# ``torch.jit.is_tracing``, less two calls.
is_tracing = torch._C._is_tracing


def operators_are_watched() -> bool:
    """By a dispatch mode such as a counter, by ``torch.func``, or by forward-mode gradients."""
    return (
        torch._C._len_torch_dispatch_stack() > 0
        or torch._C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
    )


def has_hooks(*children: nn.Module) -> bool:
    """Whether calling any of these modules would run a hook, or code from ``Module.compile``."""
    for child in children:
        if child._forward_hooks or child._forward_pre_hooks:
            return True
        if child._backward_hooks or child._backward_pre_hooks or child._compiled_call_impl:
            return True
    return bool(modules._has_any_global_hook())


def shortcut(name: str, kind: Literal["buffers", "modules"]) -> Any:
    """A property for a module's member. Torch finds one only after the usual look-up has failed,
    which at batch 1 adds up. Where this fails, torch's way is still tried."""
    registry = f"_{kind}"

    def find(module: nn.Module) -> Any:
        try:
            return module.__dict__[registry][name]
        except KeyError:
            raise AttributeError(name) from None

    return property(find)


def buffers_shortcut(*names: str) -> Any:
    """The like for a tuple of buffers."""
    pick = itemgetter(*names)
    return property(lambda module: pick(module._buffers))


@cache
def openmp_team() -> tuple[Callable[..., None], Callable[[], None]] | None:
    """What starts a function on torch's other threads, and what waits for them; None without
    GNU OpenMP."""
    library = ctypes.CDLL(torch._C.__file__)
    if not hasattr(library, "GOMP_parallel_start"):
        return None
    return library.GOMP_parallel_start, library.GOMP_parallel_end
