"""The trainer's inner loop: take the best pair and merge it wherever it stands.

A merge costs its occurrences. While it walks them it only adds up their neighbours, in arrays as
small as the vocabulary; the pair table is then touched once for each distinct neighbour.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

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
from corpus_pipeline.bpe.train.symbols import LOOKAHEAD, Symbols, run_at
from corpus_pipeline.bpe.train.token_traits import Traits, is_too_long, join_traits, may_be_taken
from corpus_pipeline.compiled.intrinsics import get, prefetch, put
from corpus_pipeline.compiled.jit import inline, lean_kernel

# Why `merge_until` returned.
REACHED, OUT_OF_PAIRS, TABLE_FULL, IN_DOUBT = range(4)
# The columns of the history, which has a row for each token.
LEFT, RIGHT, PAIR_COUNT, TOKENS_SAVED = range(4)
_ROW = 4


class TrainerBuffers(NamedTuple):
    """A neighbour is `2 * token` on the left of a merge, and `2 * token + 1` on its right."""

    spans: NDArray[np.int64]
    history: NDArray[np.int64]
    # For each neighbour, its weight and then its number of places. All 0 between merges.
    tallies: NDArray[np.int64]
    distinct: NDArray[np.int64]  # the neighbours that this merge has met
    places: NDArray[np.unsignedinteger]  # of this merge
    beside: NDArray[np.unsignedinteger]  # the left and right token of each place


def workspace_for(symbols: Symbols, index: PairIndex) -> TrainerBuffers:
    tokens = int(symbols.cells[0]) + 1
    return TrainerBuffers(
        spans=np.ones(tokens, np.int64),
        history=np.zeros(_ROW * tokens, np.int64),
        tallies=np.zeros(4 * tokens, np.int64),
        distinct=np.empty(2 * tokens + 1, np.int64),
        places=np.empty(len(symbols.cells) // 2, index.positions.dtype),
        beside=np.empty_like(symbols.cells),
    )


@lean_kernel
def merge_until(
    symbols: Symbols,
    index: PairIndex,
    traits: Traits,
    work: TrainerBuffers,
    new: int,
    stop: int,
    cleared: int,
) -> tuple[int, int]:
    """Make the tokens from `new` up to `stop`. Gives the reason for returning, and the next id.

    IN_DOUBT asks whether the pair in that id's row of the history spells something taken. The
    answer is to call `strike_best`, or to come back with that id as `cleared`.
    """
    table = index.table
    while new < stop:
        if get(index.queue, 0) == 0:
            return OUT_OF_PAIRS, new
        slot = get(index.queue, TOP_SLOT)
        count, tie = get(table, slot + COUNT), get(table, slot + KEY)
        left, right = (tie >> 32) - 1, tie & 0xFFFFFFFF
        if index.first_seen and count >= index.floor:
            tie = _first_position(symbols, index, work, slot, left, right)
        chosen = (count == get(index.queue, TOP_COUNT)) & (tie == get(index.queue, TOP_TIE))
        if chosen:
            join_traits(traits, left, right, new)
            put(work.history, _ROW * new + LEFT, left)
            put(work.history, _ROW * new + RIGHT, right)
            put(work.history, _ROW * new + PAIR_COUNT, count)
            most_added = 2 * min(get(table, slot + END) - get(table, slot + START), new + 1)
            if is_too_long(traits, new):
                chosen = False
            elif may_be_taken(traits, new) and new != cleared:
                return IN_DOUBT, new
            elif get(index.used, ROWS) + most_added > row_limit(table):
                return TABLE_FULL, new
            put(table, slot + COUNT, 0)
            count = 0
        pop(index.queue)
        if count >= index.floor:
            push(index.queue, count, tie, slot)
        if chosen:
            places, neighbours = _replace(symbols, index, work, slot, left, right, new)
            _update_pairs(index, work, neighbours, get(table, slot + START), left, right, new)
            _list_new_positions(index, work, places, neighbours)
            new += 1
    return REACHED, new


def strike_best(index: PairIndex) -> None:
    index.table[index.queue[TOP_SLOT] + COUNT] = 0


@inline
def _first_position(
    symbols: Symbols, index: PairIndex, work: TrainerBuffers, slot: int, left: int, right: int
) -> int:
    """Drop stale positions from the head of a list that still has a good one."""
    start, span = get(index.table, slot + START), get(work.spans, left)
    while not _holds(symbols.cells, get(index.positions, start), left, span, right):
        start += 1
    put(index.table, slot + START, start)
    return get(index.positions, start)


@inline
def _holds(cells: NDArray[np.unsignedinteger], at: int, left: int, span: int, right: int) -> bool:
    return (get(cells, at) == left) & (get(cells, at + span) == right)


@inline
def _replace(
    symbols: Symbols,
    index: PairIndex,
    work: TrainerBuffers,
    slot: int,
    left: int,
    right: int,
    new: int,
) -> tuple[int, int]:
    """Merge from left to right. Gives how many places and distinct neighbours there were."""
    cells, positions = symbols.cells, index.positions
    start, end = get(index.table, slot + START), get(index.table, slot + END)
    left_span = get(work.spans, left)
    span = left_span + get(work.spans, right)
    put(work.spans, new, span)
    for item in range(start, min(end, start + LOOKAHEAD)):
        prefetch(cells, get(positions, item))
    places = neighbours = run = saved = 0
    for item in range(start, end):
        ahead = get(positions, min(item + LOOKAHEAD, end - 1))
        prefetch(cells, ahead - 1)
        prefetch(cells, ahead + span)
        at = get(positions, item)
        if _holds(cells, at, left, left_span, right):
            run = run_at(symbols, at, run)
            weight = get(symbols.run_weights, run)
            saved += weight
            before, after = get(cells, at - 1), get(cells, at + span)
            put(cells, at, new)
            put(cells, at + left_span, new)
            put(cells, at + span - 1, new)
            put(work.places, places, at)
            put(work.beside, 2 * places, before)
            put(work.beside, 2 * places + 1, after)
            places += 1
            neighbours = _tally(work, neighbours, 2 * before, weight)
            neighbours = _tally(work, neighbours, 2 * after + 1, weight)
    put(work.history, _ROW * new + TOKENS_SAVED, saved)
    return places, neighbours


@inline
def _tally(work: TrainerBuffers, neighbours: int, neighbour: int, weight: int) -> int:
    places = get(work.tallies, 2 * neighbour + 1)
    put(work.tallies, 2 * neighbour, get(work.tallies, 2 * neighbour) + weight)
    put(work.tallies, 2 * neighbour + 1, places + 1)
    put(work.distinct, neighbours, neighbour)
    return neighbours + (places == 0)


@inline
def _update_pairs(
    index: PairIndex,
    work: TrainerBuffers,
    neighbours: int,
    freed: int,
    left: int,
    right: int,
    new: int,
) -> None:
    """Move each neighbour's weight from its old pair to its new one.

    A tally's number of places becomes the start of the new pair's list, or 0 if it gets none.
    The lists for neighbours on the right fit where the merged pair's was, from `freed` on.

    In `abab`, the first merge makes the pair (new, a) and the second takes it away again; the
    neighbours are in the order in which they were met, so the pair is there by then.
    """
    table, border = index.table, len(work.spans) - 1
    for item in range(neighbours):
        neighbour = get(work.distinct, item)
        prefetch(table, home_slot(table, _key_with(neighbour, left, right)))
        if get(work.tallies, 2 * neighbour) >= index.floor:
            prefetch(table, home_slot(table, _key_with(neighbour, new, new)))
    for item in range(neighbours):
        neighbour = get(work.distinct, item)
        weight, places = get(work.tallies, 2 * neighbour), get(work.tallies, 2 * neighbour + 1)
        slot = find_slot(table, _key_with(neighbour, left, right))
        if get(table, slot + KEY):
            put(table, slot + COUNT, get(table, slot + COUNT) - weight)
        start = 0
        if weight >= index.floor and neighbour >> 1 != border:
            on_right, fresh = neighbour & 1, get(index.used, POSITIONS)
            start = freed if on_right else fresh
            freed += places * on_right
            put(index.used, POSITIONS, fresh + places * (1 - on_right))
            add_pair(index, _key_with(neighbour, new, new), weight, start, start + places)
        put(work.tallies, 2 * neighbour + 1, start)


@inline
def _key_with(neighbour: int, left: int, right: int) -> int:
    """The pair that a neighbour forms with the nearer of two tokens."""
    return pair_key(right, neighbour >> 1) if neighbour & 1 else pair_key(neighbour >> 1, left)


@inline
def _list_new_positions(
    index: PairIndex, work: TrainerBuffers, places: int, neighbours: int
) -> None:
    for place in range(places):
        at = get(work.places, place)
        before, after = get(work.beside, 2 * place), get(work.beside, 2 * place + 1)
        append_position(index.positions, work.tallies, 4 * before + 1, at - get(work.spans, before))
        append_position(index.positions, work.tallies, 4 * after + 3, at)
    for item in range(neighbours):
        put(work.tallies, 2 * get(work.distinct, item), 0)
        put(work.tallies, 2 * get(work.distinct, item) + 1, 0)
