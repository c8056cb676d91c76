"""The processor that loops are compiled for: this one, unless Numba's variables name another."""

import os

from llvmlite import binding

CPU = os.environ.get("NUMBA_CPU_NAME") or binding.get_host_cpu_name()
FEATURES = os.environ.get(
    "NUMBA_CPU_FEATURES", "" if CPU == "generic" else binding.get_host_cpu_features().flatten()
)
LANES = 16 if "+avx512f" in FEATURES else 8 if "+avx" in FEATURES else 4
REGISTERS = 32 if "+avx512f" in FEATURES or "+neon" in FEATURES else 16


def target_machine() -> binding.TargetMachine:
    """With the options of Numba's own JIT."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_default_triple()
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(CPU, FEATURES, opt=3, reloc=relocation, jit=True)
