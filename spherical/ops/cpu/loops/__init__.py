"""The loops' source. It is imported only to be compiled, since importing Numba is slow.

Each loop is ``loop(start, stop, scratch, reals, integers, sizes)``: a range of tasks, the thread's
own space, and tuples of float32 pointers, int64 pointers and numbers. A loop is compiled anew when
its file changes, or one that it imports as ``from spherical.ops.cpu.loops.NAME import …``.
"""
