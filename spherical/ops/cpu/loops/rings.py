"""`RingTransform` as a CPU loop: a panel of columns takes both steps before the next one starts.

Between the steps, a panel's waves are ``(rings, orders, halves, waves, components, columns)``.
"""

from typing import Any

from spherical.ops.cpu.loops.fft import PANEL
from spherical.ops.cpu.loops.latitudes import latitude_step
from spherical.ops.cpu.loops.longitudes import longitude_step
from spherical.ops.cpu.loops.simd import Pointer, jit


@jit
def ring_loop(
    start: int, stop: int, scratch: Pointer, reals: Any, integers: Any, sizes: Any
) -> None:
    """With ``shares`` of 0, a task is a panel. Otherwise it is a share of one step of one panel."""
    coefficients, samples, between, table, factor, factor_of, roots, phases, ring_factors = reals
    source, term_of, order_layout, ring_layout = integers
    columns, rings, orders, halves, components, links, links_back, ring_step = sizes[:8]
    to_samples, weighted, shares, panel, step = sizes[8:]
    by_order = table, (source, factor, links), (term_of, factor_of, links_back), order_layout
    by_ring = roots, phases, ring_factors, ring_layout
    if not shares:
        between, scratch = scratch, scratch + rings * ring_step
    waves = between, ring_step, orders, halves, components
    for task in range(start, stop):
        first, share = (panel * PANEL, task) if shares else (task * PANEL, 0)
        width, stride = min(PANEL, columns - first), max(shares, 1)
        for turn in range(step, step + 1 if shares else 2):
            if turn != to_samples:
                rows = coefficients + first, columns, width
                latitude_step(
                    (share, orders, stride), rows, waves, scratch, by_order, rings, to_samples
                )
            else:
                rows = samples + first, columns, width
                longitude_step(
                    (share, rings, stride),
                    rows,
                    waves,
                    scratch,
                    by_ring,
                    order_layout,
                    to_samples,
                    weighted,
                )
