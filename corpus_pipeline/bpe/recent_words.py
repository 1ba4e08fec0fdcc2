"""A small cache in front of the word table, which answers for most running words.

An entry is half a cache line: a word of up to 24 bytes, its size and a 32-bit value. A word has
one place, and takes it from whatever was there. A look-up has no branch, so the processor overlaps
many of them, and it takes a third of the instructions that the table needs.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.bpe.character_classes import Bytes
from corpus_pipeline.bpe.intrinsics import (
    copy_32_bytes,
    differing_bytes,
    get,
    keep_rolled,
    load_8_bytes,
    prefetch,
    put,
    trailing_zeros,
)
from corpus_pipeline.bpe.jit import inline, lean_kernel, read_only
from corpus_pipeline.bpe.scanner import Words, word_span

Values = NDArray[np.uint32]

_BITS = 17  # of an entry's number
_BATCH = 256
_MAX_BYTES = 24
_SIZE, _VALUE, _FIELDS = 6, 7, 8  # an entry is eight uint32
_MIX_0, _MIX_1, _MIX_2 = 0x2545F4914F6CDD1D, 0x5851F42D4C957F2D, 0x369DEA0F31A53F85
# Row `n` keeps the first `n` bytes of 32.
_KEEP = read_only(np.tri(32, k=-1, dtype=np.uint8) * np.uint8(0xFF)).view(np.int64)


class RecentWords:
    def __init__(self) -> None:
        memory = np.zeros(_FIELDS * ((1 << _BITS) + 1), np.uint32)
        self._entries = memory[-memory.ctypes.data % 32 // 4 :]  # none straddles two lines
        self._values = self._missed = np.empty(0, np.uint32)

    def values(self, words: Words, find: Callable[[Words, Values], Values]) -> Values:
        """Each word's value. `find` gives those of the words whose numbers it gets.

        The next call reuses the array.
        """
        count = len(words.borders) - 1
        if len(self._values) < count:
            self._values, self._missed = np.empty((2, 2 * count), np.uint32)
        window = self._entries, words.text, words.borders, self._values
        missed = self._missed[: _recall(*window, self._missed)]
        _remember(*window, missed, find(words, missed))
        return self._values[:count]


@inline
def _entry(text: Bytes, start: int, size: int) -> int:
    masks = 4 * (size & 31)
    mixed = (load_8_bytes(text, start) & get(_KEEP, masks)) * _MIX_0
    mixed += (load_8_bytes(text, start + 8) & get(_KEEP, masks + 1)) * _MIX_1
    mixed += (load_8_bytes(text, start + 16) & get(_KEEP, masks + 2)) * _MIX_2
    return (mixed >> 64 - _BITS & (1 << _BITS) - 1) * _FIELDS


@lean_kernel
def _recall(entries: Values, text: Bytes, borders: Values, values: Values, missed: Values) -> int:
    """Two short loops overlap more of their work than one long one. Gives the number missed."""
    misses, count = 0, len(borders) - 1
    for first in range(0, count, _BATCH):
        last = min(first + _BATCH, count)
        start = get(borders, first)
        for word in range(first, last):
            keep_rolled()
            end = get(borders, word + 1)
            entry = _entry(text, start, end - start)
            put(values, word, entry)
            prefetch(entries, entry)
            start = end
        start = get(borders, first)
        for word in range(first, last):
            keep_rolled()
            end, entry = get(borders, word + 1), get(values, word)
            alike = trailing_zeros(differing_bytes(entries, entry, text, start))
            put(values, word, get(entries, entry + _VALUE))
            if alike < end - start or get(entries, entry + _SIZE) != end - start:
                put(missed, misses, word)
                misses += 1
            start = end
    return misses


@lean_kernel
def _remember(
    entries: Values, text: Bytes, borders: Values, values: Values, missed: Values, found: Values
) -> None:
    for i in range(len(missed)):
        keep_rolled()
        start, size = word_span(borders, get(missed, i))
        put(values, get(missed, i), get(found, i))
        if size <= _MAX_BYTES:
            entry = _entry(text, start, size)
            copy_32_bytes(entries, entry, text, start)
            put(entries, entry + _SIZE, size)
            put(entries, entry + _VALUE, get(found, i))
