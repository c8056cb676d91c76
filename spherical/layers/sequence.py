"""A sequence of layers that runs its spin blocks together, and costs little to call."""

from typing import TypeGuard, TypeVar

import torch
from torch import Tensor, nn

from spherical.layers.spectral import ZonalFilter
from spherical.layers.spin import Block, SpinActivation
from spherical.ops.chain import Chain, Step
from spherical.ops.linear import ZonalStep
from spherical.ops.torch_private import has_hooks

Kind = TypeVar("Kind", bound=nn.Module)


class QuickSequential(nn.Sequential):
    """``nn.Sequential``, but a run of blocks, with any zonal filters after it, is one `Chain`.

    Other layers have their ``forward`` called directly, which tells at batch 1. If any layer has a
    hook, all are called as usual.
    """

    def forward(self, input: Tensor) -> Tensor:
        if torch.compiler.is_compiling() or has_hooks(*self):
            return super().forward(input)
        waiting: list[Step] = []
        values, spins = input, None
        for layer in self:
            if not waiting and not isinstance(layer, Block):
                values = layer.forward(values)
                continue
            steps, own_spins = _as_steps(layer)
            if waiting and not (steps and own_spins in (None, spins)):
                values, waiting = Chain(waiting, vetted=True).run(values), []
            if steps:
                waiting, spins = waiting + steps, own_spins or spins
            else:
                values = layer.forward(values)
        return Chain(waiting, vetted=True).run(values) if waiting else values


def _as_steps(layer: nn.Module) -> tuple[list[Step], torch.Size | None]:
    """No steps, unless all suit the loop; and the shape of an activation's waves."""
    if not _is_plain(layer, Block):
        return _filter_steps(layer), None
    mix, activation = layer.filter, layer.activation
    plain = _is_plain(activation, SpinActivation) and not has_hooks(mix, activation)
    if plain and (steps := _filter_steps(mix)):
        step = activation.step(layer.bias)
        if step.suits_loop():
            return [*steps, step], step.waves.shape
    return [], None


def _is_plain(layer: nn.Module, kind: type[Kind]) -> TypeGuard[Kind]:
    return getattr(layer.forward, "__func__", None) is kind.forward


def _filter_steps(mix: nn.Module) -> list[Step]:
    if type(mix) is not ZonalFilter or not _is_plain(mix, ZonalFilter):
        return []
    weight, gain = mix.weight, mix.gain
    weights = (weight,) if gain is None else (weight, gain)
    step = ZonalStep(weights, mix.interpolation, mix.degree_of)
    return [step] if step.suits_loop() else []
