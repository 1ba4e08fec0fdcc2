"""Which pairs of tokens stand side by side, how often, and where.

All occurrences of a pair arise at once, with the newer of its two tokens. So its positions are one
ascending slice of a shared array, written once, and its count can only fall. A pair whose count is
under the index's floor is therefore left out: it cannot win while any pair reaches the floor.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.bpe.intrinsics import folded_product, get, prefetch, put
from corpus_pipeline.bpe.jit import inline, lean_kernel
from corpus_pipeline.bpe.pair_queue import Queue, empty_queue, push
from corpus_pipeline.bpe.symbols import LOOKAHEAD, Symbols

# An open-addressed table of rows, at most half full. A slot is the index of a row's first item.
Table = NDArray[np.int64]
KEY, COUNT, START, END = range(4)
_ROW = 4
# Items of `PairIndex.used`.
ROWS, POSITIONS = range(2)


class PairIndex(NamedTuple):
    table: Table
    queue: Queue
    # Item 0 takes the writes for pairs that are left out, which saves a branch.
    positions: NDArray[np.unsignedinteger]
    used: NDArray[np.int64]
    floor: int
    first_seen: bool  # whether a tie goes to the earliest position, or to the lowest ids


def position_space(symbols: Symbols) -> NDArray[np.unsignedinteger]:
    """Room for every pair, and for all that any one merge can add."""
    cells = len(symbols.cells)
    return np.empty(2 * cells + LOOKAHEAD, np.uint32 if cells < 2**32 else np.uint64)


def index_pairs(
    symbols: Symbols, positions: NDArray[np.unsignedinteger], floor: int, first_seen: bool
) -> PairIndex:
    """Index text whose tokens have one cell each, filling `positions` from the start."""
    size, border = int(symbols.run_ends[-1]), int(symbols.cells[0])
    used = np.zeros(2, np.int64)
    table, done = _empty_table(min(size, 1 << 15)), 1
    while (done := _count_pairs(symbols, table, used, done)) < size:
        full, table = table, _empty_table(2 * int(used[ROWS]))
        _copy_rows(full, table)
    rows = table.reshape(-1, _ROW)
    kept = np.flatnonzero(rows[:, COUNT] >= floor)
    keys = rows[kept, KEY]
    kept = kept[(keys >> 32 != border + 1) & (keys & 0xFFFFFFFF != border)]
    sizes = rows[kept, START]
    rows[kept, END] = starts = np.cumsum(sizes) - sizes + 1
    _list_positions(symbols.cells, size, table, positions)
    rows = rows[kept]
    rows[:, START] = starts
    used[POSITIONS] = 1 + sizes.sum()
    return _filled(PairIndex(table, table, positions, used, floor, first_seen), rows, 0)


def with_room(index: PairIndex, new_pairs: int) -> PairIndex:
    """A new table with room to spare, less the pairs that have sunk under the floor."""
    rows = index.table.reshape(-1, _ROW)
    return _filled(index, rows.compress(rows[:, COUNT] >= index.floor, axis=0), new_pairs)


def _filled(index: PairIndex, rows: NDArray[np.int64], new_pairs: int) -> PairIndex:
    table = _empty_table(2 * len(rows) + new_pairs)
    index = index._replace(table=table, queue=empty_queue(row_limit(table)))
    index.used[ROWS] = 0
    _add_rows(index, rows.ravel())
    return index


def _empty_table(rows: int) -> Table:
    return np.zeros(2 * _ROW << max(rows, 8).bit_length(), np.int64)


@inline
def row_limit(table: Table) -> int:
    return len(table) // (2 * _ROW)


@inline
def pair_key(left: int, right: int) -> int:
    """Never 0, and ordered as the pairs are."""
    return (left + 1) << 32 | right


@inline
def home_slot(table: Table, key: int) -> int:
    return folded_product(key, 0x2545F4914F6CDD1D) >> 16 & (len(table) - _ROW)


@inline
def find_slot(table: Table, key: int) -> int:
    """The key's slot, or the empty one where it belongs."""
    slot = home_slot(table, key)
    while get(table, slot + KEY) != key and get(table, slot + KEY) != 0:
        slot = (slot + _ROW) & (len(table) - 1)
    return slot


@inline
def add_pair(index: PairIndex, key: int, count: int, start: int, end: int) -> None:
    slot = find_slot(index.table, key)
    _put_row(index.table, slot, key, count, start, end)
    put(index.used, ROWS, get(index.used, ROWS) + 1)
    # No position is 0, so the queue will look up the first one when it matters.
    push(index.queue, count, 0 if index.first_seen else key, slot)


@inline
def _put_row(table: Table, slot: int, key: int, count: int, start: int, end: int) -> None:
    put(table, slot + KEY, key)
    put(table, slot + COUNT, count)
    put(table, slot + START, start)
    put(table, slot + END, end)


@inline
def _key_at(cells: NDArray[np.unsignedinteger], position: int) -> int:
    return pair_key(get(cells, position), get(cells, position + 1))


@lean_kernel
def _count_pairs(symbols: Symbols, table: Table, used: NDArray[np.int64], position: int) -> int:
    """Count until the table is full, and give the position reached. START counts the places."""
    cells, rows = symbols.cells, get(used, ROWS)
    for run in range(len(symbols.run_ends)):
        weight, end = get(symbols.run_weights, run), get(symbols.run_ends, run)
        while position < end and rows < row_limit(table):
            prefetch(table, home_slot(table, _key_at(cells, position + LOOKAHEAD - 1)))
            key = _key_at(cells, position)
            slot = find_slot(table, key)
            places = get(table, slot + START)
            rows += places == 0
            _put_row(table, slot, key, get(table, slot + COUNT) + weight, places + 1, 0)
            position += 1
    put(used, ROWS, rows)
    return position


@lean_kernel
def _list_positions(
    cells: NDArray[np.unsignedinteger],
    size: int,
    table: Table,
    positions: NDArray[np.unsignedinteger],
) -> None:
    """Write each position where its pair's END points, and move that on unless it is 0."""
    for position in range(1, size):
        prefetch(table, home_slot(table, _key_at(cells, position + LOOKAHEAD - 1)))
        slot = find_slot(table, _key_at(cells, position))
        end = get(table, slot + END)
        put(positions, end, position)
        put(table, slot + END, end + (end != 0))


@lean_kernel
def _copy_rows(source: Table, table: Table) -> None:
    for row in range(0, len(source), _ROW):
        key = get(source, row + KEY)
        if key:
            count, places = get(source, row + COUNT), get(source, row + START)
            _put_row(table, find_slot(table, key), key, count, places, 0)


@lean_kernel
def _add_rows(index: PairIndex, rows: NDArray[np.int64]) -> None:
    for row in range(0, len(rows), _ROW):
        start, end = get(rows, row + START), get(rows, row + END)
        add_pair(index, get(rows, row + KEY), get(rows, row + COUNT), start, end)
