"""Machine instructions that numba has no words for. They work only inside compiled code.

Arrays are contiguous, indices count items, and nothing is checked: a wide load or store needs
room after its index. Every result is an int64, since numba mixes signed and unsigned integers
into floats. LLVM fits the vector operations to whatever the processor has.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_I8, _I32, _I64, _I128 = (ir.IntType(bits) for bits in (8, 32, 64, 128))
_BLOCK = ir.VectorType(_I8, 64)


def _instruction(emit: Callable[..., Any]) -> Callable[..., int]:
    """Turn `emit(builder, *operands)` into a function for kernels.

    An array reaches `emit` as a pointer to its first item, and an integer as an int64.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else context.cast(builder, value, kind, types.int64)
            for kind, value in zip(
                signature.args[0], cgutils.unpack_tuple(builder, arguments[0]), strict=True
            )
        ]
        result = emit(builder, *operands)
        return _I64(0) if result is None else result

    def declare(typing_context: Any, *operands: Any) -> Any:
        return types.int64(types.StarArgTuple.from_types(operands)), generate

    declare.__name__, declare.__doc__ = emit.__name__, emit.__doc__
    return cast(Callable[..., int], intrinsic(declare))


def _address(builder: Any, array: Any, index: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(array, [index]), kind.as_pointer())


def _load(builder: Any, array: Any, index: Any, kind: Any) -> Any:
    return builder.load(_address(builder, array, index, kind), align=1)


def _widen(builder: Any, value: Any) -> Any:
    return builder.zext(value, _I64) if value.type.width < 64 else value


def _bits(builder: Any, flags: Any) -> Any:
    return _widen(builder, builder.bitcast(flags, ir.IntType(flags.type.count)))


def _repeat(builder: Any, byte: Any) -> Any:
    first = builder.insert_element(_BLOCK(None), builder.trunc(byte, _I8), _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, 64)(None))


@_instruction
def get(builder: Any, array: Any, index: Any) -> Any:
    """`array[index]` read as unsigned, without the test for a negative index."""
    return _widen(builder, builder.load(builder.gep(array, [index])))


@_instruction
def put(builder: Any, array: Any, index: Any, value: Any) -> None:
    """`array[index] = value`, without the test for a negative index."""
    address = builder.gep(array, [index])
    item = address.type.pointee
    builder.store(builder.trunc(value, item) if item.width < 64 else value, address)


@_instruction
def prefetch(builder: Any, array: Any, index: Any) -> None:
    """Start bringing `array[index]` into the cache. Any index is safe."""
    address = _address(builder, array, index, _I8)
    kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, _I32(0), _I32(3), _I32(1)])


@_instruction
def keep_rolled(builder: Any) -> None:
    """Stop LLVM from unrolling the loop around this, which slows short loops and compilation."""
    builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)


@_instruction
def hidden(builder: Any, value: Any) -> Any:
    """The value, with its origin hidden from the optimiser."""
    return builder.asm(ir.FunctionType(_I64, [_I64]), "", "=r,0", [value], side_effect=False)


@_instruction
def load_8_bytes(builder: Any, array: Any, index: Any) -> Any:
    """The eight bytes from `array[index]` on, the first in the lowest bits."""
    return _load(builder, array, index, _I64)


@_instruction
def copy_32_bytes(builder: Any, target: Any, to: Any, source: Any, start: Any) -> None:
    """Copy the 32 bytes from `source[start]` on to `target[to]`."""
    block = _load(builder, source, start, ir.VectorType(_I8, 32))
    builder.store(block, _address(builder, target, to, block.type), align=1)


@_instruction
def copy(builder: Any, target: Any, to: Any, source: Any, start: Any, count: Any) -> None:
    """`target[to:to + count] = source[start:start + count]`; the two may overlap."""
    item_bytes = builder.gep(source, [start]).type.pointee.width // 8
    cgutils.raw_memmove(
        builder, builder.gep(target, [to]), builder.gep(source, [start]), count, item_bytes
    )


@_instruction
def differing_bytes(builder: Any, one: Any, start: Any, other: Any, other_start: Any) -> Any:
    """Bit `i` says whether `one[start + i] != other[other_start + i]`, for 32 bytes."""
    block = ir.VectorType(_I8, 32)
    left, right = _load(builder, one, start, block), _load(builder, other, other_start, block)
    return _bits(builder, builder.icmp_unsigned("!=", left, right))


@_instruction
def bytes_at_least(builder: Any, array: Any, start: Any, bound: Any) -> Any:
    """Bit `i` says whether `array[start + i] >= bound`, for 64 bytes."""
    block = _load(builder, array, start, _BLOCK)
    return _bits(builder, builder.icmp_unsigned(">=", block, _repeat(builder, bound)))


@_instruction
def bytes_equal(builder: Any, array: Any, start: Any, value: Any) -> Any:
    """Bit `i` says whether `array[start + i] == value`, for 64 bytes."""
    block = _load(builder, array, start, _BLOCK)
    return _bits(builder, builder.icmp_unsigned("==", block, _repeat(builder, value)))


@_instruction
def bytes_with(builder: Any, array: Any, start: Any, flags: Any) -> Any:
    """Bit `i` says whether `array[start + i] & flags`, for 64 bytes."""
    kept = builder.and_(_load(builder, array, start, _BLOCK), _repeat(builder, flags))
    return _bits(builder, builder.icmp_unsigned("!=", kept, _BLOCK(None)))


@_instruction
def map_ranges(
    builder: Any, target: Any, source: Any, start: Any, other: Any, *ranges: Any
) -> None:
    """For 64 bytes, `target[i]` is the value of the last range to hold `source[i]`, or `other`.

    A range is three operands: its first byte, its last byte and its value.
    """
    block, result = _load(builder, source, start, _BLOCK), _repeat(builder, other)
    for first, last, value in zip(ranges[::3], ranges[1::3], ranges[2::3], strict=True):
        above = builder.sub(block, _repeat(builder, first))
        inside = builder.icmp_unsigned("<=", above, _repeat(builder, builder.sub(last, first)))
        result = builder.select(inside, _repeat(builder, value), result)
    builder.store(result, _address(builder, target, start, _BLOCK), align=1)


@_instruction
def least_of_32(builder: Any, array: Any, start: Any) -> Any:
    """`min(array[start:start + 32])` of a uint32 array."""
    block = _load(builder, array, start, ir.VectorType(_I32, 32))
    kind = ir.FunctionType(_I32, [block.type])
    least = cgutils.get_or_insert_function(builder.module, kind, "llvm.vector.reduce.umin.v32i32")
    return _widen(builder, builder.call(least, [block]))


@_instruction
def leading_zeros(builder: Any, value: Any) -> Any:
    """How many bits lie above the highest set bit, or 64."""
    return builder.ctlz(value, ir.IntType(1)(0))


@_instruction
def trailing_zeros(builder: Any, value: Any) -> Any:
    """The place of the lowest set bit, or 64."""
    return builder.cttz(value, ir.IntType(1)(0))


@_instruction
def count_ones(builder: Any, value: Any) -> Any:
    return builder.ctpop(value)


@_instruction
def folded_product(builder: Any, left: Any, right: Any) -> Any:
    """The two halves of the 128-bit product, xored: a hash's mixing step."""
    product = builder.mul(builder.zext(left, _I128), builder.zext(right, _I128))
    high = builder.trunc(builder.lshr(product, _I128(64)), _I64)
    return builder.xor(high, builder.trunc(product, _I64))
