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


class _KeptScratch(threading.local):
    """Each thread's own space for small loops, to which an allocation would add a tenth."""

    def __init__(self) -> None:
        self.space = np.empty(KEPT_SCRATCH + LINE, np.float32)
        self.address = -(-self.space.ctypes.data // (4 * LINE)) * 4 * LINE


kept_scratch = _KeptScratch()


def empty(like: Tensor, *shape: int) -> Tensor:
    """``like.new_empty(shape)`` for float32. Faults on small pages can cost more than a loop."""
    count = math.prod(shape)
    if count < HUGE_FROM:
        return like.new_empty(shape)
    space = np.empty(count + LINE, np.float32)
    start = -space.ctypes.data // 4 % LINE
    return torch.from_numpy(space[start : start + count].reshape(shape))
