"""Compiling a loop to machine code that needs nothing of Numba when it runs."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import binding
from numba import types

from spherical.ops.cpu.numba_private import FrontEnd, linked
from spherical.ops.cpu.target import target_machine


def compile_loop(
    loop: Callable[..., None], counts: tuple[int, int, int], constants: tuple[int, ...], name: str
) -> bytes:
    """An object file with one function, ``name(result, error, start, stop, scratch, arguments)``.

    The first two belong to Numba's calling convention, by which it returns 0 if nothing was
    raised. ``arguments`` points to as many real pointers, integer pointers and sizes as
    ``counts`` says.
    """

    def entry(start: int, stop: int, scratch: Any, arguments: Any) -> int:
        reals, integers, sizes = arguments[0]
        loop(start, stop, scratch, reals, integers, sizes + constants)
        return 0

    real, integer = types.CPointer(types.float32), types.CPointer(types.int64)
    kinds = zip((real, integer, types.int64), counts, strict=True)
    arguments = types.CPointer(types.Tuple([types.Tuple([kind] * count) for kind, count in kinds]))
    signature = types.int64(types.int64, types.int64, real, arguments)
    module = linked(numba.njit(signature, pipeline_class=FrontEnd)(entry), name)
    machine = target_machine()
    _optimise(name, module, machine)
    return machine.emit_object(module)


def _optimise(name: str, module: binding.ModuleRef, machine: binding.TargetMachine) -> None:
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != name:
            value.linkage = "internal"
    options = binding.create_pipeline_tuning_options()
    options.speed_level, options.loop_vectorization = 3, True
    builder = binding.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)
    # LLVM would end the process on loading code with a symbol that it cannot find.
    for value in (*module.functions, *module.global_variables):
        if value.is_declaration and not value.name.startswith("llvm."):
            raise RuntimeError(f"the loop needs {value.name}")
