"""A direct-mapped cache in front of the word table, which answers for most words of running text.

An entry is half a cache line: a word of up to 23 bytes, its size, a 32-bit value and a tally of its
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
Find = Callable[[PreTokens, Values], Values]  # returns the values of the words with these numbers
_Source = tuple[Values, Bytes, Bytes, Values, Values]

_HUGE_PAGE_BYTES = 2 << 20
_BITS = 17  # of an entry's number
_BATCH = 256
_MAX_BYTES = 23  # the size is the byte after these
_VALUE, _TALLY, _FIELDS = 6, 7, 8  # an entry is eight uint32
_NO_RECORDS = np.empty(0, np.int64)
_MIX = 0x2545F4914F6CDD1D
# Row `n` keeps the first `n` bytes of 32.
_KEEP = read_only(np.tri(32, k=-1, dtype=np.uint8) * np.uint8(0xFF)).view(np.int64)


class RecentWords:
    def __init__(self) -> None:
        # Aligned, the entries fill whole huge pages, and none straddles two cache lines.
        memory = np.empty(4 * (_FIELDS << _BITS) + _HUGE_PAGE_BYTES, np.uint8)
        self._bytes = memory[-memory.ctypes.data % _HUGE_PAGE_BYTES :][: 4 * (_FIELDS << _BITS)]
        self._unflushed = 0  # no tally is above this
        self._values = self._missed = np.empty(0, np.uint32)
        self._needs_zeroing = True

    def clear(self) -> None:
        """Forget every word. The memory is zeroed only at the next use, which may never come."""
        self._needs_zeroing = True

    def entries(self, words: int = 0, table: WordTable | None = None) -> tuple[Values, Bytes]:
        """Return both views of the entries, ready to count so many more words in the table."""
        if self._needs_zeroing:
            self._bytes.fill(0)
            self._needs_zeroing = False
        self._unflushed += words
        if table and self._unflushed > LOW_HALF:
            self.flush(table)
            self._unflushed = words
        return self._bytes.view(np.uint32), self._bytes

    def values(self, words: PreTokens, find: Find) -> Values:
        """Return each word's value, calling `find` for misses. The next call reuses the array."""
        source, missed = self._look_up(words, None)
        insert(*source, missed, find(words, missed), _NO_RECORDS)
        return self._values[: len(words.offsets) - 1]

    def count(self, words: PreTokens, find_rows: Find, table: WordTable) -> None:
        """Count the words in the table, which has all the counts only after `flush`."""
        source, missed = self._look_up(words, table)
        rows = find_rows(words, missed)  # this may replace `table.records`
        insert(*source, missed, rows, table.records)

    def flush(self, table: WordTable) -> None:
        if not self._needs_zeroing:
            _flush(self._bytes.view(np.uint32), table.records)

    def _look_up(self, words: PreTokens, table: WordTable | None) -> tuple[_Source, Values]:
        """Return the arguments that `look_up` and `insert` share, and the words that missed."""
        if len(self._values) < len(words.offsets):
            self._values, self._missed = np.empty((2, 2 * len(words.offsets)), np.uint32)
        source = *self.entries(len(words.offsets), table), words.text, words.offsets, self._values
        misses = look_up(*source, self._missed, table.records if table else _NO_RECORDS)
        return source, self._missed[:misses]


@inline
def _entry(text: Bytes, start: int, size: int) -> int:
    """Return the index of a word's entry, from a hash of its first 24 bytes."""
    masks = 4 * (size & 31)
    mixed = (load_8_bytes(text, start) & get(_KEEP, masks)) * _MIX
    mixed = (mixed + (load_8_bytes(text, start + 8) & get(_KEEP, masks + 1))) * _MIX
    mixed = (mixed + (load_8_bytes(text, start + 16) & get(_KEEP, masks + 2))) * _MIX
    return (mixed >> 64 - _BITS & (1 << _BITS) - 1) * _FIELDS


@lean_kernel
def look_up(
    entries: Values,
    entry_bytes: Bytes,
    text: Bytes,
    offsets: Values,
    values: Values,
    missed: Values,
    records: Cells,
) -> int:
    """Fill `values` for the cached words, and list the others in `missed`.

    Hits are tallied unless `records` is empty. Returns the number of misses. A batch is hashed and
    prefetched first and compared afterwards, because two short loops overlap more of their work.
    """
    misses, count = 0, len(offsets) - 1
    for first in range(0, count, _BATCH):
        last = min(first + _BATCH, count)
        start = get(offsets, first)
        for word in range(first, last):
            keep_rolled()
            end = get(offsets, word + 1)
            entry = _entry(text, start, end - start)
            put(values, word, entry)
            prefetch(entries, entry)
            start = end
        start = get(offsets, first)
        for word in range(first, last):
            keep_rolled()
            end, entry = get(offsets, word + 1), get(values, word)
            alike = trailing_zeros(differing_bytes(entries, entry, text, start))
            if alike >= end - start and get(entry_bytes, 4 * entry + _MAX_BYTES) == end - start:
                put(values, word, get(entries, entry + _VALUE))
                if len(records):
                    put(entries, entry + _TALLY, get(entries, entry + _TALLY) + 1)
            else:
                put(missed, misses, word)
                misses += 1
            start = end
    return misses


@lean_kernel
def insert(
    entries: Values,
    entry_bytes: Bytes,
    text: Bytes,
    offsets: Values,
    values: Values,
    missed: Values,
    found: Values,
    records: Cells,
) -> None:
    """Copy the values `found` for the missed words into `values` and into the cache.

    When counting, the values are rows of `records`. A word's true count is then always its
    record's count plus its entry's tally, so misses and evicted tallies go to the records.
    """
    for i in range(len(missed)):
        keep_rolled()
        start, size = word_span(offsets, get(missed, i))
        entry = _entry(text, start, size)
        put(values, get(missed, i), get(found, i))
        if len(records):
            add_count(records, get(found, i), 1)
            _move_tally(entries, entry, records)
        if size <= _MAX_BYTES:
            copy_32_bytes(entries, entry, text, start)
            put(entry_bytes, 4 * entry + _MAX_BYTES, size)
            put(entries, entry + _VALUE, get(found, i))
            put(entries, entry + _TALLY, 0)


@inline
def _move_tally(entries: Values, entry: int, records: Cells) -> None:
    """Move an entry's tally to its record. An empty entry adds 0 to row 0, which no word has."""
    add_count(records, get(entries, entry + _VALUE), get(entries, entry + _TALLY))
    put(entries, entry + _TALLY, 0)


@lean_kernel
def _flush(entries: Values, records: Cells) -> None:
    """Move every tally to its record."""
    for entry in range(0, _FIELDS << _BITS, _FIELDS):
        if get(entries, entry + _TALLY):
            _move_tally(entries, entry, records)
