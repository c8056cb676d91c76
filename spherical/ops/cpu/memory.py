"""Space for a loop to write to."""

import math
import threading

import numpy as np
import torch
from torch import Tensor

# From this many values on, NumPy asks Linux for huge pages, which torch does not.
HUGE_FROM = 2**20
LINE = 16
KEPT_SCRATCH = 2**18


def _on_a_line(count: int) -> np.ndarray:
    """Space for so many values, which starts on a cache line."""
    space = np.empty(count + LINE, np.float32)
    start = -space.ctypes.data // 4 % LINE
    return space[start : start + count]


class _KeptScratch(threading.local):
    """Each thread's own space for small loops, to which an allocation would add a tenth."""

    def __init__(self) -> None:
        self.space = _on_a_line(KEPT_SCRATCH)
        self.address = self.space.ctypes.data


kept_scratch = _KeptScratch()


def empty(like: Tensor, *shape: int) -> Tensor:
    """``like.new_empty(shape)`` for float32. Faults on small pages can cost more than a loop."""
    count = math.prod(shape)
    if count < HUGE_FROM:
        return like.new_empty(shape)
    return torch.from_numpy(_on_a_line(count).reshape(shape))
