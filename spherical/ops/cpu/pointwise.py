"""Hands `gelu` or a `Standardise` to its loop. One loop serves for both directions."""

from collections.abc import Callable

from torch import Tensor

from spherical.ops.cpu.launch import launch, operator

VALUES_PER_TASK, COLUMNS_PER_TASK = 4096, 256
# A value takes about as long as this many multiplications in a product.
WORK_PER_VALUE = 16


@operator
def gelu(values: Tensor, gradient: Tensor | None) -> Tensor:
    """Given the result's ``gradient``, the values' gradient in place of the result."""
    values, result, count = values.contiguous(), values.new_empty(values.shape), values.numel()
    launch(
        _gelu_loop,
        tasks=-(-count // VALUES_PER_TASK),
        work=WORK_PER_VALUE * count,
        reals=(values, values if gradient is None else gradient.contiguous(), result),
        integers=(),
        sizes=(count, VALUES_PER_TASK, gradient is not None),
    )
    return result


@operator
def standardise(field: Tensor, shares: Tensor, floor: float) -> tuple[Tensor, Tensor]:
    """The result, and each column's mean and scale."""
    moments = field.new_full((2, field[0].numel()), floor)
    return _standardise(field, field, moments, shares, back=False), moments


@operator
def standardise_gradient(
    gradient: Tensor, field: Tensor, moments: Tensor, shares: Tensor
) -> Tensor:
    return _standardise(gradient, field, moments, shares, back=True)


def _standardise(
    gradient: Tensor, field: Tensor, moments: Tensor, shares: Tensor, back: bool
) -> Tensor:
    result, columns = field.new_empty(field.shape), moments.shape[1]
    launch(
        _standardise_loop,
        tasks=-(-columns // COLUMNS_PER_TASK),
        work=WORK_PER_VALUE * field.numel(),
        reals=(*map(Tensor.contiguous, (field, gradient, moments, shares)), result),
        integers=(),
        sizes=(len(field), columns, COLUMNS_PER_TASK, back),
        scratch=2 * COLUMNS_PER_TASK,
    )
    return result


def _gelu_loop() -> Callable[..., None]:
    from spherical.ops.cpu.loops.pointwise import gelu_loop

    return gelu_loop


def _standardise_loop() -> Callable[..., None]:
    from spherical.ops.cpu.loops.pointwise import standardise_loop

    return standardise_loop
