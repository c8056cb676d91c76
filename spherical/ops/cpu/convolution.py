"""Hands a `Convolution` to its loop."""

from collections.abc import Callable, Sequence

from torch import Tensor

from spherical.ops.cpu.folded import CHUNK, PANEL, scratch_rows
from spherical.ops.cpu.launch import launch


def convolution(field: Tensor, spectrum: Tensor, tables: Sequence[Tensor]) -> Tensor:
    fit, fit_signs, fit_layout, back, back_signs, back_layout = tables
    (points, batch, inputs), (degrees, _, outputs) = field.shape, spectrum.shape
    result, spare = field.new_empty(points, batch, outputs), scratch_rows(fit) * PANEL
    launch(
        _convolution_loop,
        tasks=1,
        work=0,
        reals=(field.contiguous(), result, spectrum.contiguous(), fit, fit_signs, back, back_signs),
        integers=(fit_layout, back_layout),
        sizes=(batch, inputs, outputs, degrees, PANEL, CHUNK, spare),
        scratch=spare + degrees**2 * batch * (inputs + outputs),
    )
    return result


def _convolution_loop() -> Callable[..., None]:
    from spherical.ops.cpu.loops.convolution import convolution_loop

    return convolution_loop
