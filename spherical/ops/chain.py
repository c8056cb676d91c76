"""Zonal filters and activations of spins in a row, which a loop runs on a few items at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from spherical.ops.cpu.chain import Plan, chain, chain_gradients, make_plan
from spherical.ops.dispatch import Gradients, Operation
from spherical.ops.linear import ZonalStep
from spherical.ops.spin import ActivateSpins

Step = ZonalStep | ActivateSpins


@dataclass(slots=True)
class Chain(Operation):
    """The operands are coefficients, and then each step's weights."""

    steps: list[Step]
    """At least one is an activation, and all activations have the same spins."""
    vetted: bool = False
    """Whether each step has already said that it `suits_loop`."""
    shape: tuple[int, ...] = field(init=False)
    keep: bool = field(init=False)
    sizes: list[int] = field(init=False)

    def run(self, values: Tensor) -> Tensor:
        self.keep = torch.is_grad_enabled()
        return self(values, *[weight for step in self.steps for weight in step.weights])

    def check(self, *operands: Tensor) -> None:
        shape: tuple[int, ...] = operands[0].shape
        for step in self.steps:
            shape = step.checked(shape)
        self.shape = shape

    def with_torch(self, *operands: Tensor) -> Tensor:
        values = operands[0]
        for step, weights in self._with_weights(operands):
            values = step.with_torch(values, *weights)
        return values

    def suits_loop(self, *operands: Tensor) -> bool:
        suited = self.vetted or all(step.suits_loop() for step in self.steps)
        return suited and operands[0].numel() > 0

    def constants(self) -> Sequence[Tensor]:
        return [table for step in self.steps for table in step.constants()]

    def with_loop(self, *operands: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        held = [*map(Tensor.contiguous, operands)]
        plan = self._plan(held)
        self.sizes = plan.sizes
        result, stages = chain(held[0], plan, self.shape, self.keep)
        return result, (*operands, stages)

    def gradients_with_loop(
        self, gradient: Tensor, saved: Sequence[Tensor], needed: Sequence[bool]
    ) -> Gradients:
        values, *weights, stages = held = [*map(Tensor.contiguous, saved)]
        # The sizes are the forward pass's, since the count of threads may have changed.
        records = self._plan(held).records
        d_values, sums = chain_gradients(gradient, stages, records, self.sizes, values.shape)
        parts = sums.split_with_sizes([weight.numel() for weight in weights])
        return d_values, *map(Tensor.view_as, parts, weights)

    def _plan(self, operands: Sequence[Tensor]) -> Plan:
        """It holds the addresses of ``operands``, which must be contiguous and outlive it."""
        records = [step.record(*weights) for step, weights in self._with_weights(operands)]
        waves = next(step.waves for step in self.steps if isinstance(step, ActivateSpins))
        return make_plan(records, self.shape[1], waves)

    def _with_weights(self, operands: Sequence[Tensor]) -> Iterator[tuple[Step, Sequence[Tensor]]]:
        end = 1
        for step in self.steps:
            start, end = end, end + len(step.weights)
            yield step, operands[start:end]
