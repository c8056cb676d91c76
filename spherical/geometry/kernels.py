"""Running Numba loops on CPU tensors.

Gathers in torch copy their input before anything is computed from it; a loop reads it in place.
Numba compiles on first use and keeps the result on disk. It needs no C compiler.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

# A smaller share of the work is not worth a thread.
VALUES_PER_THREAD = 2**19

Array = np.ndarray
Kernel = Callable[..., None]


def has_kernels(values: Tensor) -> bool:
    """Other devices, other precisions and traced graphs use torch's own operators."""
    eager = not torch.compiler.is_compiling()
    return eager and values.is_cpu and values.dtype in (torch.float32, torch.float64)


@cache
def compiled(loop: Kernel) -> Kernel:
    import numba

    return numba.njit(loop, cache=True, nogil=True, fastmath={"reassoc", "contract", "nsz"})


def launch(loop: Kernel, rows: int, work: int, *arguments: Tensor | int) -> None:
    """Call ``loop(start, stop, *arguments)`` over ``rows``, on as many threads as torch has."""
    kernel = compiled(loop)
    arrays = [a.detach().numpy() if isinstance(a, Tensor) else a for a in arguments]
    threads = min(torch.get_num_threads(), work // VALUES_PER_THREAD)
    if threads <= 1:
        return kernel(0, rows, *arrays)
    own, *others = pairwise(rows * share // threads for share in range(threads + 1))
    with ThreadPoolExecutor(len(others)) as pool:
        running = [pool.submit(kernel, *span, *arrays) for span in others]
        kernel(*own, *arrays)
    for future in running:
        future.result()
