"""The device, the memory and the threads that training needs."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import accumulate, chain

import psutil
import torch
from torch import Tensor

from spherical.errors import SphericalError
from spherical.limits import require_bytes
from spherical.models.modes import evaluating
from spherical.models.network import Network
from spherical.ops.cpu.threads import threads_for_loops_only
from spherical.training.settings import TrainingSettings

# Gradients and temporaries add about half as much again to what a forward pass keeps.
TEMPORARIES = 1.5
# If torch's own operators keep fewer values than this, they gain nothing from more threads.
THREADED_FROM = 2**17


def require_trainable(model: Network, settings: TrainingSettings) -> None:
    """Refuse settings that this model cannot honour on any machine."""
    projection = model.config.projection
    if settings.distortion and not (projection.flat and projection.sampling == "point"):
        raise SphericalError("distortion needs flat images, and the projection's sampling: point")
    if settings.distortion and model.task.dense:
        raise SphericalError("distortion would move the inputs away from their targets")


def has_device(name: str) -> bool:
    device = torch.device(name)
    backend = torch.get_device_module(device)
    return backend.is_available() and (device.index or 0) < backend.device_count()


def require_device(name: str) -> torch.device:
    if not has_device(name):
        raise SphericalError(f"device {name} is not available on this machine; use cpu")
    return torch.device(name)


def keep_freed_memory() -> None:
    """Spare each step thousands of page faults, a quarter of its time.

    glibc hands freed memory back to the system until it has seen a large block freed, which
    raises its threshold (see M_MMAP_THRESHOLD in mallopt(3)). Elsewhere this does nothing.
    """
    torch.empty(31 * 2**20, dtype=torch.uint8)


def require_memory(model: Network, batch_size: int) -> None:
    """Refuse a batch that would not fit on the model's device, judging from smaller ones there.

    A tiny batch overstates each item's share, as it may keep copies of weights that a larger
    one's CPU loops do without. So the batch grows for as long as that could change the verdict.
    """
    device = model.vertices.device
    # The optimiser keeps four copies of the weights.
    limit, fixed = total_memory(device), 16 * model.parameter_count()
    count, needed = 1, math.inf
    while True:
        kept, before = _bytes_kept(model, count), needed
        needed = fixed + TEMPORARIES * kept * batch_size / count
        if needed <= limit or needed > 0.98 * before or kept > limit / 32:
            break
        count = min(4 * count, batch_size)
    what = f"training on {device} with batch_size {batch_size} on this grid and at this width"
    require_bytes(what, needed, limit)


def total_memory(device: torch.device) -> int:
    if device.type == "cpu":
        return psutil.virtual_memory().total
    if device.type == "mps":
        return torch.mps.recommended_max_memory()
    return torch.accelerator.get_memory_info(device)[1]


def sharing_threads(model: Network, batch_size: int) -> AbstractContextManager[None]:
    """Leave the threads to the CPU loops, if those do nearly all of this model's work.

    Each of torch's operators waits for all of its threads, which takes long while another
    program has one of their cores. The choice is counted and not timed, so that results repeat.
    """
    if torch.get_num_threads() == 1 or not model.vertices.is_cpu:
        return nullcontext()
    # Back to the field, so that frozen layers count too.
    totals = accumulate(_values_kept_by_torch(_trial(model, batch_size, to_field=True)))
    threaded = any(total >= THREADED_FROM for total in totals)
    return nullcontext() if threaded else threads_for_loops_only()


def _bytes_kept(model: Network, count: int) -> int:
    """For the backward pass, beyond the model's own weights and tables."""
    storages = set()

    def note(tensor: Tensor) -> Tensor:
        storages.add(tensor.untyped_storage())
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        _trial(model, count)
    own = {tensor.untyped_storage() for tensor in chain(model.parameters(), model.buffers())}
    return sum(storage.nbytes() for storage in storages - own)


def _values_kept_by_torch(result: Tensor) -> Iterator[int]:
    """Torch's own nodes show their saved tensors as attributes; those of the loops do not."""
    waiting, seen = [result.grad_fn], set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
            saved = (getattr(node, name) for name in dir(node) if name.startswith("_saved_"))
            yield from (value.numel() for value in saved if isinstance(value, Tensor))


def _trial(model: Network, count: int, to_field: bool = False) -> Tensor:
    field = model.vertices.new_zeros(len(model.grid), count, model.config.width)
    with torch.enable_grad(), evaluating(model):
        return model.from_field(field.requires_grad_(to_field))
