"""Pointers from the addresses that a table of integers holds."""

from typing import Any

from numba import types

from spherical.ops.cpu.loops.simd import intrinsic


def _pointer_to(kind: Any) -> Any:
    def typed(_: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
            return builder.inttoptr(given[0], context.get_value_type(signature.return_type))

        return types.CPointer(kind)(types.int64), generate

    return intrinsic(typed)


reals_at, integers_at = _pointer_to(types.float32), _pointer_to(types.int64)
