"""Hands a `RingTransform` to its loop."""

from collections.abc import Callable, Sequence
from itertools import product

from torch import Tensor

from spherical.ops.cpu.launch import launch
from spherical.ops.cpu.memory import empty
from spherical.ops.cpu.threads import thread_count

# As in the loop, which is not imported until it has to be compiled.
PANEL = 16


class RingLoop:
    """One transform's tables, in float32 on the CPU. `LegendreStep` and `Circles` describe them."""

    def __init__(
        self,
        reals: Sequence[Tensor],
        integers: Sequence[Tensor],
        points: int,
        longest_ring: int,
        shape: tuple[int, int, int, int],
    ) -> None:
        rings, orders, halves, components = shape
        self.reals, self.integers = reals, integers
        self.rows, self.tasks = (components * orders**2, components * points), (orders, rings)
        # An odd number of cache lines, so that the rings do not compete for places in the cache.
        ring_step = (2 * orders * halves * components + 1) * PANEL
        self.sizes = *shape, integers[0].shape[1], integers[1].shape[1], ring_step
        self.waves = rings * ring_step
        self.scratch = max(4 * longest_ring, 2 * (2 * orders + 4 + rings) * components) * PANEL
        self.work = PANEL * components * rings * orders**2

    def __call__(self, values: Tensor, to_samples: bool, weighted: bool) -> Tensor:
        values, rows = values.contiguous(), self.rows[to_samples]
        result = empty(values, rows, *values.shape[1:])
        columns = result.numel() // rows
        ends, panels = (values, result) if to_samples else (result, values), -(-columns // PANEL)
        sizes = columns, *self.sizes, to_samples, weighted
        # Whole panels keep the waves in one core's cache, but may leave other threads idle.
        if -panels % thread_count() <= panels // 4:
            self._launch(panels, panels, (*ends, result), (*sizes, -1, 0), self.waves)
            return result
        waves = empty(values, self.waves)
        for panel, step in product(range(panels), range(2)):
            self._launch(
                self.tasks[step == to_samples], 1, (*ends, waves), (*sizes, panel, step), 0
            )
        return result

    def _launch(
        self, tasks: int, panels: int, reals: Sequence[Tensor], sizes: tuple[int, ...], waves: int
    ) -> None:
        work, scratch = panels * self.work, waves + self.scratch
        launch(_ring_loop, tasks, work, (*reals, *self.reals), self.integers, sizes, scratch)


def _ring_loop() -> Callable[..., None]:
    from spherical.ops.cpu.loops.rings import ring_loop

    return ring_loop
