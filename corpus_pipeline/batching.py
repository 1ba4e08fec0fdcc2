"""Grouping items into batches of about so many bytes."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def batched(
    items: Iterable[Item],
    size_of: Callable[[Item], int],
    max_bytes: float,
    max_items: int | None = None,
) -> Iterator[list[Item]]:
    """Yield lists of consecutive items within both limits. A larger item gets a list to itself.

    Sizes 3, 4, 9, 1 with a limit of 8 make the batches [3, 4], [9] and [1].
    """
    batch: list[Item] = []
    total = 0
    for item in items:
        size = size_of(item)
        if batch and (total + size > max_bytes or len(batch) == max_items):
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size
    if batch:
        yield batch
