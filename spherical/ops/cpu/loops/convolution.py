"""A whole `Convolution` as one call, for inputs so small that calls cost more than work."""

from typing import Any

from spherical.ops.cpu.loops.folded import folded_loop
from spherical.ops.cpu.loops.linear import map_loop
from spherical.ops.cpu.loops.simd import Pointer, jit


@jit
def convolution_loop(
    start: int, stop: int, scratch: Pointer, reals: Any, integers: Any, sizes: Any
) -> None:
    field, result, spectrum = reals[:3]
    batch, inputs, outputs, degrees, panel, chunk, spare = sizes
    rows, before, after = degrees * degrees * batch, batch * inputs, batch * outputs
    given = scratch + spare
    mixed = given + rows * inputs
    operands, shape = (field, given, reals[3], reals[4]), (before, panel, chunk, 1)
    folded_loop(0, -(-before // panel), scratch, operands, (integers[0],), shape)
    shares = degrees, batch, inputs, outputs, rows
    map_loop(0, 1, scratch, (given, mixed, spectrum), (), shares)
    operands, shape = (mixed, result, reals[5], reals[6]), (after, panel, chunk, 0)
    folded_loop(0, -(-after // panel), scratch, operands, (integers[1],), shape)
