"""A sequence of layers that runs its spin blocks together."""

from typing import TypeGuard, TypeVar

import torch
from torch import Tensor, nn

from spherical.layers.spectral import ZonalFilter
from spherical.layers.spin import Block, SpinActivation
from spherical.ops.chain import Chain, Step
from spherical.ops.linear import ZonalStep
from spherical.ops.torch_private import has_hooks

Kind = TypeVar("Kind", bound=nn.Module)


class BlockSequence(nn.Sequential):
    """``nn.Sequential``, but a run of blocks, with any zonal filters after it, is one `Chain`.

    A layer that has a hook, or whose ``forward`` was replaced, is called as usual.
    """

    def forward(self, input: Tensor) -> Tensor:
        if torch.compiler.is_compiling():
            return super().forward(input)
        values, waiting, spins = input, list[Step](), None
        for layer in self:
            steps, own_spins = _as_steps(layer)
            if waiting and not (steps and own_spins in (None, spins)):
                values, waiting = Chain(waiting, vetted=True).run(values), []
            if steps and (waiting or own_spins):
                waiting, spins = waiting + steps, own_spins or spins
            else:
                values = layer(values)
        return Chain(waiting, vetted=True).run(values) if waiting else values


def _as_steps(layer: nn.Module) -> tuple[list[Step], torch.Size | None]:
    """No steps, unless all suit the loop; and the shape of an activation's waves."""
    if _is_plain(layer, Block):
        mix, activation = layer.filter, layer.activation
        if (steps := _filter_steps(mix)) and _is_plain(activation, SpinActivation):
            step = activation.step(layer.bias)
            if step.suits_loop():
                return [*steps, step], step.waves.shape
    return _filter_steps(layer), None


def _is_plain(layer: nn.Module, kind: type[Kind]) -> TypeGuard[Kind]:
    return getattr(layer.forward, "__func__", None) is kind.forward and not has_hooks(layer)


def _filter_steps(mix: nn.Module) -> list[Step]:
    if type(mix) is not ZonalFilter or not _is_plain(mix, ZonalFilter):
        return []
    weight, gain = mix.weight, mix.gain
    weights = (weight,) if gain is None else (weight, gain)
    step = ZonalStep(weights, mix.interpolation, mix.degree_of)
    return [step] if step.suits_loop() else []
