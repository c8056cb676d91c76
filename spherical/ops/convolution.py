"""Analysis, a zonal filter and synthesis, in turn."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from spherical.ops.cpu.convolution import convolution
from spherical.ops.dispatch import Operation
from spherical.ops.folded import Folded
from spherical.ops.torch_private import has_hooks

# Below this many multiplications in a transform, calling three modules costs as much as the work.
ONE_CALL_BELOW = 2**24


@dataclass(slots=True)
class Convolution(Operation):
    """Calls three modules. A small input with no gradients skips them, unless they have hooks."""

    analysis: Any
    mix: Any
    synthesis: Any
    zonal: bool
    """Whether ``mix`` multiplies each degree by its ``spectrum()``, and does nothing else."""
    spectrum: Tensor = field(init=False)
    tables: Sequence[Tensor] = field(init=False)

    def check(self, *operands: Tensor) -> None:
        """The modules check their own inputs, so `suits_loop` leaves a wrong shape to them."""

    def with_torch(self, *operands: Tensor) -> Tensor:
        fit, mix, back = self.analysis, self.mix, self.synthesis
        if torch.compiler.is_compiling() or has_hooks(fit, mix, back):
            return back(mix(fit(operands[0])))
        return back.forward(mix.forward(fit.forward(operands[0])))

    def suits_loop(self, *operands: Tensor) -> bool:
        if torch.is_grad_enabled():
            return False
        fit, mix, back, shape = self.analysis, self.mix, self.synthesis, operands[0].shape
        known = self.zonal and isinstance(fit, Folded) and isinstance(back, Folded)
        if not known or len(shape) != 3 or has_hooks(fit, mix, back):
            return False
        self.spectrum, self.tables = mix.spectrum(), fit.loop_tables + back.loop_tables
        count, inputs, outputs = self.spectrum.shape
        return (
            fit.shape == back.shape == (shape[0], count**2)
            and shape[2] == inputs
            and 0 < shape[1] * max(inputs, outputs) * fit.entries < ONE_CALL_BELOW
        )

    def constants(self) -> Sequence[Tensor]:
        return self.spectrum, self.tables[0], self.tables[3]

    def with_loop(self, *operands: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        return convolution(operands[0], self.spectrum, self.tables), ()
