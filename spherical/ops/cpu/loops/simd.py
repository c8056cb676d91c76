"""Vector registers and pointers for Numba, whose own vectoriser cannot keep a tile in registers.

Vectors hold float32, and take ``+ - * /`` with each other and with scalars. No bounds are checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_jitable, register_model

from spherical.ops.cpu.numba_private import FrontEnd, NeverInlined
from spherical.ops.cpu.target import LANES

Pointer = Any
Lanes = Any
jit = register_jitable(error_model="numpy", pipeline_class=FrontEnd)
inlined = register_jitable(error_model="numpy", pipeline_class=FrontEnd, forceinline=True)
# Inside a large caller, a short inner loop runs out of registers for its pointers.
separate = register_jitable(error_model="numpy", pipeline_class=NeverInlined)
# An intrinsic is called without its first parameter, which its own annotations do not tell.
intrinsic: Any = extending.intrinsic
_INT = ir.IntType(32)
# Not strict, or a lambda would need the annotations of the function that returns it.
_INLINE: Any = {"jit_options": {"forceinline": True, "pipeline_class": FrontEnd}, "strict": False}


class Vector(types.Type):
    def __init__(self, count: int) -> None:
        self.count, self.llvm = count, ir.VectorType(ir.FloatType(), count)
        super().__init__(f"v{count}f32")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, kind.llvm)


def _emit(result: Any, kinds: tuple[Any, ...], body: Callable[..., Any]) -> tuple[Any, Any]:
    """An intrinsic's signature and code. Where the result is a vector, scalars are broadcast."""

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        values = list(given)
        for at, kind in enumerate(kinds):
            if isinstance(result, Vector) and isinstance(kind, types.Float):
                values[at] = _splat(
                    builder, context.cast(builder, values[at], kind, types.float32), result.count
                )
        return body(builder, *values)

    return result(*kinds), generate


def _splat(builder: Any, value: Any, count: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, count)(None), value, _INT(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_INT, count)(None))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _first(builder: Any, count: Any, lanes: int) -> Any:
    limit = _splat(builder, builder.trunc(count, _INT), lanes)
    return builder.icmp_signed("<", limit.type(list(range(lanes))), limit)


@intrinsic(prefer_literal=True)
def zeros(_: Any, registers: Any) -> Any:
    """Zeros in so many registers. Loads take their length from such a vector."""
    kind = Vector(registers.literal_value * LANES)
    return _emit(kind, (registers,), lambda *_: kind.llvm(None))


@intrinsic
def load(_: Any, like: Any, pointer: Any) -> Any:
    def body(builder: Any, _: Any, at: Any) -> Any:
        return builder.load(builder.bitcast(at, like.llvm.as_pointer()), align=4, typ=like.llvm)

    return _emit(like, (like, pointer), body)


@intrinsic
def store(_: Any, pointer: Any, value: Any) -> Any:
    def body(builder: Any, at: Any, lanes: Any) -> None:
        builder.store(lanes, builder.bitcast(at, value.llvm.as_pointer()), align=4)

    return _emit(types.void, (pointer, value), body)


@intrinsic
def _load_masked(_: Any, like: Any, pointer: Any, count: Any) -> Any:
    def body(builder: Any, _: Any, at: Any, count: Any) -> Any:
        operands = at, _INT(4), _first(builder, count, like.count), like.llvm(None)
        return _call(builder, f"llvm.masked.load.{like}.p0", like.llvm, *operands)

    return _emit(like, (like, pointer, types.intp), body)


@intrinsic
def _store_masked(_: Any, pointer: Any, value: Any, count: Any) -> Any:
    def body(builder: Any, at: Any, lanes: Any, count: Any) -> None:
        operands = lanes, at, _INT(4), _first(builder, count, value.count)
        _call(builder, f"llvm.masked.store.{value}.p0", ir.VoidType(), *operands)

    return _emit(types.void, (pointer, value, types.intp), body)


@inlined
def load_first(like: Lanes, pointer: Pointer, count: int) -> Lanes:
    """At most ``count`` values; the other lanes are zero."""
    return load(like, pointer) if count >= len(like) else _load_masked(like, pointer, count)


@inlined
def store_first(pointer: Pointer, value: Lanes, count: int) -> None:
    if count >= len(value):
        store(pointer, value)
    else:
        _store_masked(pointer, value, count)


@intrinsic
def prefetch(_: Any, pointer: Any) -> Any:
    """Start to bring a cache line near. Any address will do, since none is read."""

    def body(builder: Any, at: Any) -> None:
        at = builder.bitcast(at, cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), at, _INT(0), _INT(2), _INT(1))

    return _emit(types.void, (pointer,), body)


@intrinsic(prefer_literal=True)
def swapped(_: Any, value: Any, distance: Any) -> Any:
    """Lane i takes lane ``i ^ distance``."""
    order = [(lane ^ distance.literal_value) % value.count for lane in range(value.count)]
    mask = ir.VectorType(_INT, value.count)(order)
    return _emit(value, (value, distance), lambda b, lanes, _: b.shuffle_vector(lanes, lanes, mask))


@intrinsic
def exp(_: Any, value: Any) -> Any:
    """For x ≤ 0, to a few parts in a million; zero below −60, to avoid denormals."""
    real, whole = value.llvm, ir.VectorType(_INT, value.count)

    def body(builder: Any, x: Any) -> Any:
        def times_plus(a: Any, b: Any, c: Any) -> Any:
            return _call(builder, f"llvm.fmuladd.{value}", value.llvm, a, b, c)

        # Adding this rounds to a whole number, and leaves a biased exponent in the lowest bits.
        shift = real(1.5 * 2**23 + 127)
        shifted = times_plus(x, real(1 / math.log(2)), shift)
        rest = times_plus(builder.fsub(shifted, shift), real(-math.log(2)), x)
        series = real(0.0)
        for power in range(7, -1, -1):
            series = times_plus(series, rest, real(1 / math.factorial(power)))
        scale = builder.shl(builder.bitcast(shifted, whole), whole(23))
        result = builder.fmul(series, builder.bitcast(scale, real))
        return builder.select(builder.fcmp_ordered("<", x, real(-60.0)), real(0.0), result)

    return _emit(value, (value,), body)


@intrinsic
def sqrt(_: Any, value: Any) -> Any:
    return _emit(value, (value,), lambda b, x: _call(b, f"llvm.sqrt.{value}", value.llvm, x))


@intrinsic
def _advanced(_: Any, pointer: Any, count: Any) -> Any:
    return _emit(pointer, (pointer, types.intp), lambda b, at, count: b.gep(at, [count]))


@overload(operator.add, **_INLINE)
def _add_to_pointer(pointer: Any, count: Any) -> Any:
    if isinstance(pointer, types.CPointer):
        return lambda pointer, count: _advanced(pointer, count)


@overload(len, **_INLINE)
def _count_lanes(value: Any) -> Any:
    if isinstance(value, Vector):
        count = value.count
        return lambda value: count


def _lanewise(body: Callable[[Any, Any, Any], Any]) -> Any:
    def typed(_: Any, a: Any, b: Any) -> Any:
        return _emit(a if isinstance(a, Vector) else b, (a, b), body)

    return intrinsic(typed)


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    apply = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))

    def select(a: Any, b: Any) -> Any:
        if isinstance(a, Vector) or isinstance(b, Vector):
            return lambda a, b: apply(a, b)

    overload(function, **_INLINE)(select)


# Both pass on a NaN in their first argument.
maximum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))
minimum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), b, a))
_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
