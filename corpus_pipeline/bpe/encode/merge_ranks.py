"""A tokenizer's merges, laid out so that finding a pair's rank takes no branch.

It is a cuckoo table: a pair is in one of two slots, and a slot holds the pair above its rank.
"""

from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import get, hidden, prefetch
from corpus_pipeline.compiled.jit import inline

Pairs = TypeVar("Pairs", int, NDArray[np.int64])

ID_BITS, _RANK_BITS = 20, 23
NO_ID = (1 << ID_BITS) - 1  # every id is below this
NO_RANK = (1 << _RANK_BITS) - 1  # and every rank below this

_EMPTY = (1 << 63) - 1
_FIRST_MIX, _SECOND_MIX = 0x2545F4914F6CDD1D, 0x5851F42D4C957F2D
_MAX_EVICTIONS = 200


class MergeRanks(NamedTuple):
    slots: NDArray[np.int64]
    made: NDArray[np.uint32]  # by rank, the id that the merge produces, or NO_ID if that varies
    tied_slots: NDArray[np.int64]  # like `slots`, with the id in place of such a rank
    byte_ids: NDArray[np.uint32]  # NO_ID for a byte that the vocabulary lacks
    ascii_ranks: NDArray[np.uint32]  # of two ASCII characters, by `right << 8 | left`


def merge_ranks(
    merges: NDArray[np.int64], byte_ids: NDArray[np.int64], ranks: NDArray[np.int64] | None = None
) -> MergeRanks:
    """Build the table. `merges` has a row (left id, right id, merged id) for each merge.

    They rank in their order, and a pair that is listed twice has its later rank, as in Hugging Face
    `tokenizers`. SentencePiece's pieces can have equal scores, so there `ranks` gives each row's.
    """
    ranks = np.arange(len(merges)) if ranks is None else ranks
    pairs, merged = merges[:, 0] << ID_BITS | merges[:, 1], merges[:, 2]
    made = np.zeros(ranks.max(initial=0) + 1, np.uint32)
    made[ranks] = merged
    made[ranks[made[ranks] != merged]] = NO_ID
    tied = made[ranks] == NO_ID
    tied_slots = _table(pairs[tied], merged[tied])
    by_bytes = byte_ids.astype(np.uint32), _ascii_ranks(merges, byte_ids, ranks)
    return MergeRanks(_table(pairs, ranks), made, tied_slots, *by_bytes)


def _ascii_ranks(
    merges: NDArray[np.int64], byte_ids: NDArray[np.int64], ranks: NDArray[np.int64]
) -> NDArray[np.uint32]:
    byte_of = np.full(NO_ID + 1, 0x80, np.uint8)
    byte_of[byte_ids[:0x80]] = range(0x80)
    left, right = byte_of[merges[:, :2].T].astype(np.int64)
    both = (left | right) < 0x80
    found = np.full(0x80 << 8, NO_RANK, np.uint32)
    found[(right << 8 | left)[both]] = ranks[both]
    return found


def _table(pairs: NDArray[np.int64], values: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return slots that hold each pair's highest value."""
    entries = np.sort(pairs << _RANK_BITS | values)
    entries = entries[np.diff(entries >> _RANK_BITS, append=-1) != 0]
    size = 16 << (len(entries) // 7).bit_length()
    while (slots := _place(entries, size)) is None:
        size *= 2
    return slots


def _place(entries: NDArray[np.int64], size: int) -> NDArray[np.int64] | None:
    """Insert all the entries, or return None if they do not fit in `size` slots.

    All try a slot at once. Those that lose it, or are evicted, try their other slot next.
    """
    slots = np.full(size, _EMPTY)
    places = _slot(entries >> _RANK_BITS, _FIRST_MIX, size)
    for _ in range(_MAX_EVICTIONS):
        if not len(entries):
            return slots
        before = slots[places]
        slots[places] = entries
        entries = np.where(slots[places] == entries, before, entries)
        entries, places = entries[entries != _EMPTY], places[entries != _EMPTY]
        pairs = entries >> _RANK_BITS
        places ^= _slot(pairs, _FIRST_MIX, size) ^ _slot(pairs, _SECOND_MIX, size)
    return None


@inline
def _slot(pair: Pairs, mix: int, size: int) -> Pairs:
    """Hash a pair, or an array of them, by multiplying with `mix`."""
    return pair * mix >> 38 & size - 1


@inline
def prefetch_rank(slots: NDArray[np.int64], left: int, right: int) -> None:
    prefetch(slots, _slot(left << ID_BITS | right, _FIRST_MIX, len(slots)))
    prefetch(slots, _slot(left << ID_BITS | right, _SECOND_MIX, len(slots)))


@inline
def rank_of(slots: NDArray[np.int64], left: int, right: int) -> int:
    """Return the pair's rank, or NO_RANK. After the xor, another pair's entry has high bits set."""
    pair = left << ID_BITS | right
    first = get(slots, _slot(pair, _FIRST_MIX, len(slots))) ^ pair << _RANK_BITS
    second = get(slots, _slot(pair, _SECOND_MIX, len(slots))) ^ pair << _RANK_BITS
    # This is `min`, which LLVM would turn into a branch that is mispredicted half the time.
    first |= hidden(NO_RANK - first) >> 63
    second |= hidden(NO_RANK - second) >> 63
    return first & second & NO_RANK
