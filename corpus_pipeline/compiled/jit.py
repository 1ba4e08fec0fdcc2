"""The decorators that make kernels.

Compiled code runs without the GIL and divides as NumPy does. It checks no bounds unless the
environment sets NUMBA_BOUNDSCHECK=1, under which an index out of range raises IndexError.

We rely on three private names of numba: `_nrt` and `_cache` here, and `_getvalue` in `strings`.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from corpus_pipeline.compiled.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item", bound=np.generic)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It may allocate and return arrays."""
    return _compiled(function, counts_references=True)


def lean_kernel(function: Function) -> Function:
    """Compile a kernel that allocates nothing, and so spends no time on reference counts."""
    return _compiled(function, counts_references=False)


def inline(function: Function) -> Function:
    """Compile a helper into its callers. It can neither allocate nor return an array."""
    return cast(
        Function, register_jitable(forceinline=True, _nrt=False, error_model="numpy")(function)
    )


def read_only(array: NDArray[Item]) -> NDArray[Item]:
    """Return a contiguous read-only view. numba would compile a kernel again for other flags."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def _compiled(function: Function, counts_references: bool) -> Function:
    dispatcher = numba.njit(
        nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=counts_references
    )(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)
