"""Read Python strings inside kernels, so that threads can convert them to UTF-8 without the GIL.

CPython stores a string as an array of code points, all 1, 2 or 4 bytes wide. A kernel receives a
string's `id`, which is its address. The caller must check that it is a `str`, and keep it alive.
"""

from typing import Any

from llvmlite import ir

from corpus_pipeline.compiled.intrinsics import instruction, load, store
from corpus_pipeline.compiled.jit import generated

_LANES = 32


def _fields(context: Any, builder: Any, address: Any) -> tuple[Any, Any, Any]:
    """Return a string's data pointer, its length and its width."""
    api = context.get_python_api(builder)
    string = builder.inttoptr(address, api.pyobj)
    _, data, length, width, *_ = api.string_as_string_size_and_kind(string)
    return data, length, width


def _width(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _fields(context, builder, arguments[0])[2]


def _view(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data, length, _ = _fields(context, builder, arguments[0])
    kind = signature.return_type
    array, size = context.make_array(kind)(context, builder), length.type(kind.dtype.bitwidth // 8)
    fields = {"shape": [length], "strides": [size], "itemsize": size, "meminfo": None}
    context.populate_array(array, data=builder.bitcast(data, array.data.type), **fields)
    return array._getvalue()


# How many bytes each of a string's code points takes, and a view of them for each of the answers.
string_width = generated(lambda types: types.int32, _width)
code_points_8 = generated(lambda types: types.uint8[::1], _view)
code_points_16 = generated(lambda types: types.uint16[::1], _view)
code_points_32 = generated(lambda types: types.uint32[::1], _view)


@instruction
def narrow_32(builder: Any, target: Any, to: Any, source: Any, start: Any) -> Any:
    """Copy the low bytes of 32 items. Bit `i` says whether `source[start + i]` is not ASCII."""
    block = load(builder, source, start, ir.VectorType(source.item, _LANES))
    store(builder, target, to, builder.trunc(block, ir.VectorType(ir.IntType(8), _LANES)))
    wide = builder.icmp_unsigned(">", block, block.type([0x7F] * _LANES))
    return builder.zext(builder.bitcast(wide, ir.IntType(_LANES)), ir.IntType(64))


@instruction
def store_4_bytes(builder: Any, array: Any, index: Any, value: Any) -> None:
    """Write the low four bytes of `value` from `array[index]` on, the lowest first."""
    store(builder, array, index, builder.trunc(value, ir.IntType(32)))
