"""Machine instructions that numba does not expose. They work only inside compiled code.

Arrays are contiguous and indices count items. A wide load or store needs room after its index,
which is checked only under NUMBA_BOUNDSCHECK=1. Every result is an int64, because numba turns a mix
of signed and unsigned integers into floats. LLVM fits the vector operations to the processor.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir

from corpus_pipeline.compiled.jit import generated

_I8, _I32, _I64, _I128 = (ir.IntType(bits) for bits in (8, 32, 64, 128))
_BLOCK = ir.VectorType(_I8, 64)


class _Array(NamedTuple):
    """An array operand, while code is being generated."""

    data: Any  # a pointer to the first item
    items: Any
    context: Any  # numba's target context

    @property
    def item(self) -> Any:
        return self.data.type.pointee


def instruction(emit: Callable[..., Any]) -> Callable[..., int]:
    """Turn `emit(builder, *operands)` into a function for kernels.

    An array reaches `emit` as an `_Array`, and an integer as an int64.
    """

    def operand(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        from numba import types

        if not isinstance(kind, types.Array):
            return context.cast(builder, value, kind, types.int64)
        array = context.make_array(kind)(context, builder, value)
        return _Array(array.data, array.nitems, context)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        typed = zip(signature.args, arguments, strict=True)
        result = emit(builder, *(operand(context, builder, *pair) for pair in typed))
        return _I64(0) if result is None else result

    return generated(lambda types: types.int64, generate)


def call(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    """Call one of LLVM's intrinsic functions."""
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    function = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
    return builder.call(function, operands)


def _address(builder: Any, array: _Array, index: Any, kind: Any, count: Any = None) -> Any:
    """Point at `array[index]` as a `kind`. The access covers one `kind`, or `count` items."""
    context = array.context
    if context.enable_boundscheck:
        if count is None:
            count = _I64(context.get_abi_sizeof(kind) // context.get_abi_sizeof(array.item))
        # As unsigned numbers, negative ones are too large.
        outside = builder.or_(
            builder.icmp_unsigned(">", index, array.items),
            builder.icmp_unsigned(">", count, builder.sub(array.items, index)),
        )
        with builder.if_then(outside, likely=False):
            message = f"out of bounds in {builder.module.name}"
            context.call_conv.return_user_exc(builder, IndexError, (message,))
    return builder.bitcast(builder.gep(array.data, [index]), kind.as_pointer())


def load(builder: Any, array: _Array, index: Any, kind: Any) -> Any:
    return builder.load(_address(builder, array, index, kind), align=1)


def store(builder: Any, array: _Array, index: Any, value: Any) -> None:
    builder.store(value, _address(builder, array, index, value.type), align=1)


def _widen(builder: Any, value: Any) -> Any:
    return builder.zext(value, _I64) if value.type.width < 64 else value


def _bits(builder: Any, flags: Any) -> Any:
    return _widen(builder, builder.bitcast(flags, ir.IntType(flags.type.count)))


def _repeat(builder: Any, byte: Any) -> Any:
    first = builder.insert_element(_BLOCK(None), builder.trunc(byte, _I8), _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, 64)(None))


@instruction
def get(builder: Any, array: Any, index: Any) -> Any:
    """`array[index]` read as unsigned, without the test for a negative index."""
    return _widen(builder, builder.load(_address(builder, array, index, array.item)))


@instruction
def put(builder: Any, array: Any, index: Any, value: Any) -> None:
    """`array[index] = value`, without the test for a negative index."""
    builder.store(builder.trunc(value, array.item), _address(builder, array, index, array.item))


@instruction
def prefetch(builder: Any, array: Any, index: Any) -> None:
    """Start bringing `array[index]` into the cache. Any index is safe."""
    address = builder.bitcast(builder.gep(array.data, [index]), _I8.as_pointer())
    call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))


@instruction
def keep_rolled(builder: Any) -> None:
    """Stop LLVM from unrolling the loop around this, which slows short loops and compilation."""
    builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)


@instruction
def hidden(builder: Any, value: Any) -> Any:
    """The value, with its origin hidden from the optimiser."""
    return builder.asm(ir.FunctionType(_I64, [_I64]), "", "=r,0", [value], side_effect=False)


@instruction
def load_8_bytes(builder: Any, array: Any, index: Any) -> Any:
    """The eight bytes from `array[index]` on, the first in the lowest bits."""
    return load(builder, array, index, _I64)


@instruction
def copy_32_bytes(builder: Any, target: Any, to: Any, source: Any, start: Any) -> None:
    """Copy the 32 bytes from `source[start]` on to `target[to]`."""
    store(builder, target, to, load(builder, source, start, ir.VectorType(_I8, 32)))


@instruction
def copy(builder: Any, target: Any, to: Any, source: Any, start: Any, count: Any) -> None:
    """`target[to:to + count] = source[start:start + count]`; the two may overlap."""
    written = _address(builder, target, to, target.item, count)
    read = _address(builder, source, start, source.item, count)
    size = builder.mul(count, _I64(source.item.width // 8))
    written, read = (builder.bitcast(address, _I8.as_pointer()) for address in (written, read))
    call(builder, "llvm.memmove.p0.p0.i64", ir.VoidType(), written, read, size, ir.IntType(1)(0))


@instruction
def differing_bytes(builder: Any, one: Any, start: Any, other: Any, other_start: Any) -> Any:
    """Bit `i` says whether `one[start + i] != other[other_start + i]`, for 32 bytes."""
    block = ir.VectorType(_I8, 32)
    left, right = load(builder, one, start, block), load(builder, other, other_start, block)
    return _bits(builder, builder.icmp_unsigned("!=", left, right))


@instruction
def bytes_at_least(builder: Any, array: Any, start: Any, bound: Any) -> Any:
    """Bit `i` says whether `array[start + i] >= bound`, for 64 bytes."""
    block = load(builder, array, start, _BLOCK)
    return _bits(builder, builder.icmp_unsigned(">=", block, _repeat(builder, bound)))


@instruction
def bytes_equal(builder: Any, array: Any, start: Any, value: Any) -> Any:
    """Bit `i` says whether `array[start + i] == value`, for 64 bytes."""
    block = load(builder, array, start, _BLOCK)
    return _bits(builder, builder.icmp_unsigned("==", block, _repeat(builder, value)))


@instruction
def bytes_with(builder: Any, array: Any, start: Any, flags: Any) -> Any:
    """Bit `i` says whether `array[start + i] & flags`, for 64 bytes."""
    kept = builder.and_(load(builder, array, start, _BLOCK), _repeat(builder, flags))
    return _bits(builder, builder.icmp_unsigned("!=", kept, _BLOCK(None)))


@instruction
def map_ranges(
    builder: Any, target: Any, source: Any, start: Any, other: Any, *ranges: Any
) -> None:
    """For 64 bytes, `target[i]` is the value of the last range to hold `source[i]`, or `other`.

    A range is three operands: its first byte, its last byte and its value.
    """
    block, result = load(builder, source, start, _BLOCK), _repeat(builder, other)
    for first, last, value in zip(ranges[::3], ranges[1::3], ranges[2::3], strict=True):
        above = builder.sub(block, _repeat(builder, first))
        inside = builder.icmp_unsigned("<=", above, _repeat(builder, builder.sub(last, first)))
        result = builder.select(inside, _repeat(builder, value), result)
    store(builder, target, start, result)


@instruction
def least_of_32(builder: Any, array: Any, start: Any) -> Any:
    """`min(array[start:start + 32])` of a uint32 array."""
    block = load(builder, array, start, ir.VectorType(_I32, 32))
    return _widen(builder, call(builder, "llvm.vector.reduce.umin.v32i32", _I32, block))


@instruction
def leading_zeros(builder: Any, value: Any) -> Any:
    """How many bits lie above the highest set bit, or 64."""
    return builder.ctlz(value, ir.IntType(1)(0))


@instruction
def trailing_zeros(builder: Any, value: Any) -> Any:
    """The position of the lowest set bit, or 64."""
    return builder.cttz(value, ir.IntType(1)(0))


@instruction
def count_ones(builder: Any, value: Any) -> Any:
    """How many bits are set."""
    return builder.ctpop(value)


@instruction
def folded_product(builder: Any, left: Any, right: Any) -> Any:
    """The two halves of the 128-bit product, xored: a hash's mixing step."""
    product = builder.mul(builder.zext(left, _I128), builder.zext(right, _I128))
    high = builder.trunc(builder.lshr(product, _I128(64)), _I64)
    return builder.xor(high, builder.trunc(product, _I64))
