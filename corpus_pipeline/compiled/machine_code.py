"""Load a kernel's object code with llvmlite alone, and call it through ctypes.

Every kernel has an entry function that takes one array of int64 cells. They hold the arguments in
order, and afterwards the results. An array's cell points at its fields, which NumPy's C interface
fixes: the data, the number of dimensions, the shape and the strides. The caller keeps it alive.
"""

import ctypes
import pickle
import struct
from array import array
from collections.abc import Hashable
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numpy as np

# An argument's type: a dtype for a number, (dtype, dimensions, is contiguous) for an array, and
# (class, the members' kinds...) for a tuple.
Kind = Hashable

ENTRY = "kernel_entry"
_OBJECT_HEADER_BYTES = object.__basicsize__
_INTEGER, _FLOAT, _BOOLEAN = map(np.dtype, (np.int64, np.float64, np.bool_))
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)  # the call releases the GIL


class ObjectCode(NamedTuple):
    files: tuple[bytes, ...]
    results: str  # a `struct` format, with eight bytes for each
    returns_tuple: bool
    needs_numba: bool  # for its allocator or its helpers in C


def flatten(values: tuple[Any, ...], cells: list[int]) -> Kind:
    """Append the values' cells, and return the kind of their tuple."""
    kinds: list[Kind] = [type(values)]
    for value in values:
        if isinstance(value, np.ndarray):
            cells.append(id(value) + _OBJECT_HEADER_BYTES)
            kinds.append((value.dtype, value.ndim, value.flags.c_contiguous))
        elif isinstance(value, tuple):
            kinds.append(flatten(value, cells))
        elif isinstance(value, bool | np.bool_):
            cells.append(int(value))
            kinds.append(_BOOLEAN)
        elif isinstance(value, int):
            cells.append(value)
            kinds.append(_INTEGER)
        elif isinstance(value, np.integer):
            cells.append(int(value.astype(np.int64)))
            kinds.append(value.dtype)
        elif isinstance(value, float | np.floating):
            cells.append(int(np.float64(value).view(np.int64)))
            kinds.append(_FLOAT)
        else:
            raise TypeError(f"a kernel takes arrays, numbers and tuples, not {type(value)}.")
    return tuple(kinds)


class LoadedKernel:
    def __init__(self, code: ObjectCode) -> None:
        if code.needs_numba:
            from numba.core.registry import cpu_target
            from numba.core.runtime import rtsys

            rtsys.initialize(cpu_target.target_context)
        else:
            if llvm.llvm_version_info[0] < 20:
                llvm.initialize()
            llvm.initialize_native_target()
            llvm.initialize_native_asmprinter()
        # Each has its own engine, since names from different compilations can be equal.
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        for file in code.files:
            engine.add_object_file(llvm.ObjectFileRef.from_data(file))
        engine.finalize_object()
        self._entry = _SIGNATURE(engine.get_function_address(ENTRY))
        engine.detach()  # the code stays until the process ends
        self._results, self._returns_tuple = struct.Struct("=" + code.results), code.returns_tuple
        self._room = [0] * max(self._results.size // 8, 2)

    def call(self, arguments: list[int]) -> Any:
        """If the kernel raises, the cells hold the address and the size of a pickled exception."""
        cells = array("q", arguments + self._room)
        if self._entry(cells.buffer_info()[0]):
            kind, details, *_ = pickle.loads(ctypes.string_at(cells[0], cells[1]))
            raise kind(*details or ())
        results = self._results.unpack_from(cells)
        return results if self._returns_tuple else next(iter(results), None)
