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
    """A task is a panel. If ``panel`` names one, a task is an order or a ring of its ``step``."""
    coefficients, samples, between, table, factor, factor_of, roots, phases, ring_factors = reals
    source, term_of, order_layout, ring_layout = integers
    columns, rings, orders, halves, components, links, links_back, ring_step = sizes[:8]
    to_samples, weighted, panel, step = sizes[8:]
    by_order = table, (source, factor, links), (term_of, factor_of, links_back), order_layout
    by_ring = roots, phases, ring_factors, ring_layout, order_layout
    panels, steps, own_orders, own_rings = (
        (panel, panel + 1),
        (step, step + 1),
        (start, stop),
        (start, stop),
    )
    if panel < 0:
        panels, steps, own_orders, own_rings = (start, stop), (0, 2), (0, orders), (0, rings)
        between, scratch = scratch, scratch + rings * ring_step
    waves = between, ring_step, orders, halves, components
    for first in range(panels[0] * PANEL, panels[1] * PANEL, PANEL):
        width = min(PANEL, columns - first)
        for turn in range(*steps):
            if turn != to_samples:
                rows = coefficients + first, columns, width
                latitude_step(own_orders, rows, waves, scratch, by_order, rings, to_samples)
            else:
                rows = samples + first, columns, width
                longitude_step(own_rings, rows, waves, scratch, by_ring, to_samples, weighted)
