"""Products of scalar and tangent fields: to a grid, multiplied at each point, and back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from spherical.errors import SphericalError
from spherical.ops.cpu.products import ring_products
from spherical.ops.dispatch import Gradients, Operation
from spherical.ops.torch_private import has_hooks


@dataclass(frozen=True, slots=True)
class Side:
    """The fields that go in, or those that come out.

    Their channels fall into ``parts`` of equal width: so many ``scalars``, then each vector's
    gradient and curl part. On the grid, a vector's two parts are its south and east components.
    """

    parts: int
    scalars: int
    harmonics: int
    transforms: list[Any]
    """For scalars and for vectors, between coefficients and the grid in this side's direction."""
    rings: Sequence[Tensor]
    """The same transforms in the loop's form, or nothing if the grid has no such form."""

    def transformed(self, parts: Sequence[Tensor]) -> list[Tensor]:
        scalar, vector = self.transforms
        result = [scalar(part) for part in parts[: self.scalars]]
        for first in range(self.scalars, self.parts, 2):
            result += vector(torch.cat([*parts[first : first + 2]])).chunk(2)
        return result


@dataclass(slots=True)
class MultiplyFields(Operation):
    """Each of the ``terms`` (k, i, j) adds the product of components i and j to component k."""

    given: Side
    made: Side
    terms: Sequence[tuple[int, int, int]]
    width: int
    rectify: bool
    """Whether the scalars' negative values become zero first."""

    def check(self, *operands: Tensor) -> None:
        shape, rows = operands[0].shape, self.given.harmonics
        channels = self.given.parts * self.width
        if len(shape) != 3 or (shape[0], shape[2]) != (rows, channels):
            raise SphericalError(
                f"expected coefficients ({rows}, batch, {channels}), not {tuple(shape)}"
            )

    def with_torch(self, *operands: Tensor) -> Tensor:
        return torch.cat(self.made.transformed(self.products(operands[0])), dim=-1)

    def products(self, coefficients: Tensor) -> list[Tensor]:
        """Each component of the result, on the grid."""
        fields = self.given.transformed(coefficients.split(self.width, dim=-1))
        if self.rectify:
            fields[: self.given.scalars] = map(torch.relu, fields[: self.given.scalars])
        sums: dict[int, Tensor] = {}
        for k, i, j in self.terms:
            sums[k] = sums[k].addcmul(fields[i], fields[j]) if k in sums else fields[i] * fields[j]
        return [sums[k] for k in range(self.made.parts)]

    def suits_loop(self, *operands: Tensor) -> bool:
        transforms = *self.given.transforms, *self.made.transforms
        return bool(self.given.rings) and operands[0].numel() > 0 and not has_hooks(*transforms)

    def constants(self) -> Sequence[Tensor]:
        return self.given.rings[0], self.made.rings[0]

    def with_loop(self, *operands: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        # No field is kept: the backward loop makes them again, which beats storing them.
        return self._run(operands, [self.given, self.made], self.terms), operands

    def gradients_with_loop(
        self, gradient: Tensor, saved: Sequence[Tensor], needed: Sequence[bool]
    ) -> Gradients:
        # On a quadrature, the gradient is itself a sum of products of fields.
        first = self.given.parts
        terms = [(a, first + k, b) for k, i, j in self.terms for a, b in ((i, j), (j, i))]
        return (self._run([saved[0], gradient], [self.given, self.made, self.given], terms),)

    def _run(
        self, sources: Sequence[Tensor], sides: list[Side], terms: Sequence[tuple[int, int, int]]
    ) -> Tensor:
        tables = [table for side in sides for table in side.rings]
        shapes = [size for side in sides for size in (side.parts, side.scalars, side.harmonics)]
        flat = [index for term in terms for index in term]
        return ring_products(sources, tables, shapes, flat, self.rectify)
