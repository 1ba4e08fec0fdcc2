"""Apply merges to one word, in plain Python."""

import heapq
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple


class MergePath(NamedTuple):
    parts: list[bytes]  # what the merges leave of its bytes: only itself, if they make it
    last_merge: int  # the position in `merges` of the last one applied, or -1


def merge_word(
    word: bytes, starts: Sequence[int], ranks: Mapping[tuple[bytes, bytes], int]
) -> MergePath:
    """Apply the earliest merge, leftmost first, until none applies."""
    size = len(word)
    end_of = dict(pairwise([*starts, size]))  # of the part that starts at an offset
    start_of = {end: start for start, end in end_of.items()}
    heap: list[tuple[int, int, int, int]] = []

    def offer(offset: int) -> None:
        if 0 < offset < size:
            start, end = start_of[offset], end_of[offset]
            if (rank := ranks.get((word[start:offset], word[offset:end]))) is not None:
                heapq.heappush(heap, (rank, start, offset, end))

    for offset in starts:
        offer(offset)
    last = -1
    while heap:
        rank, start, offset, end = heapq.heappop(heap)
        if end_of.get(start) == offset and end_of.get(offset) == end:
            del end_of[offset]
            end_of[start], start_of[end], last = end, start, rank
            offer(start)
            offer(end)
    return MergePath([word[start:end] for start, end in end_of.items()], last)
