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
_BLOCK, _QUAD = ir.VectorType(_I8, 64), ir.VectorType(_I64, 4)
_MULTIPLIERS = [0x2545F4914F6CDD1D, 0x5851F42D4C957F2D, 0x369DEA0F31A53F85, 0x61C8864680B583EB]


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


def address_of(builder: Any, array: _Array, index: Any, kind: Any, count: Any = None) -> Any:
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
    return builder.load(address_of(builder, array, index, kind), align=1)


def store(builder: Any, array: _Array, index: Any, value: Any) -> None:
    builder.store(value, address_of(builder, array, index, value.type), align=1)


def widen(builder: Any, value: Any) -> Any:
    return builder.zext(value, _I64) if value.type.width < 64 else value


def _bits(builder: Any, flags: Any) -> Any:
    return widen(builder, builder.bitcast(flags, ir.IntType(flags.type.count)))


def _repeat(builder: Any, value: Any, kind: Any = _BLOCK) -> Any:
    first = builder.insert_element(kind(None), builder.trunc(value, kind.element), _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, kind.count)(None))


@instruction
def get(builder: Any, array: Any, index: Any) -> Any:
    """`array[index]` read as unsigned, without the test for a negative index."""
    return widen(builder, builder.load(address_of(builder, array, index, array.item)))


@instruction
def put(builder: Any, array: Any, index: Any, value: Any) -> None:
    """`array[index] = value`, without the test for a negative index."""
    builder.store(builder.trunc(value, array.item), address_of(builder, array, index, array.item))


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
    written = address_of(builder, target, to, target.item, count)
    read = address_of(builder, source, start, source.item, count)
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
def or_32_bytes(
    builder: Any, target: Any, to: Any, one: Any, start: Any, other: Any, other_start: Any
) -> None:
    """Write the bitwise or of two blocks of 32 bytes from `target[to]` on."""
    left, right = load(builder, one, start, _QUAD), load(builder, other, other_start, _QUAD)
    store(builder, target, to, builder.or_(left, right))


@instruction
def hash_32_bytes(builder: Any, array: Any, start: Any) -> Any:
    """Multiply four int64 by odd constants and add them up. Only the high bits are a good hash."""
    products = builder.mul(load(builder, array, start, _QUAD), _QUAD(_MULTIPLIERS))
    return call(builder, "llvm.vector.reduce.add.v4i64", _I64, products)


def can_compress(context: Any) -> bool:
    """Whether the processor has the instruction for `compress`, which is part of AVX-512."""
    return "+avx512vbmi2" in context.codegen().magic_tuple()[2]


def compress(builder: Any, block: Any, keep: Any) -> Any:
    """Move to the front those of 64 bytes whose bits are set in the int64 `keep`."""
    flags = builder.bitcast(keep, ir.VectorType(ir.IntType(1), 64))
    return call(builder, "llvm.x86.avx512.mask.compress.v64i8", _BLOCK, block, block, flags)


@instruction
def write_bit_positions(builder: Any, target: Any, to: Any, bits: Any, base: Any) -> None:
    """Write `base + i` for each set bit `i` from the uint32 `target[to]` on, and up to 32 more.

    Writing many at a time, needed or not, makes the branch easy to predict.
    """
    if can_compress(target.context):
        positions = compress(builder, _BLOCK(list(range(64))), bits)
        base = _repeat(builder, base, ir.VectorType(_I32, 32))

        def write_half(first: int) -> None:
            lanes = base.type(list(range(first, first + 32)))
            half = builder.zext(builder.shuffle_vector(positions, positions, lanes), base.type)
            store(builder, target, builder.add(to, _I64(first)), builder.add(half, base))

        write_half(0)
        with builder.if_then(builder.icmp_unsigned(">", builder.ctpop(bits), _I64(32))):
            write_half(32)
        return
    before, loop, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.branch(loop)
    builder.position_at_end(loop)
    variables = slot, rest = builder.phi(_I64), builder.phi(_I64)
    for _ in range(8):
        position = builder.add(base, builder.cttz(rest, ir.IntType(1)(0)))
        store(builder, target, slot, builder.trunc(position, _I32))
        slot, rest = builder.add(slot, _I64(1)), builder.and_(rest, builder.sub(rest, _I64(1)))
    for variable, first, following in zip(variables, (to, bits), (slot, rest), strict=True):
        variable.add_incoming(first, before)
        variable.add_incoming(following, builder.block)
    builder.cbranch(builder.icmp_unsigned("!=", rest, _I64(0)), loop, after)
    builder.position_at_end(after)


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
def bytes_between(builder: Any, array: Any, start: Any, first: Any, last: Any) -> Any:
    """Bit `i` says whether `first <= array[start + i] <= last`, for 64 bytes."""
    return _bits(builder, _between(builder, load(builder, array, start, _BLOCK), first, last))


def _between(builder: Any, block: Any, first: Any, last: Any) -> Any:
    above = builder.sub(block, _repeat(builder, first))
    return builder.icmp_unsigned("<=", above, _repeat(builder, builder.sub(last, first)))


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
        inside = _between(builder, block, first, last)
        result = builder.select(inside, _repeat(builder, value), result)
    store(builder, target, start, result)


@instruction
def least_of_32(builder: Any, array: Any, start: Any) -> Any:
    """`min(array[start:start + 32])` of a uint32 array."""
    block = load(builder, array, start, ir.VectorType(_I32, 32))
    return widen(builder, call(builder, "llvm.vector.reduce.umin.v32i32", _I32, block))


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
