"""Apply a tokenizer's merges to the new words of a word table: lowest rank first, then leftmost.

A word is a linked list of symbols that ends at a symbol with NO_ID. Each symbol has a key, the rank
of the pair that it starts above the low byte of its position, so the least key is the next merge.
Short words find it with vector minima, and take turns so that their cache misses overlap. A long
word keeps a tree of minima, so a merge costs the logarithm of its length.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.bpe.intrinsics import get, least_of_32, load_8_bytes, put
from corpus_pipeline.bpe.jit import inline, lean_kernel
from corpus_pipeline.bpe.merge_ranks import NO_ID, NO_RANK, MergeRanks, rank_of
from corpus_pipeline.bpe.word_table import WORD, Cells, next_row, set_link, word_size

Ids = NDArray[np.uint32]

_NO_KEY = NO_RANK << 8
_SHORT = 256  # a key's low byte can place a symbol in a word that is shorter than this
_GROUP = 2048  # the symbols of the short words that take turns fit the first-level cache


class Symbols(NamedTuple):
    ids: Ids
    keys: Ids
    before: Ids
    after: Ids
    rows: Ids  # of the words in a group
    unfinished: Ids  # where those that may still merge begin

    @classmethod
    def for_words(cls, max_bytes: int) -> "Symbols":
        lists = np.empty((4, max_bytes * 17 // 8 + _GROUP + 80), np.uint32)
        return cls(*lists, *np.empty((2, _GROUP // 32), np.uint32))


@lean_kernel
def merge_words(
    records: Cells, first: int, end: int, ranks: MergeRanks, symbols: Symbols, pool: Ids, used: int
) -> int:
    """Append to `pool` each word's number of ids and then its ids, and link its record to them.

    Takes the rows from `first` to `end`, and gives the new `used`.
    """
    # Words of one size go together, which makes the loops over their keys predictable.
    least, width, longest = 0, 32, 0
    while least <= longest:
        row, lanes = first, 0
        while row < end:
            size = word_size(records, row)
            longest = max(longest, size)
            if least <= size and (size < width or width > _SHORT):
                start = lanes * width if width <= _SHORT else _first_leaf(size)
                _spell(records, row, ranks, symbols, start, width if width <= _SHORT else size + 1)
                if width > _SHORT:
                    _merge_long(ranks, symbols, start, size)
                    used = _collect(symbols, start, records, row, pool, used)
                else:
                    put(symbols.rows, lanes, row)
                    lanes += 1
            row = next_row(row, size)
            if lanes * width == _GROUP or row == end:
                _merge_short(ranks, symbols, lanes, width)
                for lane in range(lanes):
                    used = _collect(
                        symbols, lane * width, records, get(symbols.rows, lane), pool, used
                    )
                lanes = 0
        least, width = width if width <= _SHORT else longest + 1, 2 * width
    return used


@inline
def _spell(
    records: Cells, row: int, ranks: MergeRanks, symbols: Symbols, start: int, width: int
) -> None:
    """Lay a word out as single bytes. One that the vocabulary lacks is dropped."""
    _clear(symbols.keys, start, start + width)
    at, previous = start, 0
    for i in range(word_size(records, row)):
        byte = load_8_bytes(records, row + WORD + (i >> 3)) >> 8 * (i & 7) & 0xFF
        symbol = get(ranks.byte_ids, byte)
        if symbol == NO_ID:
            continue
        if at > start:
            rank = get(ranks.byte_ranks, previous << 8 | byte)
            put(symbols.keys, at - 1, rank << 8 | at - 1 & 0xFF)
        put(symbols.ids, at, symbol)
        put(symbols.before, at, at - 1)
        put(symbols.after, at, at + 1)
        at, previous = at + 1, byte
    put(symbols.ids, at, NO_ID)
    put(symbols.before, start, at)


@inline
def _clear(keys: Ids, start: int, end: int) -> None:
    for block in range(start, end, 32):
        for i in range(32):
            put(keys, block + i, _NO_KEY)


@inline
def _merge(ranks: MergeRanks, symbols: Symbols, at: int, rank: int) -> None:
    made, gone = get(ranks.made, rank), get(symbols.after, at)
    left, right = get(symbols.before, at), get(symbols.after, gone)
    left_rank = rank_of(ranks.slots, get(symbols.ids, left), made)
    right_rank = rank_of(ranks.slots, made, get(symbols.ids, right))
    put(symbols.ids, at, made)
    put(symbols.after, at, right)
    put(symbols.before, right, at)
    put(symbols.keys, gone, _NO_KEY)
    put(symbols.keys, left, left_rank << 8 | left & 0xFF)
    put(symbols.keys, at, right_rank << 8 | at & 0xFF)


@inline
def _merge_short(ranks: MergeRanks, symbols: Symbols, lanes: int, width: int) -> None:
    for lane in range(lanes):
        put(symbols.unfinished, lane, lane * width)
    while lanes:
        kept = 0
        for lane in range(lanes):
            start = get(symbols.unfinished, lane)
            key = least_of_32(symbols.keys, start)
            for block in range(start + 32, start + width, 32):
                key = min(key, least_of_32(symbols.keys, block))
            if key < _NO_KEY:
                _merge(ranks, symbols, start & ~0xFF | key & 0xFF, key >> 8)
                put(symbols.unfinished, kept, start)
                kept += 1
        lanes = kept


@inline
def _first_leaf(size: int) -> int:
    """In the tree, key `i` is the least of the 32 from `32 * (i + 1)` on. Symbols are leaves."""
    first, leaves = 0, 32
    while leaves <= size:
        first, leaves = first + leaves, 32 * leaves
    return first


@inline
def _merge_long(ranks: MergeRanks, symbols: Symbols, start: int, size: int) -> None:
    keys = symbols.keys
    _clear(keys, 0, start)
    for block in range(start, start + size, 32):
        _refresh(keys, block)
    while True:
        key = least_of_32(keys, 0)
        if key >= _NO_KEY:
            return
        at = key & 31
        while at < start:
            at = 32 * (at + 1) + (least_of_32(keys, 32 * (at + 1)) & 31)
        left, gone = get(symbols.before, at), get(symbols.after, at)
        _merge(ranks, symbols, at, key >> 8)
        for neighbour in (left, gone):
            if neighbour >> 5 != at >> 5:
                _refresh(keys, neighbour)
        _refresh(keys, at)


@inline
def _refresh(keys: Ids, at: int) -> None:
    """Carry a change at `at` towards the root, as far as it makes a difference."""
    while at >= 32:
        least = least_of_32(keys, at & -32)
        at = (at >> 5) - 1
        key = least & ~0xFF | at & 0xFF
        if get(keys, at) == key:
            return
        put(keys, at, key)


@inline
def _collect(symbols: Symbols, at: int, records: Cells, row: int, pool: Ids, used: int) -> int:
    end = used + 1
    while get(symbols.ids, at) != NO_ID:
        put(pool, end, get(symbols.ids, at))
        at, end = get(symbols.after, at), end + 1
    put(pool, used, end - used - 1)
    set_link(records, row, used)
    return end
