"""Apply a tokenizer's merges to new words: lowest rank first, then leftmost.

A word has a position for each id that it starts out as. A symbol, which is its number of positions
above its id, is written at its first position and at its last, so either neighbour finds it. Its
first position also has a key: the rank of the pair that starts there, above the position's low
byte. The least key is the next merge. Short words find it with vector minima, and take turns so
that their cache misses overlap. A long word keeps a tree of minima, so a merge costs the logarithm
of its length.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.bpe.encode.character_merges import CharacterMerges, Ids, initial_symbols
from corpus_pipeline.bpe.encode.known_words import Words
from corpus_pipeline.bpe.encode.merge_ranks import (
    ID_BITS,
    NO_ID,
    NO_RANK,
    MergeRanks,
    prefetch_rank,
    rank_of,
)
from corpus_pipeline.compiled.intrinsics import (
    bytes_at_least,
    get,
    keep_rolled,
    leading_zeros,
    least_of_32,
    load_8_bytes,
    prefetch,
    put,
    trailing_zeros,
)
from corpus_pipeline.compiled.jit import inline, lean_kernel
from corpus_pipeline.pretokenize.character_classes import Bytes

Cells = NDArray[np.int64]

_NO_KEY = NO_RANK << 8
_ONE_POSITION = 1 << ID_BITS
_EDGE = NO_ID  # the symbol on each side of a word, which has no size and merges with nothing
_WIDTHS = 4  # a short word and its edges fill a lane of 32, 64, 128 or 256 positions
_LANES = 32


class Positions(NamedTuple):
    symbols: Cells
    keys: Ids

    @classmethod
    def empty(cls, size: int) -> "Positions":
        return cls(np.empty(size, np.int64), np.empty(size, np.uint32))


class MergeBuffers(NamedTuple):
    initial: Ids  # the initial symbols of the current word
    tree: Positions  # for a long word
    lanes: Positions  # for the short words of each width
    waiting: Ids  # for each width, how many lanes are taken
    numbers: Ids  # for each width, the numbers of those words
    unfinished: Ids  # a position in each word that may still merge

    @classmethod
    def for_words(cls, max_bytes: int) -> "MergeBuffers":
        tree, lanes = Positions.empty(max_bytes * 17 // 8 + 64), Positions.empty(512 * _LANES)
        lists = (np.zeros(count, np.uint32) for count in (_WIDTHS, _WIDTHS * _LANES, _LANES))
        return cls(np.empty(max_bytes + 1, np.uint32), tree, lanes, *lists)


@lean_kernel
def merge_words(
    words: Words,
    which: Ids,
    ranks: MergeRanks,
    characters: CharacterMerges,
    work: MergeBuffers,
    found: Ids,
) -> None:
    """Write the ids of the words numbered in `which` into `found`, and link the words to them.

    No word is empty. Words wait for others of their width, which makes the loops over their keys
    predictable.
    """
    done = flushed = used = 0
    while flushed < _WIDTHS:
        if done < len(which):
            this, done = get(which, done), done + 1
            at, end = get(words.starts, this), get(words.ends, this)
            count, text = end - at, words.text
            is_ascii = trailing_zeros(bytes_at_least(text, at, 0x80)) >= count  # and so short
            if not is_ascii:
                count = initial_symbols(text, at, end, ranks.byte_ids, characters, work.initial)
            kind = 64 - leading_zeros(count + 1 >> 5)
            if kind >= _WIDTHS:
                start = _first_leaf(count + 2)
                _lay_out(work.initial, count, ranks, work.tree, start, count + 2)
                _merge_long(ranks, work.tree, start, count + 2)
                used = _collect(work.tree.symbols, start, words.links, this, found, used)
                continue
            lane = get(work.waiting, kind)
            start = _lane_start(kind, lane)
            if is_ascii:
                _lay_out_ascii(text, at, count, ranks, work.lanes, start, 32 << kind)
            else:
                _lay_out(work.initial, count, ranks, work.lanes, start, 32 << kind)
            put(work.numbers, kind * _LANES + lane, this)
            put(work.waiting, kind, lane + 1)
            if lane + 1 < _LANES:
                continue
        else:
            kind, flushed = flushed, flushed + 1
        _merge_short(ranks, work.lanes, work.unfinished, kind, get(work.waiting, kind))
        for lane in range(get(work.waiting, kind)):
            this = get(work.numbers, kind * _LANES + lane)
            start = _lane_start(kind, lane)
            used = _collect(work.lanes.symbols, start, words.links, this, found, used)
        put(work.waiting, kind, 0)


@inline
def _lane_start(kind: int, lane: int) -> int:
    """Return the first position of a lane of width `32 << kind`. Each is aligned to its width."""
    return (_LANES + lane) * (32 << kind) - 32 * _LANES


@inline
def _lay_out(
    ids: Ids, count: int, ranks: MergeRanks, work: Positions, start: int, width: int
) -> None:
    """Write a word's symbols and keys between two edges, the first of them at `start`."""
    _clear(work.keys, start, start + width)
    put(work.symbols, start, _EDGE)
    put(work.symbols, start + 1, _ONE_POSITION | get(ids, 0))
    for at in range(start + 1, start + count):
        keep_rolled()
        left, right = get(ids, at - start - 1), get(ids, at - start)
        put(work.symbols, at + 1, _ONE_POSITION | right)
        put(work.keys, at, rank_of(ranks.slots, left, right) << 8 | at & 0xFF)
    put(work.symbols, start + 1 + count, _EDGE)


@inline
def _lay_out_ascii(
    text: Bytes, first: int, count: int, ranks: MergeRanks, work: Positions, start: int, width: int
) -> None:
    """Do as `initial_symbols` and `_lay_out` would, for an ASCII word, with no hashing."""
    _clear(work.keys, start, start + width)
    put(work.symbols, start, _EDGE)
    for at in range(start + 1, start + 1 + count):
        keep_rolled()
        pair = load_8_bytes(text, first + at - start - 1)
        put(work.symbols, at, _ONE_POSITION | get(ranks.byte_ids, pair & 0xFF))
        put(work.keys, at, get(ranks.ascii_ranks, pair & 0x7FFF) << 8 | at & 0xFF)
    put(work.keys, start + count, _NO_KEY)
    put(work.symbols, start + 1 + count, _EDGE)


@inline
def _clear(keys: Ids, start: int, end: int) -> None:
    """Mark the positions from `start` to `end`, rounded up to 32, as having no merge."""
    for block in range(start, end, 32):
        keep_rolled()
        for i in range(32):
            put(keys, block + i, _NO_KEY)


@inline
def _join(ranks: MergeRanks, work: Positions, at: int) -> int:
    """Merge the pair that starts at `at`, and return where its right half started."""
    symbols, made = work.symbols, get(ranks.made, get(work.keys, at) >> 8)
    gone = at + (get(symbols, at) >> ID_BITS)
    if made == NO_ID:
        made = rank_of(ranks.tied_slots, get(symbols, at) & NO_ID, get(symbols, gone) & NO_ID)
    right = gone + (get(symbols, gone) >> ID_BITS)
    prefetch_rank(ranks.slots, get(symbols, at - 1) & NO_ID, made)
    prefetch_rank(ranks.slots, made, get(symbols, right) & NO_ID)
    put(symbols, at, right - at << ID_BITS | made)
    put(symbols, right - 1, right - at << ID_BITS | made)
    put(work.keys, gone, _NO_KEY)
    return gone


@inline
def _rank_again(ranks: MergeRanks, work: Positions, at: int) -> int:
    """Write the keys on both sides of the new symbol at `at`. Return where the left one is."""
    before, symbol = get(work.symbols, at - 1), get(work.symbols, at)
    made, after = symbol & NO_ID, get(work.symbols, at + (symbol >> ID_BITS))
    left = at - (before >> ID_BITS)  # at an edge this is `at`, whose key is written last
    put(work.keys, left, rank_of(ranks.slots, before & NO_ID, made) << 8 | left & 0xFF)
    put(work.keys, at, rank_of(ranks.slots, made, after & NO_ID) << 8 | at & 0xFF)
    return left


@inline
def _merge_short(
    ranks: MergeRanks, work: Positions, unfinished: Ids, kind: int, lanes: int
) -> None:
    """Finish the words in the first `lanes` lanes of one width.

    Each round finds every unfinished word's next merge, makes them all, and ranks the new pairs.
    Each of those steps prefetches what the next one reads.
    """
    width = 32 << kind
    for lane in range(lanes):
        keep_rolled()
        put(unfinished, lane, _lane_start(kind, lane))
    while lanes:
        kept = 0
        for lane in range(lanes):
            start = get(unfinished, lane) & -width
            key = least_of_32(work.keys, start)
            for block in range(start + 32, start + width, 32):
                keep_rolled()
                key = min(key, least_of_32(work.keys, block))
            put(unfinished, kept, start & ~0xFF | key & 0xFF)
            prefetch(ranks.made, key >> 8 if key < _NO_KEY else 0)
            kept += key < _NO_KEY
        lanes = kept
        for lane in range(lanes):
            keep_rolled()
            _join(ranks, work, get(unfinished, lane))
        for lane in range(lanes):
            keep_rolled()
            _rank_again(ranks, work, get(unfinished, lane))


@inline
def _first_leaf(positions: int) -> int:
    """Return where a long word starts in its tree of keys.

    The word's positions are the leaves. Above them, key `i` is the least of the 32 keys from
    `32 * (i + 1)`, with its own low byte.
    """
    first, leaves = 0, 32
    while leaves < positions:
        first, leaves = first + leaves, 32 * leaves
    return first


@inline
def _merge_long(ranks: MergeRanks, work: Positions, start: int, positions: int) -> None:
    """Build the tree over the word at `start`, then follow the least key down for each merge."""
    keys = work.keys
    _clear(keys, 0, start)
    for block in range(start, start + positions, 32):
        _refresh(keys, block)
    while True:
        key = least_of_32(keys, 0)
        if key >= _NO_KEY:
            return
        at = key & 31
        while at < start:
            at = 32 * (at + 1) + (least_of_32(keys, 32 * (at + 1)) & 31)
        for neighbour in (_join(ranks, work, at), _rank_again(ranks, work, at)):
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
def _collect(symbols: Cells, start: int, links: Ids, word: int, found: Ids, used: int) -> int:
    """Append the finished word at `start` to `found`, link it and return the new `used`.

    A byte that the vocabulary lacks is left out.
    """
    at, filled = start + 1, used + 1
    while get(symbols, at) != _EDGE:
        symbol = get(symbols, at)
        put(found, filled, symbol & NO_ID)
        filled += symbol & NO_ID != NO_ID
        at += symbol >> ID_BITS
    put(found, used, filled - used - 1)
    put(links, word, used)
    return filled
