"""Linear maps of the channels of many rows, which a BLAS does slowly when channels are few."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from spherical.errors import SphericalError
from spherical.ops.algebra import mix_first_axis
from spherical.ops.cpu.chain import Record, filter_record
from spherical.ops.cpu.linear import map_degrees, map_degrees_weight_gradient
from spherical.ops.dispatch import Gradients, Operation

# Fewer multiplications than this are not worth calling the loop.
LOOP_FROM = 2**17
# From this many weights in a matrix, it leaves the cache and a BLAS does better.
LOOP_BELOW = 2**15
# Up to this many values, copying the weights for every harmonic beats a product for each degree.
COPY_WEIGHTS_UP_TO = 2**16


@dataclass(slots=True)
class DegreeMap(Operation):
    """``y[l, m] = x[l, m] @ W[l]``, for the operands x and W."""

    degree_of: Tensor

    def check(self, *operands: Tensor) -> None:
        degrees, inputs, _ = operands[1].shape
        _require_coefficients(operands[0].shape, degrees, inputs)

    def with_torch(self, *operands: Tensor) -> Tensor:
        values, spectrum = operands
        count = spectrum.shape[0]
        if count * spectrum.numel() <= COPY_WEIGHTS_UP_TO:
            return values.bmm(spectrum.index_select(0, self.degree_of))
        degrees = values.split([2 * degree + 1 for degree in range(count)])
        return torch.cat([x @ w for x, w in zip(degrees, spectrum.unbind(), strict=True)])

    def suits_loop(self, *operands: Tensor) -> bool:
        return _suits_loop(operands[0], outputs=operands[1].shape[2])

    def with_loop(self, *operands: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        return map_degrees(*operands), operands

    def gradients_with_loop(
        self, gradient: Tensor, saved: Sequence[Tensor], needed: Sequence[bool]
    ) -> Gradients:
        return _gradients(gradient, saved[0], saved[1], needed[0])


@dataclass(slots=True)
class ZonalStep:
    """A `DegreeMap` by a `zonal_spectrum`, as a step of a `Chain`."""

    weights: tuple[Tensor, ...]
    """The matrices, and the gains if there are any."""
    interpolation: Tensor
    degree_of: Tensor

    def checked(self, shape: Sequence[int]) -> tuple[int, int, int]:
        _, inputs, outputs = self.weights[0].shape
        _require_coefficients(shape, self.interpolation.shape[0], inputs)
        return shape[0], shape[1], outputs

    def with_torch(self, values: Tensor, *weights: Tensor) -> Tensor:
        return DegreeMap(self.degree_of)(values, zonal_spectrum(self.interpolation, *weights))

    def suits_loop(self) -> bool:
        (count, inputs, outputs), knots = self.weights[0].shape, self.interpolation.shape[1]
        if len(self.weights) == 1:
            return count == knots and inputs * outputs < LOOP_BELOW
        fits = count == 1 and self.weights[1].shape == (knots, outputs)
        return fits and inputs * outputs < LOOP_BELOW

    def constants(self) -> Sequence[Tensor]:
        return (self.interpolation,)

    def record(self, *weights: Tensor) -> Record:
        return filter_record(self.interpolation, *weights)


def zonal_spectrum(interpolation: Tensor, weight: Tensor, gain: Tensor | None = None) -> Tensor:
    """A matrix for each degree, from a matrix or a gain at each knot."""
    weight = weight if gain is None else weight * gain[:, None]
    degrees, knots = interpolation.shape
    return mix_first_axis(interpolation, weight) if knots < degrees else weight


class ChannelMap(Operation):
    """``torch.nn.functional.linear``. To the loops, it is a `DegreeMap` with one degree."""

    def check(self, *operands: Tensor) -> None:
        shape, (_, inputs) = operands[0].shape, operands[1].shape
        if not shape or shape[-1] != inputs:
            raise SphericalError(f"expected {inputs} channels last, not shape {tuple(shape)}")

    def with_torch(self, *operands: Tensor) -> Tensor:
        return functional.linear(*operands)

    def suits_loop(self, *operands: Tensor) -> bool:
        return _suits_loop(operands[0], outputs=operands[1].shape[0])

    def with_loop(self, *operands: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        values, weight, *bias = operands
        result = map_degrees(values, weight.T[None])
        return result.add_(*bias) if bias else result, operands

    def gradients_with_loop(
        self, gradient: Tensor, saved: Sequence[Tensor], needed: Sequence[bool]
    ) -> Gradients:
        values, weight, *bias = saved
        d_values, d_weights = _gradients(gradient, values, weight.T[None], needed[0])
        return d_values, d_weights[0].T, *(gradient.sum_to_size(b.shape) for b in bias)


def _require_coefficients(shape: Sequence[int], degrees: int, channels: int) -> None:
    if len(shape) != 3 or shape[0] != degrees**2 or shape[2] != channels:
        raise SphericalError(
            f"expected coefficients ({degrees**2}, batch, {channels}), not {tuple(shape)}"
        )


def _suits_loop(values: Tensor, outputs: int) -> bool:
    return values.numel() * outputs >= LOOP_FROM and values.shape[-1] * outputs < LOOP_BELOW


def _gradients(
    gradient: Tensor, values: Tensor, weights: Tensor, for_values: bool
) -> tuple[Tensor | None, Tensor]:
    gradient = gradient.contiguous()
    d_values = map_degrees(gradient, weights.mT) if for_values else None
    return d_values, map_degrees_weight_gradient(values, gradient, weights.shape[0])
