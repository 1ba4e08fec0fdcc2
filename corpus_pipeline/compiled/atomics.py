"""Machine instructions for arrays that kernels on several threads write at once."""

from typing import Any

from llvmlite import ir

from corpus_pipeline.compiled.intrinsics import address_of, instruction, widen


@instruction
def get_published(builder: Any, array: Any, index: Any) -> Any:
    """`array[index]`. All that its writer wrote before `publish` is visible afterwards."""
    address = address_of(builder, array, index, array.item)
    return widen(builder, builder.load_atomic(address, "acquire", array.item.width // 8))


@instruction
def publish(builder: Any, array: Any, index: Any, value: Any) -> None:
    """`array[index] = value`, after all of this thread's earlier writes."""
    address = address_of(builder, array, index, array.item)
    builder.store_atomic(
        builder.trunc(value, array.item), address, "release", array.item.width // 8
    )


@instruction
def claim(builder: Any, array: Any, index: Any, value: Any) -> Any:
    """Write `value` if `array[index]` is 0, and return whether it was. Only one thread succeeds."""
    address = address_of(builder, array, index, array.item)
    swap = builder.cmpxchg(address, array.item(0), builder.trunc(value, array.item), "monotonic")
    return builder.zext(builder.extract_value(swap, 1), ir.IntType(64))


@instruction
def add_atomically(builder: Any, array: Any, index: Any, value: Any) -> Any:
    """Add to an item of an int64 array, and return what it was before."""
    return builder.atomic_rmw(
        "add", address_of(builder, array, index, array.item), value, "monotonic"
    )
