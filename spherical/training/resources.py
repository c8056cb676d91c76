"""The device and the memory that training needs."""

import psutil
import torch
from torch import Tensor

from spherical.errors import SphericalError
from spherical.limits import require_bytes
from spherical.models.modes import evaluating
from spherical.models.network import Network
from spherical.training.settings import TrainingSettings


def require_trainable(model: Network, settings: TrainingSettings) -> None:
    """Refuse settings that this model or this machine cannot honour, before any work."""
    require_device(settings.device)
    projection = model.config.projection
    if settings.distortion and not (projection.flat and projection.sampling == "point"):
        raise SphericalError("distortion needs flat images, and the projection's sampling: point")
    if settings.distortion and model.task.dense:
        raise SphericalError("distortion would move the inputs away from their targets")
    require_memory(model, settings.batch_size)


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
    """Refuse a batch whose activations would not fit, judging from two tiny batches."""
    per_item = _bytes_kept_for_backward(model, 2) - _bytes_kept_for_backward(model, 1)
    # Gradients and temporaries add about half as much again; the optimiser keeps four copies.
    needed = 1.5 * per_item * batch_size + 16 * model.parameter_count()
    what = f"training with batch_size {batch_size} on this grid and at this width"
    require_bytes(what, needed, psutil.virtual_memory().total)


def _bytes_kept_for_backward(model: Network, count: int) -> int:
    sizes = {}

    def note(tensor: Tensor) -> Tensor:
        sizes[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    watching = torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor)
    with torch.enable_grad(), evaluating(model), watching:
        model.from_field(model.vertices.new_zeros(len(model.grid), count, model.config.width))
    return sum(sizes.values())
