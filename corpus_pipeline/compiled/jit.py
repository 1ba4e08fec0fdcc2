"""How functions become machine code: compiled by numba once, then loaded from disk.

Compiled code runs without the GIL, checks no bounds, and divides as NumPy does.
"""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache, NullCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable
from numpy.typing import NDArray

from corpus_pipeline.compiled.sources import sources_digest

log = logging.getLogger(__name__)

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item", bound=np.generic)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It may allocate and return arrays."""
    return _compiled(function, counts_references=True)


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so spends no time on counting references."""
    return _compiled(function, counts_references=False)


def inline(function: Function) -> Function:
    """A helper that is compiled into its callers. It can neither allocate nor return an array."""
    return cast(
        Function, register_jitable(forceinline=True, _nrt=False, error_model="numpy")(function)
    )


def read_only(array: NDArray[Item]) -> NDArray[Item]:
    """A contiguous read-only view: numba compiles a kernel anew for each kind of array."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def _compiled(function: Function, counts_references: bool) -> Function:
    dispatcher = numba.njit(
        nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=counts_references
    )(function)
    try:
        dispatcher._cache = _KernelCache(function)
    except RuntimeError:
        dispatcher._cache = _NoCache()
    return cast(Function, dispatcher)


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """numba's cache, made to notice a change in the files that a kernel takes helpers from."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # The version is compared before the index is unpickled, so an index that names
        # classes of an older release is never opened.
        sources = sources_digest(function.__module__)
        self._cache_file._version = (numba.__version__, sources)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first import its whole compiler, which takes longer than loading every
        # kernel. Machine code needs only the runtime.
        rtsys.initialize(context)
        loaded = None
        with self._guard_against_spurious_io_errors():
            loaded = self._load_overload(signature, context)
        if loaded is None:
            _announce_compiling("Later runs skip it.")
        return loaded


class _NoCache(NullCache):  # type: ignore[misc]
    """For when numba can write neither to the package's folder nor to the user's cache folder."""

    def load_overload(self, signature: Any, context: Any) -> None:
        _announce_compiling(
            "To keep them for later runs, set NUMBA_CACHE_DIR to a writable folder."
        )


@cache
def _announce_compiling(outlook: str) -> None:
    log.info("Compiling kernels for this machine, which takes some seconds. %s", outlook)
