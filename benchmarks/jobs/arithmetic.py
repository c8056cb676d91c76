"""How near a training step comes to the speed of a plain matrix product."""

from functools import partial
from statistics import median
from timeit import repeat

import torch
from torch.utils.flop_counter import FlopCounterMode

import spherical
from benchmarks.jobs import Call


def share_of_peak() -> dict[str, float]:
    """Matrix-product arithmetic in a forward and backward pass, against the quickest product.

    The counter sees torch's operators, so it counts the arithmetic that they would need.
    """
    from spherical.training.resources import keep_freed_memory

    keep_freed_memory()
    square, rows = torch.randn(1024, 1024), torch.randn(4096, 128)
    layer = spherical.layers.PointwiseLinear(128, 128, False)
    with torch.no_grad():
        products = {1024**3: partial(torch.mm, square, square), 4096 * 128**2: partial(layer, rows)}
        peak = max(2 * work / _seconds(call) for work, call in products.items())
    shares = {"peak_gflops": peak / 1e9}
    for name in ("spectral", "sola", "exact"):
        step = partial(_train_step, spherical.make_model(name))
        with FlopCounterMode(display=False) as counter:
            step()
        shares[name] = counter.get_total_flops() / _seconds(step) / peak
    return shares


def _train_step(model: "spherical.Network") -> None:
    model(torch.rand(128, len(model.grid))).sum().backward()


def _seconds(call: Call) -> float:
    return median(repeat(call, number=1, repeat=15))
