"""What probing a model costs. It is counted and not timed, so that results repeat."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from spherical.analysis.probing import call
from spherical.data.values import slices
from spherical.models.network import Network

# What a copy of a model may take while it is built and run. Torch, the model itself and the
# cached grids need the rest of 4 GB.
MEMORY_BYTES = 5 * 2**29
# A probe computes about so many values in all, which takes some tens of seconds on one core.
WORK_VALUES = 2**31
# Building a table takes several times its size, and so does running a layer on its output.
BUILDING, RUNNING = 4, 5


class Cost(NamedTuple):
    """Of one input's pass through a body, in values."""

    total: int
    widest: int

    @classmethod
    def of(cls, model: Network) -> "Cost":
        field = torch.zeros(len(model.grid), 1, model.config.width)
        sizes = [field.numel(), model.task.outputs * (len(field) if model.task.dense else 1)]

        def note(_module: nn.Module, _inputs: Any, output: Any) -> None:
            if isinstance(output, Tensor):
                sizes.append(output.numel())

        hooks = [part.register_forward_hook(note) for part in model.body.modules()]
        try:
            call(model.body, field)
        finally:
            for hook in hooks:
                hook.remove()
        return cls(sum(sizes), max(sizes))

    def affordable(self, passes: float, least: int = 1) -> int:
        """How many inputs a probe may take, if it needs so many passes of each."""
        return max(least, int(WORK_VALUES / (passes * self.total)))

    def chunks(self, count: int, refinement: float = 1) -> Iterator[slice]:
        return slices(count, int(self.widest * refinement))

    def fits(self, tables: float, refinement: float = 1) -> bool:
        """Whether one input can pass, in float64, through a copy with tables of so many bytes."""
        running = tables + RUNNING * 8 * self.widest * refinement
        return max(BUILDING * tables, running) <= MEMORY_BYTES


def table_bytes(module: nn.Module) -> int:
    return sum(tensor.nbytes for tensor in chain(module.parameters(), module.buffers()))


def transform_passes(band: int) -> float:
    """A pass in which each layer's output is analysed, counted in plain passes."""
    return 2 + band / 8
