"""Merges inside one character that can be made before all others without changing the result.

Most merges in Japanese or Hindi only rebuild characters. Take a character whose own merges have
ranks up to R. If every merge that could join a part of it to a neighbour has a rank above R, none
of those comes first, and the character may start out merged. For its partial forms this depends on
the neighbouring bytes, and is looked up as a word is read; for the whole it is settled here.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.bpe.encode.merge_ranks import ID_BITS, NO_ID, NO_RANK
from corpus_pipeline.compiled.intrinsics import get, load_8_bytes, put
from corpus_pipeline.compiled.jit import inline
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.character_classes import Bytes, code_point

Integers = NDArray[np.int64]
Ids = NDArray[np.uint32]

CHARACTERS = 1 << 16  # those of two or three bytes


class CharacterMerges(NamedTuple):
    # By code point, from the top: R, a second id or NO_ID, and the first id.
    merged: Integers
    # By `later byte << 8 | earlier byte`: the lowest rank of a merge across those two bytes
    # that takes a partial character from their right, and from their left.
    takes_head: NDArray[np.uint32]
    takes_tail: NDArray[np.uint32]


def no_character_merges() -> CharacterMerges:
    """Return tables under which every character starts out as single bytes."""
    return whole_characters(*np.empty((2, 0), np.int64))


def whole_characters(codes: Integers, ids: Integers) -> CharacterMerges:
    """Return tables for BPE over characters: these start out as ids, and any other as its bytes."""
    merged = np.full(codes.max(initial=0) + 1, NO_RANK << 2 * ID_BITS)
    merged[codes] = NO_ID << ID_BITS | ids
    ranks = np.full(1 << 16, NO_RANK, np.uint32)
    return CharacterMerges(merged, ranks, ranks)


def character_merges(merges: Integers, byte_ids: Integers, tokens: Texts) -> CharacterMerges:
    """Build the tables. `merges` is as for `merge_ranks`, and `tokens` holds each id's bytes."""
    data, sizes = np.append(tokens.data, np.uint8(0)), tokens.sizes
    first, last = data[tokens.starts].astype(np.int64), data[tokens.ends - 1]
    is_head = (first >= 0xC0) & (sizes < 2 + (first >= 0xE0))
    is_tail = (first & 0xC0 == 0x80) & (sizes <= 2)
    left, right = merges[:, 0], merges[:, 1]
    junctions, ranks = first[right] << 8 | last[left], np.arange(len(merges))
    takes_head, takes_tail = (
        _lowest(junctions[partial], ranks[partial], 1 << 16).astype(np.uint32)
        for partial in (is_head[right], is_tail[left])
    )
    return CharacterMerges(_merged(merges, byte_ids), takes_head, takes_tail)


@inline
def initial_symbols(
    text: Bytes, at: int, end: int, byte_ids: Ids, characters: CharacterMerges, ids: Ids
) -> int:
    """Write the ids that a word starts out as before `merge_words`, and return their number.

    The bytes on either side of the word are read too. At worst they forbid a shortcut.
    """
    count = 0
    while at < end:
        raw = load_8_bytes(text, at - 1) if at else load_8_bytes(text, 0) << 8
        lead = raw >> 8 & 0xFF
        size = 2 + (lead >= 0xE0) + (lead >= 0xF0)
        if lead >= 0xC2 and at + size <= end and code_point(raw >> 8) < len(characters.merged):
            merged = get(characters.merged, code_point(raw >> 8))
            head_rank = get(characters.takes_head, raw & 0xFFFF)
            tail_rank = get(characters.takes_tail, raw >> 8 * size & 0xFFFF)
            if merged >> 2 * ID_BITS < min(head_rank, tail_rank):
                second = merged >> ID_BITS & NO_ID
                put(ids, count, merged & NO_ID)
                put(ids, count + 1, second)
                at, count = at + size, count + 1 + (second != NO_ID)
                continue
        put(ids, count, get(byte_ids, lead))
        at, count = at + 1, count + 1
    return count


def _lowest(keys: Integers, ranks: Integers, size: int) -> Integers:
    """Return the lowest rank for each key below `size`, or NO_RANK."""
    lowest = np.full(size, NO_RANK)
    np.minimum.at(lowest, keys, ranks)
    return lowest


def _merged(merges: Integers, byte_ids: Integers) -> Integers:
    """Compute `CharacterMerges.merged`, by merging the bytes (a, b, c) of every character."""
    pairs = np.r_[merges[:, 0] << ID_BITS | merges[:, 1], -1]
    order = np.argsort(pairs, kind="stable")
    in_order, made = pairs[order], np.r_[merges[:, 2], 0]

    def merge(left: Integers, right: Integers) -> tuple[Integers, Integers]:
        """Return the rank and the merged id, or NO_RANK and NO_ID."""
        wanted = left << ID_BITS | right
        rank = order[np.searchsorted(in_order, wanted, side="right") - 1]
        found = pairs[rank] == wanted
        return np.where(found, rank, NO_RANK), np.where(found, made[rank], NO_ID)

    code = np.arange(CHARACTERS)
    of_three = code >= 0x800
    a = byte_ids[0xE0 | code >> 12]
    b = byte_ids[np.where(of_three, 0x80 | code >> 6 & 0x3F, 0xC0 | code >> 6 & 0x1F)]
    c = byte_ids[0x80 | code & 0x3F]
    (ab_rank, ab), (bc_rank, bc) = merge(a, b), merge(b, c)
    ab_first = of_three & (ab_rank < bc_rank)
    rank = np.where(ab_first, ab_rank, bc_rank)
    first, second = np.where(ab_first, ab, a), np.where(ab_first, c, bc)
    whole_rank, whole = merge(first, second)
    rank = np.where(of_three & (whole != NO_ID), np.maximum(rank, whole_rank), rank)
    whole = np.where(of_three, whole, bc)

    size = int(merges.max(initial=0)) + 2  # the last entry stands for NO_ID
    first_use = _lowest(merges[:, :2].ravel(), np.arange(len(merges)).repeat(2), size)
    rank[first_use.take(whole, mode="clip") <= rank] = NO_RANK
    ids = np.where(whole == NO_ID, second << ID_BITS | first, NO_ID << ID_BITS | whole)
    merged: Integers = rank << 2 * ID_BITS | ids
    return merged
