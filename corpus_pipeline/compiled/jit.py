"""The decorators that make kernels.

Compiled code runs without the GIL and divides as NumPy does. It checks no bounds unless the
environment sets NUMBA_BOUNDSCHECK=1, under which an index out of range raises IndexError.

From Python, a kernel takes arrays, numbers, and tuples or named tuples of those, by position. It
returns nothing, a number or a plain tuple of numbers. No Python code runs inside the call, so a
signal arrives either before it or after it.
"""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.kernel_cache import cached_code
from corpus_pipeline.compiled.machine_code import Kind, LoadedKernel, flatten
from corpus_pipeline.compiled.sources import sources_digest
from corpus_pipeline.threads import Once

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item", bound=np.generic)

# What numba must be told before it compiles anything. Each is called with the `compiler` module.
_declarations: list[Callable[[Any], None]] = []


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It may allocate, for which loading it imports numba."""
    return _kernel(function, {"_nrt": True})


def lean_kernel(function: Function) -> Function:
    """Compile a kernel that allocates nothing, and so needs neither numba nor reference counts."""
    return _kernel(function, {"_nrt": False})


def inline(function: Function) -> Function:
    """Compile a helper into its callers. It can neither allocate nor return an array."""
    options = {"_nrt": False, "forceinline": True}
    _declarations.append(lambda compiler: compiler.declare(function, function, options))
    return function


def generated(result: Callable[[Any], Any], generate: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function for kernels out of `generate(context, builder, signature, arguments)`.

    `result` takes `numba.types`, and returns the type of the function's result.
    """

    def name(*arguments: Any) -> Any:
        raise TypeError("this function works only inside a kernel.")

    _declarations.append(lambda compiler: compiler.declare_generated(name, result, generate))
    return name


def read_only(array: NDArray[Item]) -> NDArray[Item]:
    """Return a contiguous read-only view. numba would compile a kernel again for other strides."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def _kernel(function: Function, options: dict[str, bool]) -> Function:
    # Read at import, because the files may have changed by the time of the first call.
    sources = sources_digest(function.__module__)
    loaded: dict[Kind, Once[LoadedKernel]] = {}

    def compile_for(kinds: Kind) -> Any:
        from corpus_pipeline.compiled import compiler

        return compiler.compile_kernel(function, options, kinds, _declarations)

    def load(kinds: Kind) -> LoadedKernel:
        return LoadedKernel(cached_code(function, (sources, kinds), partial(compile_for, kinds)))

    @wraps(function)
    def call(*arguments: Any) -> Any:
        cells: list[int] = []
        kinds = flatten(arguments, cells)
        code = loaded.get(kinds) or loaded.setdefault(kinds, Once(partial(load, kinds)))
        return code().call(cells)

    _declarations.append(lambda compiler: compiler.declare(call, function, options))
    return cast(Function, call)
