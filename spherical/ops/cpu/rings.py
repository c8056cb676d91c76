"""Hands a `RingTransform` to its loop."""

from collections.abc import Callable, Sequence
from itertools import product

import torch
from torch import Tensor

from spherical.ops.cpu.launch import WORK_PER_THREAD, launch, operator

# As in the loop, which is not imported until it has to be compiled.
PANEL = 16


@operator
def ring_transform(
    values: Tensor, tables: Sequence[Tensor], shape: Sequence[int], to_samples: bool, weighted: bool
) -> Tensor:
    points, longest, rings, orders, halves, components, links, links_back = shape
    rows = components * (points if to_samples else orders**2)
    values, result = values.contiguous(), values.new_empty(rows, *values.shape[1:])
    columns = result.numel() // rows
    # An odd number of cache lines, so that the rings do not compete for places in the cache.
    ring_step = (2 * orders * halves * components + 1) * PANEL
    own = max(4 * longest, 8 * (orders + 2) * components) * PANEL
    ends = (values, result) if to_samples else (result, values)
    sizes = columns, rings, orders, halves, components, links, links_back, ring_step
    work, panels = PANEL * components * rings * orders**2, -(-columns // PANEL)
    threads = min(torch.get_num_threads(), work // WORK_PER_THREAD)

    def run(tasks: int, work: int, between: Tensor, scratch: int, *share: int) -> None:
        reals = *ends, between, *tables[:6]
        launch(
            _ring_loop,
            tasks,
            work,
            reals,
            tables[6:],
            (*sizes, to_samples, weighted, *share),
            scratch,
        )

    if threads < 2 or -panels % threads <= panels // 4:
        run(panels, panels * work, result, rings * ring_step + own, 0, 0, 0)
        return result
    between = values.new_empty(rings * ring_step)
    for panel, step in product(range(panels), range(2)):
        run(threads, work, between, own, threads, panel, step)
    return result


def _ring_loop() -> Callable[..., None]:
    from spherical.ops.cpu.loops.rings import ring_loop

    return ring_loop
