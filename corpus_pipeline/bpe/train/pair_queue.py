"""The trainer's priority queue: a binary heap of (count, tie-breaker, slot in the pair table).

The highest count comes first, and among equal counts the lowest tie-breaker. Entries are updated
lazily. A pair's count only falls and its tie-breaker only rises, so a stale entry ranks too high
and never too low, and needs correcting only when it reaches the top.
"""

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import get, put
from corpus_pipeline.compiled.jit import inline

# Entry `i` is the three items from `3 * i` on, counting from 1. Item 0 is the number of entries.
Queue = NDArray[np.int64]
TOP_COUNT, TOP_TIE, TOP_SLOT = 3, 4, 5


def empty_queue(capacity: int) -> Queue:
    queue = np.empty(3 * (capacity + 2), np.int64)
    queue[0] = 0
    return queue


@inline
def push(queue: Queue, count: int, tie: int, slot: int) -> None:
    size = get(queue, 0) + 1
    put(queue, 0, size)
    _sift_up(queue, size, count, tie, slot)


@inline
def pop(queue: Queue) -> None:
    """Remove the top. The hole sinks to a leaf, which needs no branch that is hard to predict."""
    size = get(queue, 0) - 1
    put(queue, 0, size)
    hole = 1
    while 2 * hole <= size:
        child = 2 * hole
        other = min(child + 1, size)
        child += _beats(get(queue, 3 * other), get(queue, 3 * other + 1), queue, child)
        _move(queue, hole, child)
        hole = child
    last = 3 * (size + 1)
    _sift_up(queue, hole, get(queue, last), get(queue, last + 1), get(queue, last + 2))


@inline
def _sift_up(queue: Queue, hole: int, count: int, tie: int, slot: int) -> None:
    """Put an entry into `hole`, or higher up for as long as it beats its parent."""
    while hole > 1 and _beats(count, tie, queue, hole >> 1):
        _move(queue, hole, hole >> 1)
        hole >>= 1
    put(queue, 3 * hole, count)
    put(queue, 3 * hole + 1, tie)
    put(queue, 3 * hole + 2, slot)


@inline
def _beats(count: int, tie: int, queue: Queue, entry: int) -> bool:
    """Whether (count, tie) ranks before a queue entry, computed without a branch."""
    return count + (tie < get(queue, 3 * entry + 1)) > get(queue, 3 * entry)


@inline
def _move(queue: Queue, to: int, entry: int) -> None:
    for item in range(3):
        put(queue, 3 * to + item, get(queue, 3 * entry + item))
