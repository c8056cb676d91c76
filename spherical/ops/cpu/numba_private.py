"""Numba's front end alone, for which it has no public names.

Numba optimises each function with all that it calls, and makes machine code of it, so a loop's
innermost function is compiled again at every level. Here each only becomes LLVM's language.
"""

from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Library(JITCodeLibrary):
    def _optimize_functions(self, ll_module: binding.ModuleRef) -> None:
        ll_module.data_layout = self._final_module.data_layout

    def finalize(self) -> None:
        self._finalized = True


class FrontEnd(Compiler):
    """A ``pipeline_class``. Its functions can be called only by others of its kind."""

    def compile_extra(self, func: Any) -> Any:
        state = self.state
        state.library = _Library(state.targetctx.codegen(), func.__name__)
        state.flags.no_compile = state.flags.no_cpython_wrapper = True
        state.flags.no_cfunc_wrapper = True
        # Callers find a function by its entry point, which need only be a built-in of its own.
        result = super().compile_extra(func)._replace(entry_point=object().__dir__)
        state.targetctx.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result


class NeverInlined(FrontEnd):
    def compile_extra(self, func: Any) -> Any:
        result = super().compile_extra(func)
        result.library.get_function(result.fndesc.mangled_name).add_function_attribute("noinline")
        return result


def linked(function: Any, name: str) -> binding.ModuleRef:
    """A function of one signature, under this name, with all that it calls."""
    (result,) = function.overloads.values()
    libraries, module = [result.library], result.library._final_module.clone()
    for library in libraries:
        for other in library._linking_libraries if isinstance(library, _Library) else ():
            if other not in libraries:
                libraries.append(other)
                module.link_in(other._get_module_for_linking(), preserve=True)
    module.get_function(result.fndesc.mangled_name).name = name
    return module
