"""Compiling a loop to machine code that needs nothing of Numba when it runs."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import binding
from numba import types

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
    compiled = numba.cfunc(types.int64(types.int64, types.int64, real, arguments))(entry)
    module = binding.parse_assembly(compiled.inspect_llvm())
    # The C wrapper reports errors through Numba's runtime, so we keep the function inside it.
    module.get_function(compiled.native_name.removeprefix("cfunc.")).name = name
    machine = target_machine()
    _keep_only(name, module, machine)
    return machine.emit_object(module)


def _keep_only(name: str, module: binding.ModuleRef, machine: binding.TargetMachine) -> None:
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != name:
            value.linkage = "internal"
    passes = binding.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    options = binding.create_pipeline_tuning_options()
    passes.run(module, binding.create_pass_builder(machine, options))
    # LLVM would end the process on loading code with a symbol that it cannot find.
    for value in (*module.functions, *module.global_variables):
        if value.is_declaration and not value.name.startswith("llvm."):
            raise RuntimeError(f"the loop needs {value.name}")
