"""Find every pair in symbols of one cell each: one pass counts them, another lists positions.

A small vocabulary, as at the start of training, is counted in a matrix; a larger one by hashing.
"""

import numpy as np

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
from corpus_pipeline.bpe.train.symbols import LOOKAHEAD, Int64s, Symbols, Unsigned
from corpus_pipeline.compiled.intrinsics import get, prefetch, put
from corpus_pipeline.compiled.jit import inline, lean_kernel

_MAX_TOKENS_FOR_MATRIX = 600


def find_pairs(symbols: Symbols, tokens: int, min_count: int, positions: Unsigned) -> Int64s:
    """Return a table row for each pair that reaches `min_count`, and fill `positions` from 1 on."""
    if tokens > _MAX_TOKENS_FOR_MATRIX:
        return _find_by_hash(symbols, tokens, min_count, positions)
    counts, occurrences, ends = np.zeros((3, tokens + 1, tokens + 1), np.int64)
    _count_by_matrix(symbols, tokens, counts.ravel(), occurrences.ravel())
    kept = lefts, rights = np.nonzero(counts[:tokens, :tokens] >= min_count)
    ends[kept] = starts = _list_starts(occurrences[kept])
    _list_by_matrix(symbols.cells, int(symbols.run_ends[-1]), tokens, ends.ravel(), positions)
    return np.column_stack([(lefts + 1) << 32 | rights, counts[kept], starts, ends[kept]])


def _find_by_hash(symbols: Symbols, tokens: int, min_count: int, positions: Unsigned) -> Int64s:
    size = int(symbols.run_ends[-1])
    table, done, filled = empty_table(min(size, 1 << 15)), 1, 0
    while True:
        done, filled = _count_by_hash(symbols, table, done, filled)
        if done >= size:
            break
        full, table = table, empty_table(2 * filled)
        _copy_rows(full, table)
    rows = table.reshape(-1, ROW_ITEMS)
    kept = np.flatnonzero(rows[:, COUNT] >= min_count)
    keys = rows[kept, KEY]
    kept = kept[(keys >> 32 <= tokens) & (keys & 0xFFFFFFFF < tokens)]  # not beside a separator
    rows[kept, END] = starts = _list_starts(rows[kept, START])
    _list_by_hash(symbols.cells, size, table, positions)
    rows[kept, START] = starts
    return np.asarray(rows[kept])


def _list_starts(occurrences: Int64s) -> Int64s:
    """Where lists of these lengths start when they lie end to end from index 1."""
    return np.cumsum(occurrences) - occurrences + 1


@inline
def _matrix_item(cells: Unsigned, position: int, tokens: int) -> int:
    """The flat index of the pair at `position`. Separators use the last row and column."""
    return min(get(cells, position), tokens) * (tokens + 1) + min(get(cells, position + 1), tokens)


@lean_kernel
def _count_by_matrix(symbols: Symbols, tokens: int, counts: Int64s, occurrences: Int64s) -> None:
    """Add up each pair's weighted count, and its number of occurrences in the cells."""
    start = 1
    for run in range(len(symbols.run_ends)):
        weight, end = get(symbols.run_weights, run), get(symbols.run_ends, run)
        for position in range(start, end):
            pair = _matrix_item(symbols.cells, position, tokens)
            put(counts, pair, get(counts, pair) + weight)
            put(occurrences, pair, get(occurrences, pair) + 1)
        start = end


@lean_kernel
def _list_by_matrix(
    cells: Unsigned, size: int, tokens: int, ends: Int64s, positions: Unsigned
) -> None:
    """Append each position to its pair's list. `ends` comes in as the lists' starts."""
    for position in range(1, size):
        append_position(positions, ends, _matrix_item(cells, position, tokens), position)


@inline
def _key_at(cells: Unsigned, position: int) -> int:
    return pair_key(get(cells, position), get(cells, position + 1))


@lean_kernel
def _count_by_hash(symbols: Symbols, table: Table, position: int, rows: int) -> tuple[int, int]:
    """Count pairs from `position` until the table is full. Return the new `position` and `rows`.

    A row's START holds its number of occurrences in the cells, until the lists are laid out.
    """
    cells = symbols.cells
    for run in range(len(symbols.run_ends)):
        weight, end = get(symbols.run_weights, run), get(symbols.run_ends, run)
        while position < end and rows < row_limit(table):
            prefetch(table, home_slot(table, _key_at(cells, position + LOOKAHEAD - 1)))
            key = _key_at(cells, position)
            slot = find_slot(table, key)
            occurrences = get(table, slot + START)
            rows += occurrences == 0
            put_row(table, slot, key, get(table, slot + COUNT) + weight, occurrences + 1, 0)
            position += 1
    return position, rows


@lean_kernel
def _list_by_hash(cells: Unsigned, size: int, table: Table, positions: Unsigned) -> None:
    """Append each position to its pair's list. A row's END comes in as the list's start."""
    for position in range(1, size):
        prefetch(table, home_slot(table, _key_at(cells, position + LOOKAHEAD - 1)))
        slot = find_slot(table, _key_at(cells, position))
        append_position(positions, table, slot + END, position)


@lean_kernel
def _copy_rows(source: Table, table: Table) -> None:
    """Rehash the counts into a larger, empty table."""
    for row in range(0, len(source), ROW_ITEMS):
        key = get(source, row + KEY)
        if key:
            count, occurrences = get(source, row + COUNT), get(source, row + START)
            put_row(table, find_slot(table, key), key, count, occurrences, 0)
