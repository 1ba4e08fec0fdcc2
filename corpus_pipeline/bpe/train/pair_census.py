"""Find every pair in a text whose tokens have one cell each: count them, then list their places.

Few tokens, as at the start of fresh training, have a square of all their pairs. More need hashing.
"""

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.bpe.train.pair_index import (
    COUNT,
    END,
    KEY,
    ROW_ITEMS,
    START,
    Table,
    append_position,
    empty_table,
    find_slot,
    home_slot,
    pair_key,
    put_row,
    row_limit,
)
from corpus_pipeline.bpe.train.symbols import LOOKAHEAD, Symbols
from corpus_pipeline.compiled.intrinsics import get, prefetch, put
from corpus_pipeline.compiled.jit import inline, lean_kernel

_MAX_TOKENS_IN_A_SQUARE = 600


def find_pairs(
    symbols: Symbols, tokens: int, floor: int, positions: NDArray[np.unsignedinteger]
) -> NDArray[np.int64]:
    """A row of the pair table for each pair that reaches the floor. Fills `positions` from 1 on."""
    find = _find_in_square if tokens <= _MAX_TOKENS_IN_A_SQUARE else _find_by_hash
    return find(symbols, tokens, floor, positions)


def _find_in_square(
    symbols: Symbols, tokens: int, floor: int, positions: NDArray[np.unsignedinteger]
) -> NDArray[np.int64]:
    counts, places, ends = np.zeros((3, tokens + 1, tokens + 1), np.int64)
    _count_in_square(symbols, tokens, counts.ravel(), places.ravel())
    kept = lefts, rights = np.nonzero(counts[:tokens, :tokens] >= floor)
    ends[kept] = starts = _list_starts(places[kept])
    _list_in_square(symbols.cells, int(symbols.run_ends[-1]), tokens, ends.ravel(), positions)
    return np.column_stack([(lefts + 1) << 32 | rights, counts[kept], starts, ends[kept]])


def _find_by_hash(
    symbols: Symbols, tokens: int, floor: int, positions: NDArray[np.unsignedinteger]
) -> NDArray[np.int64]:
    size = int(symbols.run_ends[-1])
    table, done, filled = empty_table(min(size, 1 << 15)), 1, 0
    while True:
        done, filled = _count_by_hash(symbols, table, done, filled)
        if done >= size:
            break
        full, table = table, empty_table(2 * filled)
        _copy_rows(full, table)
    rows = table.reshape(-1, ROW_ITEMS)
    kept = np.flatnonzero(rows[:, COUNT] >= floor)
    keys = rows[kept, KEY]
    kept = kept[(keys >> 32 <= tokens) & (keys & 0xFFFFFFFF < tokens)]  # not beside a border
    rows[kept, END] = starts = _list_starts(rows[kept, START])
    _list_by_hash(symbols.cells, size, table, positions)
    rows[kept, START] = starts
    found: NDArray[np.int64] = rows[kept]
    return found


def _list_starts(places: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.cumsum(places) - places + 1


@inline
def _square_at(cells: NDArray[np.unsignedinteger], position: int, tokens: int) -> int:
    """Borders fall into the last row and column."""
    return min(get(cells, position), tokens) * (tokens + 1) + min(get(cells, position + 1), tokens)


@lean_kernel
def _count_in_square(
    symbols: Symbols, tokens: int, counts: NDArray[np.int64], places: NDArray[np.int64]
) -> None:
    start = 1
    for run in range(len(symbols.run_ends)):
        weight, end = get(symbols.run_weights, run), get(symbols.run_ends, run)
        for position in range(start, end):
            pair = _square_at(symbols.cells, position, tokens)
            put(counts, pair, get(counts, pair) + weight)
            put(places, pair, get(places, pair) + 1)
        start = end


@lean_kernel
def _list_in_square(
    cells: NDArray[np.unsignedinteger],
    size: int,
    tokens: int,
    ends: NDArray[np.int64],
    positions: NDArray[np.unsignedinteger],
) -> None:
    for position in range(1, size):
        append_position(positions, ends, _square_at(cells, position, tokens), position)


@inline
def _key_at(cells: NDArray[np.unsignedinteger], position: int) -> int:
    return pair_key(get(cells, position), get(cells, position + 1))


@lean_kernel
def _count_by_hash(symbols: Symbols, table: Table, position: int, rows: int) -> tuple[int, int]:
    """Count until the table is full. Gives the new `position` and `rows`. START counts places."""
    cells = symbols.cells
    for run in range(len(symbols.run_ends)):
        weight, end = get(symbols.run_weights, run), get(symbols.run_ends, run)
        while position < end and rows < row_limit(table):
            prefetch(table, home_slot(table, _key_at(cells, position + LOOKAHEAD - 1)))
            key = _key_at(cells, position)
            slot = find_slot(table, key)
            places = get(table, slot + START)
            rows += places == 0
            put_row(table, slot, key, get(table, slot + COUNT) + weight, places + 1, 0)
            position += 1
    return position, rows


@lean_kernel
def _list_by_hash(
    cells: NDArray[np.unsignedinteger],
    size: int,
    table: Table,
    positions: NDArray[np.unsignedinteger],
) -> None:
    for position in range(1, size):
        prefetch(table, home_slot(table, _key_at(cells, position + LOOKAHEAD - 1)))
        slot = find_slot(table, _key_at(cells, position))
        append_position(positions, table, slot + END, position)


@lean_kernel
def _copy_rows(source: Table, table: Table) -> None:
    for row in range(0, len(source), ROW_ITEMS):
        key = get(source, row + KEY)
        if key:
            count, places = get(source, row + COUNT), get(source, row + START)
            put_row(table, find_slot(table, key), key, count, places, 0)
