"""The words of a batch of documents, as hashes. Every stage that speaks of words uses these.

A word is a run of letters, marks and digits, in which format characters are ignored. Words are
equal if they differ only in case or in normal form. In scripts without spaces, each character with
its marks is a *unit* that counts for part of a word: a quarter in Thai, Lao, Khmer and Myanmar, and
a half in Han and Kana. Elsewhere a unit is a whole word. So `Tokyo 東京` is three units, two words.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import (
    bytes_at_least,
    bytes_between,
    folded_product,
    get,
    hidden,
    leading_zeros,
    load_8_bytes,
    put,
    trailing_zeros,
)
from corpus_pipeline.compiled.jit import inline, lean_kernel, read_only
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.curation.characters import (
    IGNORED,
    KIND,
    MARK,
    MARK_CLASSES,
    SEPARATOR,
    WHOLE,
    Table,
    character_table,
    folded_code,
    mark_class,
    next_entry,
    read_character,
)

BATCH_BYTES = 1 << 18  # of text whose words and n-grams stay in the processor's cache
UNITS_PER_BYTE = 2  # at most: the three bytes of the ligature `ﷺ` are four words

_MULTIPLIER = 0x5851F42D4C957F2D
_SCRAMBLER = 0x2545F4914F6CDD1D

_BLOCK = 64
_CHUNK = 8  # ASCII characters that are hashed in one step
_ASCII_BITS = 0x7F7F7F7F7F7F7F7F
_LOWER_CASE = 0x2020202020202020  # digits have this bit already


class Words(NamedTuple):
    """The units of all documents, in order. Document `i` has `offsets[i]:offsets[i + 1]`."""

    hashes: NDArray[np.int64]
    lengths: NDArray[np.uint32]  # in code points as written, without the ignored ones
    quarters: NDArray[np.uint8]  # of a word: WHOLE (4), HALF or QUARTER
    offsets: NDArray[np.int64]

    def quarters_per_document(self) -> NDArray[np.int64]:
        """Four times each document's number of words."""
        totals: NDArray[np.int64] = np.r_[0, self.quarters.cumsum(dtype=np.int64)]
        return np.diff(totals[self.offsets])


def split_words(texts: Texts) -> Words:
    """Hash each unit. It takes 13 bytes of memory, so pass `texts.batches(BATCH_BYTES)` in turn."""
    room, offsets = UNITS_PER_BYTE * int(texts.sizes.sum()), np.zeros(len(texts) + 1, np.int64)
    words = Words(
        np.empty(room, np.int64), np.empty(room, np.uint32), np.empty(room, np.uint8), offsets
    )
    data, starts, ends = read_only(texts.data), read_only(texts.starts), read_only(texts.ends)
    _split(data, starts, ends, character_table(), np.zeros(MARK_CLASSES, np.int64), words)
    units = offsets[-1]
    return Words(words.hashes[:units], words.lengths[:units], words.quarters[:units], offsets)


@lean_kernel
def _split(
    data: NDArray[np.uint8],
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    table: Table,
    marks: NDArray[np.int64],
    words: Words,
) -> None:
    """Feed each entry of each character to the open unit, whose `quarters` is 0 if there is none.

    Marks that canonical order may move wait in `marks`, with one hash for each combining class and
    a bit for it in `waiting`. They join the unit's hash by ascending class, so nothing is sorted.
    ASCII waits as class 0, a chunk at a time, so that its hash is that of `_hash_ascii`. Other
    codes are inverted, or `ab` would be U+6261.
    """
    units, last_block = 0, len(data) - _BLOCK - 2 * _CHUNK
    for document in range(len(starts)):
        at, end = starts[document], ends[document]
        hashed = length = quarters = waiting = following = uncounted = 0
        while at < end or following:
            if not following:
                if not quarters and at < last_block and not load_8_bytes(data, at) & ~_ASCII_BITS:
                    at, units = _pass_ascii(data, at, min(end, last_block), words, units)
                following, at = read_character(data, at)
                uncounted = 1
            entry = get(table, following)
            kind, rank, following = entry & KIND, mark_class(entry), next_entry(entry)
            code = folded_code(entry)
            if kind == IGNORED:
                continue
            if waiting and not rank:
                if waiting == 1 and kind == WHOLE and code < 0x80 and _extend_chunk(marks, code):
                    length, uncounted = length + uncounted, 0
                    continue
                hashed, waiting = _absorb_marks(hashed, marks, waiting), 0
            if quarters and kind != MARK and not kind == quarters == WHOLE:
                units = _append(words, units, hashed, length, quarters)
                hashed = length = quarters = 0
            if kind == SEPARATOR:
                continue
            quarters = quarters or (WHOLE if kind == MARK else kind)
            length, uncounted = length + uncounted, 0
            if rank:
                put(marks, rank, get(marks, rank) * _MULTIPLIER ^ ~code)
                waiting |= 1 << rank
            elif code < 0x80:
                put(marks, 0, code)
                waiting = 1
            else:
                hashed = _absorb(hashed, ~code)
        if quarters:
            units = _append(words, units, _absorb_marks(hashed, marks, waiting), length, quarters)
        put(words.offsets, document + 1, units)


@inline
def _extend_chunk(marks: NDArray[np.int64], code: int) -> bool:
    """Add a character to the waiting ASCII, and return whether there was room."""
    free = leading_zeros(get(marks, 0)) & -8
    if free:
        put(marks, 0, get(marks, 0) | code << 64 - free)
    return free > 0


@inline
def _pass_ascii(
    data: NDArray[np.uint8], at: int, end: int, words: Words, units: int
) -> tuple[int, int]:
    """Take the words that an ASCII separator ends, from masks with a bit for each of 64 bytes.

    No unit is open at `at`, or at the position returned, and both lie before `end`.
    """
    while True:
        letters = bytes_between(data, at, 0x30, 0x39) | bytes_between(data, at, 0x41, 0x5A)
        letters |= bytes_between(data, at, 0x61, 0x7A)
        size = trailing_zeros(bytes_at_least(data, at, 0x80) | 1 << min(end - 1 - at, 63))
        separators = ~letters & ((1 << size) - 1)
        if not separators:
            return at, units
        firsts, stops = letters & ~(letters << 1), separators & letters << 1
        while stops:
            first = trailing_zeros(firsts)
            length = trailing_zeros(stops) - first
            units = _append(words, units, _hash_ascii(data, at + first, length), length, WHOLE)
            firsts, stops = firsts & firsts - 1, stops & stops - 1
        at += _BLOCK - leading_zeros(separators)
        if size < 63:
            return at, units


@inline
def _hash_ascii(data: NDArray[np.uint8], at: int, length: int) -> int:
    """A word of up to two chunks takes no branch that depends on its length."""
    hashed = 0
    while length > 2 * _CHUNK:
        hashed = _absorb(hashed, load_8_bytes(data, at) | _LOWER_CASE)
        at, length = at + _CHUNK, length - _CHUNK
    one, two = load_8_bytes(data, at) | _LOWER_CASE, load_8_bytes(data, at + _CHUNK) | _LOWER_CASE
    is_long = hidden(_CHUNK - length >> 63)
    hashed ^= (hashed ^ _absorb(hashed, one)) & is_long
    return _absorb(hashed, (one ^ (one ^ two) & is_long) & _ASCII_BITS >> (-8 * length & 63))


@inline
def _absorb(hashed: int, value: int) -> int:
    """A plain product would keep a chunk's last byte in the top bits, for the next to cancel."""
    return folded_product(hashed ^ value, _MULTIPLIER)


@inline
def _absorb_marks(hashed: int, marks: NDArray[np.int64], waiting: int) -> int:
    while waiting:
        rank = trailing_zeros(waiting)
        hashed = _absorb(hashed, get(marks, rank))
        put(marks, rank, 0)
        waiting &= waiting - 1
    return hashed


@inline
def _append(words: Words, units: int, hashed: int, length: int, quarters: int) -> int:
    put(words.hashes, units, scramble(hashed))
    put(words.lengths, units, length)
    put(words.quarters, units, quarters)
    return units + 1


@inline
def scramble(value: int) -> int:
    """Let every bit of a hash depend on the value's high bits too."""
    return (value ^ (value >> 32 & 0xFFFFFFFF)) * _SCRAMBLER
