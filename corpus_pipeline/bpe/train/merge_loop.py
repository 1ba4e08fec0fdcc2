"""The trainer's inner loop: take the best pair and merge every occurrence of it.

A merge takes time in proportion to its occurrences. While it visits them it only adds up their
neighbours, in arrays the size of the vocabulary. The pair table is then updated once for each
distinct neighbour.
"""

from typing import NamedTuple

import numpy as np

from corpus_pipeline.bpe.train.pair_index import (
    COUNT,
    END,
    KEY,
    POSITIONS,
    ROWS,
    START,
    PairIndex,
    add_pair,
    append_position,
    find_slot,
    home_slot,
    pair_key,
    row_limit,
)
from corpus_pipeline.bpe.train.pair_queue import TOP_COUNT, TOP_SLOT, TOP_TIE, pop, push
from corpus_pipeline.bpe.train.symbols import LOOKAHEAD, Int64s, Symbols, Unsigned, run_at
from corpus_pipeline.bpe.train.token_traits import Traits, join_traits, needs_approval
from corpus_pipeline.compiled.intrinsics import get, prefetch, put
from corpus_pipeline.compiled.jit import inline, lean_kernel

# Why `merge_until` returned.
REACHED, OUT_OF_PAIRS, TABLE_FULL, NEEDS_APPROVAL = range(4)
# The columns of the history, which has a row for each token.
LEFT, RIGHT, PAIR_COUNT, TOKENS_SAVED, SITES = range(5)
_ROW = 5


class Buffers(NamedTuple):
    """Arrays that the loop reuses.

    A neighbour is coded as `2 * token` left of a merged pair, and `2 * token + 1` right of it.
    """

    spans: Int64s  # how many cells each token covers
    history: Int64s
    # For each neighbour, its weight and then its number of sites. All 0 between merges.
    tallies: Int64s
    distinct: Int64s  # the neighbours that this merge has seen
    sites: Unsigned  # the positions at which this merge was applied
    beside: Unsigned  # the left and right token of each site


def allocate_buffers(symbols: Symbols, index: PairIndex) -> Buffers:
    tokens = int(symbols.cells[0]) + 1
    return Buffers(
        spans=np.ones(tokens, np.int64),
        history=np.zeros(_ROW * tokens, np.int64),
        tallies=np.zeros(4 * tokens, np.int64),
        distinct=np.empty(2 * tokens + 1, np.int64),
        sites=np.empty(len(symbols.cells) // 2, index.positions.dtype),
        beside=np.empty_like(symbols.cells),
    )


@lean_kernel
def merge_until(
    symbols: Symbols,
    index: PairIndex,
    traits: Traits,
    work: Buffers,
    new: int,
    stop: int,
    approved: int,
) -> tuple[int, int]:
    """Create the tokens from id `new` up to `stop`. Return why it stopped, and the next id.

    Between merges, the table has the exact count of every pair that reaches `index.min_count`, and
    no such pair ranks too low in the queue. A top entry that agrees with the table is therefore
    the best pair. One that disagrees is corrected and pushed back.

    NEEDS_APPROVAL asks whether the pair in the next id's row of the history is allowed. The caller
    either calls `reject_best`, or calls again with that id as `approved`.
    """
    table = index.table
    while new < stop:
        if get(index.queue, 0) == 0:
            return OUT_OF_PAIRS, new
        slot = get(index.queue, TOP_SLOT)
        count, tie = get(table, slot + COUNT), get(table, slot + KEY)
        left, right = (tie >> 32) - 1, tie & 0xFFFFFFFF
        if index.first_seen and count >= index.min_count:
            tie = _first_position(symbols, index, work, slot, left, right)
        chosen = (count == get(index.queue, TOP_COUNT)) & (tie == get(index.queue, TOP_TIE))
        if chosen:
            put(work.history, _ROW * new + LEFT, left)
            put(work.history, _ROW * new + RIGHT, right)
            put(work.history, _ROW * new + PAIR_COUNT, count)
            most_added = 2 * min(get(table, slot + END) - get(table, slot + START), new + 1)
            if not join_traits(traits, left, right, new):
                chosen = False
            elif needs_approval(traits, new) and new != approved:
                return NEEDS_APPROVAL, new
            elif get(index.used, ROWS) + most_added > row_limit(table):
                return TABLE_FULL, new
            put(table, slot + COUNT, 0)
            count = 0
        pop(index.queue)
        if count >= index.min_count:
            push(index.queue, count, tie, slot)
        if chosen:
            sites, neighbours = _replace(symbols, index, work, slot, left, right, new)
            _update_pairs(index, work, neighbours, get(table, slot + START), left, right, new)
            _list_new_positions(index, work, sites, neighbours)
            new += 1
    return REACHED, new


def reject_best(index: PairIndex) -> None:
    """Zero the count of the best pair, so that the loop drops it from the queue."""
    index.table[index.queue[TOP_SLOT] + COUNT] = 0


@inline
def _first_position(
    symbols: Symbols, index: PairIndex, work: Buffers, slot: int, left: int, right: int
) -> int:
    """Return a pair's first valid position, and drop the stale ones before it. One must exist."""
    start, span = get(index.table, slot + START), get(work.spans, left)
    while not _is_pair_at(symbols.cells, get(index.positions, start), left, span, right):
        start += 1
    put(index.table, slot + START, start)
    return get(index.positions, start)


@inline
def _is_pair_at(cells: Unsigned, at: int, left: int, span: int, right: int) -> bool:
    return (get(cells, at) == left) & (get(cells, at + span) == right)


@inline
def _replace(
    symbols: Symbols, index: PairIndex, work: Buffers, slot: int, left: int, right: int, new: int
) -> tuple[int, int]:
    """Merge a pair from left to right. Return the numbers of sites and of distinct neighbours."""
    cells, positions = symbols.cells, index.positions
    start, end = get(index.table, slot + START), get(index.table, slot + END)
    left_span = get(work.spans, left)
    span = left_span + get(work.spans, right)
    put(work.spans, new, span)
    for item in range(start, min(end, start + LOOKAHEAD)):
        prefetch(cells, get(positions, item))
    sites = neighbours = run = saved = 0
    for item in range(start, end):
        ahead = get(positions, min(item + LOOKAHEAD, end - 1))
        prefetch(cells, ahead - 1)
        prefetch(cells, ahead + span)
        at = get(positions, item)
        if _is_pair_at(cells, at, left, left_span, right):
            run = run_at(symbols, at, run)
            weight = get(symbols.run_weights, run)
            saved += weight
            before, after = get(cells, at - 1), get(cells, at + span)
            put(cells, at, new)
            put(cells, at + left_span, new)
            put(cells, at + span - 1, new)
            put(work.sites, sites, at)
            put(work.beside, 2 * sites, before)
            put(work.beside, 2 * sites + 1, after)
            sites += 1
            neighbours = _tally(work, neighbours, 2 * before, weight)
            neighbours = _tally(work, neighbours, 2 * after + 1, weight)
    put(work.history, _ROW * new + TOKENS_SAVED, saved)
    put(work.history, _ROW * new + SITES, sites)
    return sites, neighbours


@inline
def _tally(work: Buffers, neighbours: int, neighbour: int, weight: int) -> int:
    """Record one occurrence of a neighbour. Return the new number of distinct neighbours."""
    sites = get(work.tallies, 2 * neighbour + 1)
    put(work.tallies, 2 * neighbour, get(work.tallies, 2 * neighbour) + weight)
    put(work.tallies, 2 * neighbour + 1, sites + 1)
    put(work.distinct, neighbours, neighbour)
    return neighbours + (sites == 0)


@inline
def _update_pairs(
    index: PairIndex, work: Buffers, neighbours: int, freed: int, left: int, right: int, new: int
) -> None:
    """Move each neighbour's weight from its old pair to its pair with the new token.

    A tally's number of sites becomes the start of the new pair's position list, or 0 if the pair
    is too rare to get one. Lists for right neighbours reuse the merged pair's, from `freed` on.

    In `abab`, merging the first `ab` creates the pair (new, a), and merging the second removes it.
    Neighbours are handled in the order of their discovery, so the pair is in the table by then.
    """
    table, separator = index.table, len(work.spans) - 1
    for item in range(neighbours):
        neighbour = get(work.distinct, item)
        prefetch(table, home_slot(table, _key_with(neighbour, left, right)))
        if get(work.tallies, 2 * neighbour) >= index.min_count:
            prefetch(table, home_slot(table, _key_with(neighbour, new, new)))
    for item in range(neighbours):
        neighbour = get(work.distinct, item)
        weight, sites = get(work.tallies, 2 * neighbour), get(work.tallies, 2 * neighbour + 1)
        slot = find_slot(table, _key_with(neighbour, left, right))
        if get(table, slot + KEY):
            put(table, slot + COUNT, get(table, slot + COUNT) - weight)
        start = 0
        if weight >= index.min_count and neighbour >> 1 != separator:
            on_right, fresh = neighbour & 1, get(index.used, POSITIONS)
            start = freed if on_right else fresh
            freed += sites * on_right
            put(index.used, POSITIONS, fresh + sites * (1 - on_right))
            add_pair(index, _key_with(neighbour, new, new), weight, start, start + sites)
        put(work.tallies, 2 * neighbour + 1, start)


@inline
def _key_with(neighbour: int, left: int, right: int) -> int:
    """The key of (neighbour, left) or of (right, neighbour), by the side that it is on."""
    return pair_key(right, neighbour >> 1) if neighbour & 1 else pair_key(neighbour >> 1, left)


@inline
def _list_new_positions(index: PairIndex, work: Buffers, sites: int, neighbours: int) -> None:
    """Fill the position lists that `_update_pairs` reserved, then reset the tallies."""
    for site in range(sites):
        at = get(work.sites, site)
        before, after = get(work.beside, 2 * site), get(work.beside, 2 * site + 1)
        append_position(index.positions, work.tallies, 4 * before + 1, at - get(work.spans, before))
        append_position(index.positions, work.tallies, 4 * after + 3, at)
    for item in range(neighbours):
        put(work.tallies, 2 * get(work.distinct, item), 0)
        put(work.tallies, 2 * get(work.distinct, item) + 1, 0)
