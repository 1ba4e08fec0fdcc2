"""Compile a kernel to object code with numba, which nothing imports while the cache has the code.

We rely on two private names of numba: the option `_nrt`, and an array's `_getvalue`.
"""

import re
import sys
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, overload

from corpus_pipeline.compiled.machine_code import ENTRY, ObjectCode

_I64 = ir.IntType(64)
_OUTSIDE_FUNCTION = re.compile(r'^declare [^@]*@(?!"?llvm\.)', re.MULTILINE)


def declare(name: Callable[..., Any], body: Callable[..., Any], options: dict[str, bool]) -> None:
    """Let kernels call `name`, which then runs `body` compiled."""
    settings = options | {"error_model": "numpy"}
    overload(name, jit_options=settings, strict=False)(lambda *arguments, **keywords: body)


def declare_generated(
    name: Callable[..., Any], result: Callable[[Any], Any], generate: Callable[..., Any]
) -> None:
    class Template(AbstractTemplate):  # type: ignore[misc]
        key = name

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return result(types)(*arguments)

    infer_global(name, types.Function(Template))
    lower_builtin(name, types.VarArg(types.Any))(generate)


def compile_kernel(
    function: Callable[..., Any],
    options: dict[str, bool],
    kinds: Any,
    declarations: list[Callable[[Any], None]],
) -> ObjectCode:
    with global_compiler_lock:
        while declarations:
            declarations.pop()(sys.modules[__name__])
        dispatcher = numba.njit(
            error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options
        )(function)
        dispatcher.compile(tuple(map(_type_of, kinds[1:])))
        [compiled] = dispatcher.overloads.values()
        results = _result_types(function, compiled.signature.return_type)
        entry = compiled.target_context.codegen().create_library(ENTRY)
        entry.enable_object_caching()
        with compiled.target_context.push_code_library(entry):
            entry.add_ir_module(_entry_module(compiled, results))
        libraries = compiled.library, entry
        return ObjectCode(
            files=tuple(library.serialize_using_object_code()[2][0] for library in libraries),
            results="".join(map(_format, results)),
            returns_tuple=isinstance(compiled.signature.return_type, types.BaseTuple),
            needs_numba=bool(_OUTSIDE_FUNCTION.search(compiled.library.get_llvm_str())),
        )


def _type_of(kind: Any) -> Any:
    """Return numba's type for a `machine_code.Kind`."""
    if isinstance(kind, np.dtype):
        return numba.from_dtype(kind)
    first, *rest = kind
    if isinstance(first, np.dtype):
        dimensions, contiguous = rest
        return types.Array(numba.from_dtype(first), dimensions, "C" if contiguous else "A")
    return types.BaseTuple.from_types(list(map(_type_of, rest)), first)


def _result_types(function: Callable[..., Any], returned: Any) -> list[Any]:
    is_plain_tuple = isinstance(returned, types.Tuple | types.UniTuple)
    results = [] if returned == types.none else list(returned) if is_plain_tuple else [returned]
    if not all(isinstance(kind, types.Integer | types.Float | types.Boolean) for kind in results):
        raise TypeError(
            f"{function.__name__} returns {returned}. A kernel that Python calls returns nothing, "
            "a number or a plain tuple of numbers. Pass it an array to fill."
        )
    return list(map(types.unliteral, results))


def _format(kind: Any) -> str:
    if isinstance(kind, types.Integer):
        return "q" if kind.signed else "Q"
    return "d" if isinstance(kind, types.Float) else "?7x"


def _entry_module(compiled: Any, results: list[Any]) -> Any:
    """Build the function that `machine_code` describes. It returns whether the kernel raised."""
    context, signature = compiled.target_context, compiled.signature
    module = context.create_module(ENTRY)
    entry = ir.Function(module, ir.FunctionType(_I64, [_I64.as_pointer()]), ENTRY)
    builder = ir.IRBuilder(entry.append_basic_block())

    def cell(index: int) -> Any:
        return builder.gep(entry.args[0], [_I64(index)])

    cells = (builder.load(cell(index)) for index in count())
    arguments = [_argument(context, builder, kind, cells) for kind in signature.args]
    callee = context.declare_function(module, compiled.fndesc)
    status, returned = context.call_conv.call_function(
        builder, callee, signature.return_type, signature.args, arguments
    )
    with builder.if_then(status.is_error):
        address, size, *_ = cgutils.unpack_tuple(builder, builder.load(status.excinfoptr))
        builder.store(builder.ptrtoint(address, _I64), cell(0))
        builder.store(builder.zext(size, _I64), cell(1))
        builder.ret(_I64(1))
    is_tuple = isinstance(signature.return_type, types.BaseTuple)
    for index, kind in enumerate(results):
        value = builder.extract_value(returned, index) if is_tuple else returned
        value = context.cast(builder, value, kind, _wide(kind))
        builder.store(builder.bitcast(value, _I64), cell(index))
    builder.ret(_I64(0))
    return module


def _wide(kind: Any) -> Any:
    """The type of a number while it is in a cell."""
    return types.float64 if isinstance(kind, types.Float) else types.int64


def _argument(context: Any, builder: Any, kind: Any, cells: Iterator[Any]) -> Any:
    if isinstance(kind, types.BaseTuple):
        members = [_argument(context, builder, member, cells) for member in kind]
        return context.make_tuple(builder, kind, members)
    if not isinstance(kind, types.Array):
        value = builder.bitcast(next(cells), context.get_value_type(_wide(kind)))
        return context.cast(builder, value, _wide(kind), kind)
    array, numbers = context.make_array(kind)(context, builder), _I64.as_pointer()
    layout = ir.LiteralStructType([array.data.type, ir.IntType(32), numbers, numbers])
    fields = builder.load(builder.inttoptr(next(cells), layout.as_pointer()))
    data, _, *lists = cgutils.unpack_tuple(builder, fields, 4)
    shape, strides = (
        [builder.load(builder.gep(first, [_I64(i)])) for i in range(kind.ndim)] for first in lists
    )
    context.populate_array(
        array,
        data=data,
        shape=shape,
        strides=strides,
        itemsize=context.get_abi_sizeof(context.get_data_type(kind.dtype)),
        meminfo=None,
    )
    return array._getvalue()
