"""Hands a `SoapDirections` to its loop."""

from collections.abc import Callable, Sequence

from torch import Tensor

from spherical.ops.cpu.launch import launch


def soap_directions(gradients: Tensor, tables: Sequence[Tensor], largest: int, work: int) -> Tensor:
    state, rates, layout = tables
    directions = gradients.new_empty(gradients.shape)
    launch(
        _soap_loop,
        tasks=len(layout),
        work=work,
        reals=(gradients.contiguous(), directions, state, rates),
        integers=(layout,),
        sizes=(largest,),
        scratch=2 * largest,
    )
    return directions


def _soap_loop() -> Callable[..., None]:
    from spherical.ops.cpu.loops.soap import soap_loop

    return soap_loop
