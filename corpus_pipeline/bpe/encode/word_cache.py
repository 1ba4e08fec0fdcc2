"""Words to ids, encoding each distinct word once. An instance serves one thread at a time."""

import weakref
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from corpus_pipeline.bpe.encode.character_merges import Ids
from corpus_pipeline.bpe.encode.merge_ranks import NO_ID
from corpus_pipeline.compiled.intrinsics import copy_32_bytes, get, keep_rolled, prefetch, put
from corpus_pipeline.compiled.jit import lean_kernel
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.recent_words import RecentWords
from corpus_pipeline.pretokenize.scanner import PADDING
from corpus_pipeline.pretokenize.word_table import (
    COUNT,
    FIRST_ROW,
    SIZE_AND_LINK,
    Cells,
    Rows,
    WordTable,
    link,
    next_row,
    with_room,
    word_size,
)

# Past this many bytes of records, the table forgets its words and starts again.
MAX_TABLE_BYTES = 16 << 20

# Ids are written into consecutive parts of an array this long, which gets huge pages and is used
# again. Fresh small pages would take a tenth of the whole time.
_SLAB_IDS = 8 << 20


class Output(NamedTuple):
    ids: Ids  # empty when counting
    offsets: Cells  # of the documents in `ids`
    trailing_ids: Ids  # one to follow each document, or NO_ID


_NO_OUTPUT = Output(np.empty(0, np.uint32), np.empty(0, np.int64), np.empty(0, np.uint32))


class WordCache(ABC):
    """A word's record links to its place in the pool, which holds its number of ids, then the ids.

    The table may take `scale` times MAX_TABLE_BYTES.
    """

    def __init__(self, scale: int = 1) -> None:
        self._table, self._scale = WordTable(), scale
        self._recent_rows, self._recent_links = RecentWords(), RecentWords()
        self._pool, self._slab = np.empty(MAX_TABLE_BYTES, np.uint32), _NO_OUTPUT.ids
        self._spare: deque[Ids] = deque(maxlen=2)
        self._reset()

    @abstractmethod
    def _steps(self, texts: Texts, output: Output) -> Iterator[Output]:
        """Write the documents' ids, or count their words. The cache may be reset at each yield."""

    def _preload(self) -> None:  # noqa: B027
        """Add any words that an empty table starts with."""

    def encode(self, texts: Texts, trailing_ids: Ids) -> tuple[Ids, Cells]:
        """Return the documents' ids, each followed by its trailing id, and their offsets."""
        # BPE makes no more ids than bytes. The pages that stay unwritten cost nothing.
        room = int(texts.sizes.sum()) + 2 * (len(texts) + PADDING)
        if len(self._slab) < room:
            self._slab = self._new_slab() if room <= _SLAB_IDS else np.empty(room, np.uint32)
        output = Output(self._slab, np.zeros(len(texts) + 1, np.int64), trailing_ids)
        for output in self._steps(texts, output):  # noqa: B007, B020
            if self._table.end > self._max_end:
                self._reset()
        ids, self._slab = output.ids[: output.offsets[-1]], output.ids[output.offsets[-1] :]
        return ids, output.offsets

    def encode_words(self, words: Texts) -> tuple[Ids, Cells]:
        """Return the ids of texts that have no trailing ids, and how many each has."""
        ids, offsets = self.encode(words, np.full(len(words), NO_ID, np.uint32))
        return ids, np.diff(offsets)

    def count(self, texts: Texts, counts: Cells) -> None:
        """Count the documents' ids. Some are added to `counts` only by `move_counts`."""
        for _ in self._steps(texts, _NO_OUTPUT):
            if self._table.end > self._max_end:
                self.move_counts(counts)
                self._reset()

    def move_counts(self, counts: Cells) -> None:
        self._recent_rows.flush(self._table)
        _move_counts(self._table.records, self._table.end, self._pool, counts)

    def _new_slab(self) -> Ids:
        """A slab's memory is used again once the last array that is a part of it is gone."""
        memory = self._spare.pop() if self._spare else np.empty(_SLAB_IDS, np.uint32)
        slab = np.frombuffer(memory.data, np.uint32)
        weakref.finalize(slab, self._spare.append, memory)
        return slab

    def _reserve(self, items: int) -> None:
        self._pool = with_room(self._pool, self._used, self._used + items + PADDING)

    def _store(self, rows: Rows | Cells, ids: Ids, lengths: Cells) -> None:
        """Append some words' ids to the pool, and link their records to them."""
        starts, size = lengths.cumsum() - lengths, len(ids) + len(rows)
        self._reserve(size)
        self._pool[self._used : self._used + size] = np.insert(ids, starts, lengths)
        links = self._used + starts + np.arange(len(rows))
        self._table.records[rows + SIZE_AND_LINK] |= links << 32
        self._used += size

    def _reset(self) -> None:
        for words_seen in (self._table, self._recent_rows, self._recent_links):
            words_seen.clear()
        self._used = 0  # of the pool
        self._preload()
        self._max_end = self._table.end + self._scale * MAX_TABLE_BYTES // 8


@lean_kernel
def write_ids(
    pool: Ids, links: Rows, document_ends: Rows, output: Output, document: int, written: int
) -> int:
    """Copy each word's ids from the pool to `output.ids[written:]`, and return the new `written`.

    The first word is part of `document`. After a document's last word comes its trailing id, and
    its end goes into the offsets. Words after the last of `document_ends` belong to a document that
    the next window continues. Returns -1 if the ids do not fit.
    """
    ids, first = output.ids, 0
    room = len(ids) - len(document_ends) - PADDING
    for i in range(len(document_ends) + 1):
        end = get(document_ends, i) if i < len(document_ends) else len(links)
        for word in range(first, end):
            prefetch(pool, get(links, min(word + 16, len(links) - 1)))
            at = get(links, word)
            count = get(pool, at)
            if written + count > room:
                return -1
            copy_32_bytes(ids, written, pool, at + 1)
            for more in range(8, count, 8):
                keep_rolled()
                copy_32_bytes(ids, written + more, pool, at + 1 + more)
            written += count
        first = end
        if i < len(document_ends):
            put(ids, written, get(output.trailing_ids, document + i))
            written += get(output.trailing_ids, document + i) != NO_ID
            put(output.offsets, document + i + 1, written)
    return written


@lean_kernel
def _move_counts(records: Cells, end: int, pool: Ids, counts: Cells) -> None:
    """Add each word's count to those of its ids, and zero it."""
    row = FIRST_ROW
    while row < end:
        count, at = get(records, row + COUNT), link(records, row)
        if count:
            put(records, row + COUNT, 0)
            for i in range(at + 1, at + 1 + get(pool, at)):
                keep_rolled()
                put(counts, get(pool, i), get(counts, get(pool, i)) + count)
        row = next_row(row, word_size(records, row))
