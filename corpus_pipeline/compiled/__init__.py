"""How Python functions become machine code.

A kernel is a function that numba compiles. It is written with the decorators in `jit` and the
machine instructions in `intrinsics`. On its first call, `kernel_cache` looks for its object code on
disk, under a key that covers every file that `sources` finds it to depend on. Only if there is none
does `compiler` import numba. `machine_code` loads the object code and calls it.
"""
