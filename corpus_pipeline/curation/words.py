"""The words of a batch of documents, as hashes. Every stage that speaks of words uses these.

A word is a run of letters, marks and digits, in which format characters are ignored. Words are
equal if they differ only in case or in normal form. In scripts without spaces, each character with
its marks is a *unit* that counts for part of a word: a quarter in Thai, Lao, Khmer and Myanmar, and
a half in Han and Kana. Elsewhere a unit is a whole word. So `Tokyo 東京` is three units, two words.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import get, hidden, put, trailing_zeros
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

_State = tuple[int, int, int, int]  # finished units, and the open one's hash, length and quarters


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
    """
    units = 0
    for document in range(len(starts)):
        at, end = starts[document], ends[document]
        hashed = length = quarters = waiting = following = uncounted = 0
        while at < end or following:
            if not following:
                if get(data, at) < 0x80 and not waiting and quarters & ~WHOLE == 0:
                    at, units, hashed, length, quarters = _pass_ascii(
                        data, at, end, table, words, (units, hashed, length, quarters)
                    )
                    continue
                following, at = read_character(data, at)
                uncounted = 1
            entry = get(table, following)
            kind, rank, following = entry & KIND, mark_class(entry), next_entry(entry)
            if kind == IGNORED:
                continue
            if waiting and not rank:
                hashed, waiting = _absorb_marks(hashed, marks, waiting), 0
            if quarters and kind != MARK and not kind == quarters == WHOLE:
                units = _append(words, units, hashed, length, quarters)
                hashed = length = quarters = 0
            if kind == SEPARATOR:
                continue
            quarters = quarters or (WHOLE if kind == MARK else kind)
            length, uncounted = length + uncounted, 0
            if rank:
                put(marks, rank, get(marks, rank) * _MULTIPLIER ^ folded_code(entry))
                waiting |= 1 << rank
            else:
                hashed = _absorb(hashed, folded_code(entry))
        if quarters:
            units = _append(words, units, _absorb_marks(hashed, marks, waiting), length, quarters)
        put(words.offsets, document + 1, units)


@inline
def _pass_ascii(
    data: NDArray[np.uint8], at: int, end: int, table: Table, words: Words, state: _State
) -> tuple[int, int, int, int, int]:
    """Do the same for a run of ASCII, without the branch that would be mispredicted at each word.

    Every byte writes the open word, and only a separator after a word moves on to the next place.
    """
    units, hashed, length, quarters = state
    while at < end and get(data, at) < 0x80:
        entry = get(table, get(data, at))
        _append(words, units, hashed, length, WHOLE)
        is_letter = hidden((entry & KIND) // WHOLE)
        units += quarters // WHOLE & ~is_letter
        hashed = _absorb(hashed, folded_code(entry)) & -is_letter
        length, quarters, at = length + 1 & -is_letter, entry & KIND, at + 1
    return at, units, hashed, length, quarters


@inline
def _absorb(hashed: int, value: int) -> int:
    return (hashed ^ value) * _MULTIPLIER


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
