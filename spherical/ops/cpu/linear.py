"""Hands a `DegreeMap` to its loops. Degree l has 2l + 1 equal shares of the rows."""

from collections.abc import Callable

from torch import Tensor

from spherical.ops.cpu.launch import Source, launch, operator

ROWS_PER_TASK = 96


@operator
def map_degrees(values: Tensor, weights: Tensor) -> Tensor:
    result = values.new_empty(*values.shape[:-1], weights.shape[2])
    _launch(_map_loop, (values.contiguous(), result, weights.contiguous()), weights.shape[0])
    return result


@operator
def map_degrees_weight_gradient(values: Tensor, gradient: Tensor, degrees: int) -> Tensor:
    shape = degrees, values.shape[-1], gradient.shape[-1]
    count = degrees * shape[1] * shape[2]
    sums = _launch(_weight_loop, (values.contiguous(), gradient.contiguous()), degrees, count)
    return sums.view(shape)


def _launch(source: Source, reals: tuple[Tensor, ...], degrees: int, sums: int = 0) -> Tensor:
    inputs, outputs = reals[0].shape[-1], reals[1].shape[-1]
    rows = reals[0].numel() // inputs
    return launch(
        source,
        tasks=-(-rows // ROWS_PER_TASK),
        work=rows * inputs * outputs,
        reals=reals,
        integers=(),
        sizes=(degrees, rows // degrees**2, inputs, outputs, ROWS_PER_TASK),
        scratch=sums,
        sums=sums,
    )


def _map_loop() -> Callable[..., None]:
    from spherical.ops.cpu.loops.linear import map_loop

    return map_loop


def _weight_loop() -> Callable[..., None]:
    from spherical.ops.cpu.loops.linear import weight_gradient_loop

    return weight_gradient_loop
