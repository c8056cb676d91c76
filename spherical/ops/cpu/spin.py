"""Hands an `ActivateSpins` to its loops.

``tables`` has the waves and the floors, then those of each spin's synthesis and its analysis.
"""

from collections.abc import Callable, Sequence

from torch import Tensor

from spherical.ops.cpu.folded import CHUNK, scratch_rows
from spherical.ops.cpu.launch import Source, launch, operator

PANEL = 32


@operator
def spin_activation(
    values: Tensor, bias: Tensor, tables: Sequence[Tensor], points: int, rows: int,
    quadratic: bool, normalise: bool,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    """The result, and the scales that normalised it."""
    _, batch, channels = values.shape
    result = values.new_empty(rows, batch, channels)
    scales = values.new_empty(batch * channels + PANEL * tables[0].shape[1])
    # Twice, to fill the places of the backward loop's operands.
    reals = values, bias, result, scales, result, scales
    _launch(_activation_loop, reals, tables, points, rows, quadratic, normalise)
    return result, scales


@operator
def spin_activation_gradient(
    gradient: Tensor, saved: Sequence[Tensor], tables: Sequence[Tensor], points: int, rows: int,
    quadratic: bool, normalise: bool,
) -> Tensor:  # fmt: skip
    """``saved`` has the values and the bias, then, with ``normalise``, the result and scales."""
    d_values = gradient.new_empty(saved[0].shape)
    reals = *saved[:2], *saved[-2:], gradient, d_values
    _launch(_activation_gradient_loop, reals, tables, points, rows, quadratic, normalise)
    return d_values


def _launch(
    source: Source, reals: Sequence[Tensor], tables: Sequence[Tensor], points: int, rows: int,
    quadratic: bool, normalise: bool,
) -> None:  # fmt: skip
    (inputs, batch, channels), (bearings, components) = reals[0].shape, tables[0].shape
    width, blocks = channels // components, tables[2::3]
    held = 2 * bearings + 2 * components * (max(inputs, rows) + points)
    launch(
        source,
        tasks=-(-batch * width // PANEL),
        work=batch * width * (2 * components - 1) * points * (inputs + rows) // 4,
        reals=[*map(Tensor.contiguous, reals), *tables[:2], *blocks, *tables[3::3]],
        integers=tables[4::3],
        sizes=(batch * width, width, inputs, rows, points, quadratic, normalise),
        constants=(PANEL, CHUNK, bearings, components),
        scratch=PANEL * (held + max(map(scratch_rows, blocks))),
    )


def _activation_loop() -> Callable[..., None]:
    from spherical.ops.cpu.loops.spin import activation_loop

    return activation_loop


def _activation_gradient_loop() -> Callable[..., None]:
    from spherical.ops.cpu.loops.spin import activation_gradient_loop

    return activation_gradient_loop
