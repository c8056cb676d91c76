"""Transposing a small matrix."""

from spherical.ops.cpu.loops.product import Rows
from spherical.ops.cpu.loops.simd import jit


@jit
def transpose(source: Rows, target: Rows, rows: int, columns: int) -> None:
    """``source`` has so many rows and columns. Each is a pointer and the step between its rows."""
    for row in range(rows):
        given, made = source[0] + row * source[1], target[0] + row
        for column in range(columns):
            made[column * target[1]] = given[column]
