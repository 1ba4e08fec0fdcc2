"""Which pairs of tokens are adjacent, how often, and where.

All occurrences of a pair appear at once, when the newer of its two tokens is created. Its positions
are therefore one ascending slice, `positions[START:END]`, written once, and its count can only
fall. Pairs under `min_count` are left out: they cannot win while any other pair reaches it.
"""

from typing import NamedTuple

import numpy as np

from corpus_pipeline.bpe.train.pair_queue import Queue, empty_queue, push
from corpus_pipeline.bpe.train.symbols import Int64s, Unsigned
from corpus_pipeline.compiled.intrinsics import folded_product, get, prefetch, put
from corpus_pipeline.compiled.jit import inline, lean_kernel

# An open-addressed table of rows, at most half full. A slot is the index of a row's first item.
Table = Int64s
KEY, COUNT, START, END = range(4)
ROW_ITEMS = 4
# Items of `PairIndex.used`.
ROWS, POSITIONS = range(2)


class PairIndex(NamedTuple):
    table: Table
    queue: Queue
    # Item 0 takes the writes for pairs that are left out, which saves a branch.
    positions: Unsigned
    used: Int64s  # how many rows and positions are taken
    min_count: int
    first_seen: bool  # whether a tie goes to the earliest position, or to the lowest ids


def build_index(
    rows: Int64s, positions: Unsigned, min_count: int, first_seen: bool, new_pairs: int
) -> PairIndex:
    """Index the rows of `find_pairs`, with room for `new_pairs` more."""
    used, nothing = np.array([0, rows[:, END].max(initial=1)]), np.empty(0, np.int64)
    return _filled(
        PairIndex(nothing, nothing, positions, used, min_count, first_seen), rows, new_pairs
    )


def resized(index: PairIndex, new_pairs: int) -> PairIndex:
    """A copy with room for `new_pairs` more, without the pairs that fell under `min_count`."""
    rows = index.table.reshape(-1, ROW_ITEMS)
    return _filled(index, rows.compress(rows[:, COUNT] >= index.min_count, axis=0), new_pairs)


def _filled(index: PairIndex, rows: Int64s, new_pairs: int) -> PairIndex:
    table = empty_table(2 * len(rows) + new_pairs)
    index = index._replace(table=table, queue=empty_queue(row_limit(table)))
    index.used[ROWS] = 0
    _add_rows(index, rows.ravel())
    return index


def empty_table(rows: int) -> Table:
    return np.zeros(2 * ROW_ITEMS << max(rows, 8).bit_length(), np.int64)


@inline
def row_limit(table: Table) -> int:
    return len(table) // (2 * ROW_ITEMS)


@inline
def pair_key(left: int, right: int) -> int:
    """One integer for a pair. It is never 0, and sorts as (left, right) does."""
    return (left + 1) << 32 | right


@inline
def home_slot(table: Table, key: int) -> int:
    """Where the search for a key starts."""
    return folded_product(key, 0x2545F4914F6CDD1D) >> 16 & (len(table) - ROW_ITEMS)


@inline
def find_slot(table: Table, key: int) -> int:
    """The key's slot, or the empty one where it belongs."""
    slot = home_slot(table, key)
    while get(table, slot + KEY) != key and get(table, slot + KEY) != 0:
        slot = (slot + ROW_ITEMS) & (len(table) - 1)
    return slot


@inline
def add_pair(index: PairIndex, key: int, count: int, start: int, end: int) -> None:
    """Insert a new pair into the table and the queue. The caller has checked that there is room."""
    slot = find_slot(index.table, key)
    put_row(index.table, slot, key, count, start, end)
    put(index.used, ROWS, get(index.used, ROWS) + 1)
    # No position is 0, so the queue will look up the first one when it matters.
    push(index.queue, count, 0 if index.first_seen else key, slot)


@inline
def put_row(table: Table, slot: int, key: int, count: int, start: int, end: int) -> None:
    put(table, slot + KEY, key)
    put(table, slot + COUNT, count)
    put(table, slot + START, start)
    put(table, slot + END, end)


@inline
def append_position(positions: Unsigned, ends: Int64s, which: int, position: int) -> None:
    """Append to the list that ends at `ends[which]`. An end of 0 means that there is no list."""
    end = get(ends, which)
    put(positions, end, position)
    put(ends, which, end + (end != 0))
    prefetch(positions, end + 16)


@lean_kernel
def _add_rows(index: PairIndex, rows: Int64s) -> None:
    """Insert rows of (key, count, start, end) into an empty index."""
    for row in range(0, len(rows), ROW_ITEMS):
        start, end = get(rows, row + START), get(rows, row + END)
        add_pair(index, get(rows, row + KEY), get(rows, row + COUNT), start, end)
