"""A hash table of words (pre-tokens), with a count for each.

Records lie end to end in the order in which their words were first seen, so the frequent words
share a few pages. A record is a run of int64 cells, and its "row" is the index of the first:

    count | size in bytes | the word's bytes ...

A slot holds a word's 32-bit hash above its row, or 0. Words are equal only if their bytes are.
"""

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import (
    copy_32_bytes,
    differing_bytes,
    folded_product,
    get,
    keep_rolled,
    load_8_bytes,
    prefetch,
    put,
    trailing_zeros,
)
from corpus_pipeline.compiled.jit import inline, lean_kernel, read_only
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.character_classes import Bytes
from corpus_pipeline.pretokenize.scanner import PADDING, PreTokens, word_span

Cells = NDArray[np.int64]
Rows = NDArray[np.uint32]

COUNT, _SIZE, WORD = 0, 1, 2  # the cells of a record
FIRST_ROW = 1  # so that an empty slot is 0
LOW_HALF = 0xFFFFFFFF

_BATCH = 256  # words whose cache misses overlap
_SLOTS_PER_WORD = 2
# The 32 bytes from `_KEEP[32 - n]` on mask all but the first n bytes of a block.
_KEEP = read_only(np.repeat(np.array([0xFF, 0], np.uint8), 32))
# Hex digits of pi. Each has a byte that UTF-8 never uses, so no text can cancel one.
_SALT_0, _SALT_1 = 0x243F6A88FFA308D3, 0x13198A2EFE707344
_SALT_2, _SALT_3 = 0x24093822FD9F31D1, 0x082EFA98FC4E6C89


class WordTable:
    def __init__(self) -> None:
        self.slots = np.zeros(1 << 16, np.int64)
        self.records = np.empty(1 << 22, np.int64)  # only the pages in use take memory
        self.words = 0
        self.end = FIRST_ROW  # the row that the next new word gets

    def rows(self, words: PreTokens, which: Rows | None = None) -> Rows:
        """Return the rows of the words numbered in `which`, or of all. New words count 0."""
        if which is None:
            which = np.arange(len(words.offsets) - 1, dtype=np.uint32)
        self.reserve(len(which), int(words.offsets[-1]))
        rows = np.empty_like(which)
        self.words, self.end = find_rows(
            self.slots, self.records, self.words, self.end, words.text, words.offsets, which, rows
        )
        return rows

    def contents(self) -> tuple[Texts, Cells]:
        """Return the words in the order in which they were first seen, and their counts."""
        data = np.empty(8 * (self.end - WORD * self.words) + PADDING, np.uint8)
        offsets, counts = np.zeros(self.words + 1, np.int64), np.empty(self.words, np.int64)
        _unpack(self.records, data, offsets, counts)
        return Texts(read_only(data[: offsets[-1]]), offsets[:-1], offsets[1:]), counts

    def reserve(self, words: int, text_bytes: int) -> None:
        """Make room for all the words to be new."""
        cells = self.end + (WORD + 1) * words + text_bytes // 8 + PADDING
        if cells > LOW_HALF:
            raise MemoryError("the distinct words take more than 32 GiB")
        if cells > len(self.records):
            longer = np.empty(max(cells, 4 * len(self.records)), np.int64)
            longer[: self.end] = self.records[: self.end]
            self.records = longer
        needed = max(_SLOTS_PER_WORD * self.words, self.words + words) * 5 // 4
        if needed >= len(self.slots):
            # The pages of `np.zeros` would fault twice: when first read, and when first written.
            slots = np.full(2 << needed.bit_length(), 0, np.int64)
            _move_slots(self.slots, slots)
            self.slots = slots


@inline
def word_size(records: Cells, row: int) -> int:
    """Return the size in bytes of the word at `row`."""
    return get(records, row + _SIZE)


@inline
def next_row(row: int, size: int) -> int:
    """Return the row after a record whose word has `size` bytes."""
    return row + WORD + (size + 7 >> 3)


@inline
def _hash(text: Bytes, start: int, size: int) -> int:
    """Return a 32-bit hash. Up to 32 bytes take no branch that depends on their number."""
    mixed = size
    while True:
        keep = 32 - min(size, 32)
        a = load_8_bytes(text, start) & load_8_bytes(_KEEP, keep)
        b = load_8_bytes(text, start + 8) & load_8_bytes(_KEEP, keep + 8)
        c = load_8_bytes(text, start + 16) & load_8_bytes(_KEEP, keep + 16)
        d = load_8_bytes(text, start + 24) & load_8_bytes(_KEEP, keep + 24)
        mixed = folded_product(a ^ _SALT_0, b ^ _SALT_1 ^ mixed)
        mixed ^= folded_product(c ^ _SALT_2, d ^ _SALT_3)
        if size <= 32:
            return (mixed ^ mixed >> 32) & LOW_HALF
        start += 32
        size -= 32


@inline
def _holds(records: Cells, row: int, text: Bytes, start: int, size: int) -> bool:
    """Return whether the word at `row` is `text[start:start + size]`."""
    if word_size(records, row) != size:
        return False
    cell = row + WORD
    while size > 32:
        if differing_bytes(records, cell, text, start):
            return False
        cell, start, size = cell + 4, start + 32, size - 32
    return trailing_zeros(differing_bytes(records, cell, text, start)) >= size


@lean_kernel
def find_rows(
    slots: Cells,
    records: Cells,
    words: int,
    end: int,
    text: Bytes,
    offsets: Rows,
    which: Rows,
    rows: Rows,
) -> tuple[int, int]:
    """Fill `rows` for the words numbered in `which`, and add the new ones by linear probing.

    The caller has made room for all to be new. A batch takes three passes, each of which prefetches
    what the next one reads, and `rows` holds the hashes until the last. Returns the table's new
    `words` and `end`.
    """
    mask, count = len(slots) - 1, len(which)
    for first in range(0, count, _BATCH):
        last = min(first + _BATCH, count)
        for i in range(first, last):
            hashed = _hash(text, *word_span(offsets, get(which, i)))
            put(rows, i, hashed)
            prefetch(slots, hashed & mask)
        for i in range(first, last):
            keep_rolled()
            prefetch(records, (get(slots, get(rows, i) & mask) & LOW_HALF) + WORD)
        for i in range(first, last):
            start, size = word_span(offsets, get(which, i))
            hashed = place = get(rows, i)
            while True:
                slot = get(slots, place & mask)
                row = slot & LOW_HALF
                if slot == 0:
                    row, end, words = end, next_row(end, size), words + 1
                    put(slots, place & mask, hashed << 32 | row)
                    _write_record(records, row, text, start, size)
                    break
                if slot >> 32 & LOW_HALF == hashed and _holds(records, row, text, start, size):
                    break
                place += 1
            put(rows, i, row)
    return words, end


@inline
def _write_record(records: Cells, row: int, text: Bytes, start: int, size: int) -> None:
    """Write a record with a count of 0. Up to 31 bytes after it are overwritten too."""
    put(records, row + COUNT, 0)
    put(records, row + _SIZE, size)
    for done in range(0, size, 32):
        keep_rolled()
        copy_32_bytes(records, row + WORD + (done >> 3), text, start + done)


@lean_kernel
def _move_slots(old: Cells, new: Cells) -> None:
    """Rehash into a larger, empty table. Slots hold their hashes, so no word is read."""
    mask = len(new) - 1
    for i in range(len(old)):
        slot = get(old, i)
        if slot:
            place = slot >> 32 & LOW_HALF & mask
            while get(new, place):
                place = place + 1 & mask
            put(new, place, slot)


@inline
def add_count(records: Cells, row: int, count: int) -> None:
    put(records, row + COUNT, get(records, row + COUNT) + count)


@lean_kernel
def _unpack(records: Cells, data: Bytes, offsets: Cells, counts: Cells) -> None:
    """Copy the first `len(counts)` records' words end to end into `data`, with their counts."""
    row, at = FIRST_ROW, 0
    for i in range(len(counts)):
        size = word_size(records, row)
        for done in range(0, size, 32):
            keep_rolled()
            copy_32_bytes(data, at + done, records, row + WORD + (done >> 3))
        at += size
        put(offsets, i + 1, at)
        put(counts, i, get(records, row + COUNT))
        row = next_row(row, size)
