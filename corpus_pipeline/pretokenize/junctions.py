"""Split text between two characters that no merge can join, which leaves its ids as they are.

BPE over characters has no pre-tokenizer, and in Chinese and Japanese a pre-token is a whole clause
that never comes again. Their parts do, so an encoder can remember them.

The first merge across a boundary joins a token that ends there to one that starts there. So each
merge sets a bit, by a hash of its left token's last bytes and its right token's first character. A
boundary whose bit is clear is safe, and a collision only costs a split.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import (
    bytes_at_least,
    bytes_between,
    bytes_equal,
    count_ones,
    get,
    keep_rolled,
    load_8_bytes,
    put,
    trailing_zeros,
    write_bit_positions,
)
from corpus_pipeline.compiled.jit import inline, lean_kernel
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.character_classes import Bytes, Offsets

_FIRST_UNSPACED, _LAST_UNSPACED = 0xE3, 0xE9  # the first bytes of kana and of Han characters

_SPACE = ord(" ")
_HASH_BITS = 16
_MIX = 0x2545F4914F6CDD1D


class Junctions(NamedTuple):
    bits: NDArray[np.int64]  # empty if nothing is to be split
    everywhere: bool  # also beside spaces, digits and punctuation, and not only in unspaced text

    @classmethod
    def of(cls, tokens: Texts, merges: NDArray[np.int64], everywhere: bool) -> "Junctions":
        """`tokens` holds each id's bytes, and a row of `merges` starts with the two ids."""
        bits = np.zeros((1 << _HASH_BITS) + (1 << 12), np.int64)
        data = np.append(tokens.data, np.zeros(8, np.uint8))
        _mark_merges(data, tokens.starts, tokens.ends, np.ascontiguousarray(merges), bits)
        return cls(bits, everywhere)


NO_JUNCTIONS = Junctions(np.empty(0, np.int64), False)


def has_unspaced_text(words: Texts) -> NDArray[np.bool_]:
    """Return which words could be split, or be a part of another, unless `everywhere`."""
    leads = np.flatnonzero((words.data >= _FIRST_UNSPACED) & (words.data <= _LAST_UNSPACED))
    return np.searchsorted(leads, words.starts) < np.searchsorted(leads, words.ends)


@inline
def _cell(before: int, after: int) -> int:
    """Hash the two bytes on each side of a boundary. Beside it, an ASCII byte counts alone."""
    tail = before if before & 0x8000 else before & 0xFF00
    head = after & (0xFFFF if after & 0x80 else 0xFF)
    return (head << 16 | tail) * _MIX >> 64 - _HASH_BITS & (1 << _HASH_BITS) - 1


@inline
def _lead_cell(before: int) -> int:
    """Return the cell that has a bit for each lone first byte that may join what is before it."""
    return (1 << _HASH_BITS) + (before >> 2 & 0xFC0 | (before & 63 if before & 0x8000 else 0))


@inline
def _bit(after: int) -> int:
    """Choose a bit of the cell by the character's third byte, if it has one."""
    return (after >> 16 if after & 0xE0 == 0xE0 else after) & 63


@lean_kernel
def _mark_merges(
    data: Bytes,
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    merges: NDArray[np.int64],
    bits: NDArray[np.int64],
) -> None:
    """A token that is one byte of a longer character stands for all that could be beside it."""
    for merge in range(len(merges)):
        left, right = merges[merge, 0], merges[merge, 1]
        end, start = get(ends, left), get(starts, right)
        left_size, right_size = end - get(starts, left), get(ends, right) - start
        lead = get(data, start)
        if not (left_size and right_size) or lead & 0xC0 == 0x80:
            continue
        last = get(data, end - 1)
        before = last << 8 | (get(data, end - 2) if left_size > 1 else 0x80)
        after = load_8_bytes(data, start)
        flags = -1 if lead >= 0xE0 and right_size < 3 else 1 << _bit(after)
        for earlier in range(128 if last >= 0x80 and left_size == 1 else 1):
            keep_rolled()
            cell = _cell(before + earlier, after)
            if lead >= 0x80 and right_size == 1:
                cell, flags = _lead_cell(before + earlier), 1 << (lead & 63)
            put(bits, cell, get(bits, cell) | flags)


@inline
def _may_join(text: Bytes, at: int, bits: NDArray[np.int64]) -> int:
    raw = load_8_bytes(text, at - 2)
    before, after = raw & 0xFFFF, raw >> 16
    by_character = get(bits, _cell(before, after)) >> _bit(after)
    return (by_character | get(bits, _lead_cell(before)) >> (after & 63)) & 1


@inline
def _candidates(text: Bytes, at: int, end: int, everywhere: bool) -> int:
    """Return a bit for each of the next 64 positions before `end` that is worth testing."""
    found = bytes_between(text, at, _FIRST_UNSPACED, _LAST_UNSPACED)
    found &= bytes_between(text, at - 3, _FIRST_UNSPACED, _LAST_UNSPACED)
    if everywhere:
        after_others = _non_letters(text, at - 1) & ~bytes_equal(text, at - 1, _SPACE)
        found |= _non_letters(text, at) | after_others
    return found if end - at >= 64 else found & (1 << end - at) - 1


@inline
def _non_letters(text: Bytes, at: int) -> int:
    letters = bytes_between(text, at, 0x41, 0x5A) | bytes_between(text, at, 0x61, 0x7A)
    return ~(letters | bytes_at_least(text, at, 0x80))


@inline
def split_further(
    text: Bytes, junctions: Junctions, offsets: Offsets, first: int, words: int, marks: Bytes
) -> int:
    """Add boundaries inside the words from `first` to `words`, and return the new `words`.

    `marks` is as long as `text`, and is overwritten.
    """
    start, end = get(offsets, first), get(offsets, words)
    # The first three positions are left alone, since a test reads the three bytes before one.
    at = start + 3
    while at < end and not _candidates(text, at, end, junctions.everywhere):
        at += 64
    if at >= end:
        return words
    marks[at : end + 65] = 0
    while get(offsets, words) >= at:
        put(marks, get(offsets, words), 1)
        words -= 1
    for block in range(at, end + 1, 64):
        boundaries = bytes_equal(marks, block, 1)
        untested = _candidates(text, block, end, junctions.everywhere) & ~boundaries
        while untested:
            offset = trailing_zeros(untested)
            boundaries |= (_may_join(text, block + offset, junctions.bits) ^ 1) << offset
            untested &= untested - 1
        write_bit_positions(offsets, words + 1, boundaries, block)
        words += count_ones(boundaries)
    return words
