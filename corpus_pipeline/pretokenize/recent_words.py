"""A direct-mapped cache in front of the word table, which answers for most words of running text.

An entry is half a cache line: a word of up to 23 bytes, its size, its row and a tally of its
hits. A word has one slot, and evicts whatever was there. A look-up therefore touches one line, and
takes under half the instructions that the table needs.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import (
    copy_32_bytes,
    differing_bytes,
    get,
    keep_rolled,
    load_8_bytes,
    prefetch,
    put,
    trailing_zeros,
)
from corpus_pipeline.compiled.jit import inline, lean_kernel, read_only
from corpus_pipeline.pretokenize.character_classes import Bytes
from corpus_pipeline.pretokenize.scanner import PreTokens, word_span
from corpus_pipeline.pretokenize.word_table import LOW_HALF, Cells, WordTable, add_count

Values = NDArray[np.uint32]
Find = Callable[[PreTokens, Values], Values]  # returns the rows of the words with these numbers

_HUGE_PAGE_BYTES = 2 << 20
_BITS = 17  # of an entry's number
_BATCH = 256
_MAX_BYTES = 23  # the size is the byte after these
_ROW, _TALLY, _FIELDS = 6, 7, 8  # an entry is eight uint32
_MIX = 0x2545F4914F6CDD1D
# Row `n` keeps the first `n` bytes of 32.
_KEEP = read_only(np.tri(32, k=-1, dtype=np.uint8) * np.uint8(0xFF)).view(np.int64)


class RecentWords:
    def __init__(self) -> None:
        # Aligned, the entries fill whole huge pages, and none straddles two cache lines.
        memory = np.empty(4 * (_FIELDS << _BITS) + _HUGE_PAGE_BYTES, np.uint8)
        self._bytes = memory[-memory.ctypes.data % _HUGE_PAGE_BYTES :][: 4 * (_FIELDS << _BITS)]
        self._bytes.fill(0)
        self._unflushed = 0  # no tally is above this
        self._missed = np.empty(0, np.uint32)

    def count(self, words: PreTokens, find_rows: Find, table: WordTable) -> None:
        """Count the words in the table, which has all the counts only after `flush`."""
        if len(self._missed) < len(words.offsets):
            self._missed = np.empty(2 * len(words.offsets), np.uint32)
        self._unflushed += len(words.offsets)
        if self._unflushed > LOW_HALF:
            self.flush(table)
            self._unflushed = len(words.offsets)
        source = self._bytes.view(np.uint32), self._bytes, words.text, words.offsets
        missed = self._missed[: _look_up(*source, self._missed, np.empty(_BATCH, np.uint32))]
        rows = find_rows(words, missed)  # this may replace `table.records`
        _insert(*source, missed, rows, table.records)

    def flush(self, table: WordTable) -> None:
        _flush(self._bytes.view(np.uint32), table.records)


@inline
def _entry(text: Bytes, start: int, size: int) -> int:
    """Return the index of a word's entry, from a hash of its first 24 bytes."""
    masks = 4 * (size & 31)
    mixed = (load_8_bytes(text, start) & get(_KEEP, masks)) * _MIX
    mixed = (mixed + (load_8_bytes(text, start + 8) & get(_KEEP, masks + 1))) * _MIX
    mixed = (mixed + (load_8_bytes(text, start + 16) & get(_KEEP, masks + 2))) * _MIX
    return (mixed >> 64 - _BITS & (1 << _BITS) - 1) * _FIELDS


@lean_kernel
def _look_up(
    entries: Values, entry_bytes: Bytes, text: Bytes, offsets: Values, missed: Values, batch: Values
) -> int:
    """Tally the cached words, list the others in `missed` and return their number.

    A batch is hashed and prefetched first and compared afterwards, because two short loops overlap
    more of their work.
    """
    misses, count = 0, len(offsets) - 1
    for first in range(0, count, _BATCH):
        last = min(first + _BATCH, count)
        start = get(offsets, first)
        for word in range(first, last):
            keep_rolled()
            end = get(offsets, word + 1)
            entry = _entry(text, start, end - start)
            put(batch, word - first, entry)
            prefetch(entries, entry)
            start = end
        start = get(offsets, first)
        for word in range(first, last):
            keep_rolled()
            end, entry = get(offsets, word + 1), get(batch, word - first)
            alike = trailing_zeros(differing_bytes(entries, entry, text, start))
            if alike >= end - start and get(entry_bytes, 4 * entry + _MAX_BYTES) == end - start:
                put(entries, entry + _TALLY, get(entries, entry + _TALLY) + 1)
            else:
                put(missed, misses, word)
                misses += 1
            start = end
    return misses


@lean_kernel
def _insert(
    entries: Values,
    entry_bytes: Bytes,
    text: Bytes,
    offsets: Values,
    missed: Values,
    rows: Values,
    records: Cells,
) -> None:
    """Count the missed words in their `rows`, and cache them.

    A word's true count is always its record's count plus its entry's tally, so an evicted tally
    goes to its record.
    """
    for i in range(len(missed)):
        keep_rolled()
        start, size = word_span(offsets, get(missed, i))
        entry = _entry(text, start, size)
        add_count(records, get(rows, i), 1)
        _move_tally(entries, entry, records)
        if size <= _MAX_BYTES:
            copy_32_bytes(entries, entry, text, start)
            put(entry_bytes, 4 * entry + _MAX_BYTES, size)
            put(entries, entry + _ROW, get(rows, i))
            put(entries, entry + _TALLY, 0)


@inline
def _move_tally(entries: Values, entry: int, records: Cells) -> None:
    """Move an entry's tally to its record. An empty entry adds 0 to row 0, which no word has."""
    add_count(records, get(entries, entry + _ROW), get(entries, entry + _TALLY))
    put(entries, entry + _TALLY, 0)


@lean_kernel
def _flush(entries: Values, records: Cells) -> None:
    """Move every tally to its record."""
    for entry in range(0, _FIELDS << _BITS, _FIELDS):
        if get(entries, entry + _TALLY):
            _move_tally(entries, entry, records)
