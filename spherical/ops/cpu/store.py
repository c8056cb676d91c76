"""Compiled loops, kept on disk for all of a user's processes and projects.

Numba's own cache would do, but it runs a damaged file unchecked, fails without a writable folder,
misses an edit to a file that a loop imports, and costs each process an import of Numba.
"""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from ctypes import CFUNCTYPE, c_char_p, c_int32, c_int64, c_void_p, create_string_buffer
from functools import cache, partial
from hashlib import sha256
from pathlib import Path

import llvmlite
from llvmlite import binding
from platformdirs import user_cache_path

from spherical.files import write_file
from spherical.ops.cpu.target import CPU, FEATURES, target_machine

ENTRY = "loop"
_SIGNATURE = CFUNCTYPE(c_int32, c_void_p, c_void_p, c_int64, c_int64, c_void_p, c_char_p)
# Where a loop puts its result and its error, neither of which is read.
_UNREAD = create_string_buffer(16)
# Code lives as long as its engine.
_ENGINES: list[binding.ExecutionEngine] = []


def load_loop(
    source: Callable[[], Callable[..., None]],
    counts: tuple[int, int, int],
    constants: tuple[int, ...],
) -> tuple[Callable[[int, int, int, bytes], int], int]:
    """The loop that ``source`` imports, as ``run(start, stop, scratch, arguments) -> status``,
    and its address."""
    name = source.__name__.strip("_")
    machine = binding.get_process_triple(), CPU, FEATURES, llvmlite.__version__
    text = _source_hash(" ".join(source.__code__.co_names))
    key = sha256(repr((name, counts, constants, machine, text)).encode()).hexdigest()
    path = cache_folder() / f"{name}-{key[:32]}"
    if (code := _read(path)) is None:
        from spherical.ops.cpu.compiler import compile_loop

        code = compile_loop(source(), counts, constants, ENTRY)
        # Processes may race, since each puts a whole file in place.
        with suppress(OSError):
            write_file(path, _checksum(path, code) + code)
    address = _link(code)
    return partial(_SIGNATURE(address), _UNREAD, _UNREAD), address


def link_assembly(text: str) -> int:
    """The address of a function in LLVM's own language, named `ENTRY`."""
    machine, module = target_machine(), binding.parse_assembly(text)
    module.triple = machine.triple
    return _link(machine.emit_object(module))


def cache_folder() -> Path:
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    return (Path(chosen, "spherical") if chosen else user_cache_path("spherical")) / "loops"


def _read(path: Path) -> bytes | None:
    """None if the file is missing or damaged."""
    with suppress(OSError):
        content = path.read_bytes()
        if content[:32] == _checksum(path, content[32:]):
            return content[32:]
    return None


def _checksum(path: Path, code: bytes) -> bytes:
    return sha256(path.name.encode() + code).digest()


def _link(code: bytes) -> int:
    binding.check_jit_execution()
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), target_machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _ENGINES.append(engine)
    return engine.get_function_address(ENTRY)


@cache
def _source_hash(imports: str) -> str:
    """Of the compiler, and of the files of loops that ``imports`` names, directly or not."""
    folder = Path(__file__).parent
    files, texts = (
        [folder / f"{name}.py" for name in ("compiler", "numba_private", "target")],
        [imports],
    )
    for text in texts:
        for name in re.findall(r"spherical\.ops\.cpu\.loops\.(\w+)", text):
            if (file := folder / f"loops/{name}.py") not in files:
                files.append(file)
                texts.append(file.read_text("utf-8"))
    return sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
