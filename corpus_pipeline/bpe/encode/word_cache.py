"""Words to ids, encoding each distinct word once. An instance serves one thread at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np

from corpus_pipeline.bpe.encode.character_merges import Ids
from corpus_pipeline.bpe.encode.merge_ranks import NO_ID
from corpus_pipeline.compiled.intrinsics import copy, copy_32_bytes, get, keep_rolled, put
from corpus_pipeline.compiled.jit import lean_kernel
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.pretokenize.recent_words import RecentWords
from corpus_pipeline.pretokenize.scanner import PADDING, PreTokens, scan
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


class WordCache(ABC):
    """A word's record links to its place in the pool, which holds its number of ids, then the ids.

    The table may take `scale` times MAX_TABLE_BYTES.
    """

    def __init__(self, scale: int = 1) -> None:
        self._table, self._scale = WordTable(), scale
        self._recent_rows, self._recent_links = RecentWords(), RecentWords()
        self._pool = np.empty(MAX_TABLE_BYTES, np.uint32)
        self._reset()

    @abstractmethod
    def _encode_new(self, first: int) -> None:
        """Put the ids of the words from row `first` on into the pool, and link them."""

    def _preload(self) -> None:  # noqa: B027
        """Add any words that an empty table starts with."""

    def encode(
        self, windows: Iterable[PreTokens], trailing_ids: Ids, size: int
    ) -> tuple[Ids, Cells]:
        """Return the ids of documents of `size` bytes in all, and the documents' offsets in them.

        After each document comes its entry in `trailing_ids`, unless that is NO_ID.
        """
        # Words seldom have more ids than bytes. The pages that stay unwritten cost nothing.
        ids = np.empty(size + len(trailing_ids) + 2 * PADDING, np.uint32)
        offsets = np.zeros(len(trailing_ids) + 1, np.int64)
        done = written = 0
        for words in windows:
            links, ends = self._recent_links.values(words, self._links), words.document_ends
            documents = ends, trailing_ids[done:], offsets[done + 1 :]
            while (end := _write_ids(self._pool, links, *documents, ids, written)) < 0:
                ids = with_room(ids, written, 2 * len(ids))
            done, written = done + len(ends), end
            if self._is_full():
                self._reset()
        return ids[:written], offsets

    def encode_words(self, words: Texts) -> tuple[Ids, Cells]:
        """Return the ids of words that are not split any further, and how many each has."""
        windows, nothing = scan(words, Pattern.named("none")), np.full(len(words), NO_ID, np.uint32)
        ids, offsets = self.encode(windows, nothing, int(words.sizes.sum()))
        return ids, np.diff(offsets)

    def count(self, windows: Iterable[PreTokens], counts: Cells) -> None:
        """Count the words' ids. Some are added to `counts` only by `move_counts`."""
        for words in windows:
            self._recent_rows.count(words, self._rows, self._table)
            if self._is_full():
                self.move_counts(counts)
                self._reset()

    def move_counts(self, counts: Cells) -> None:
        self._recent_rows.flush(self._table)
        _move_counts(self._table.records, self._table.end, self._pool, counts)

    def _links(self, words: PreTokens, which: Rows) -> Rows:
        rows = self._rows(words, which)
        return (self._table.records[rows + SIZE_AND_LINK] >> 32).astype(np.uint32)

    def _rows(self, words: PreTokens, which: Rows) -> Rows:
        """Return the rows of the words numbered in `which`, after encoding the new ones."""
        first = self._table.end
        rows = self._table.rows(words, which)
        if self._table.end > first:
            self._encode_new(first)
        return rows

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

    def _is_full(self) -> bool:
        return 8 * (self._table.end - self._end_of_preloaded) > self._scale * MAX_TABLE_BYTES

    def _reset(self) -> None:
        for words_seen in (self._table, self._recent_rows, self._recent_links):
            words_seen.clear()
        self._used = 0  # of the pool
        self._preload()
        self._end_of_preloaded = self._table.end


@lean_kernel
def _write_ids(
    pool: Ids,
    links: Rows,
    document_ends: Rows,
    trailing_ids: Ids,
    offsets: Cells,
    ids: Ids,
    written: int,
) -> int:
    """Copy each word's ids from the pool to `ids[written:]`, and return the new `written`.

    After a document's last word comes its trailing id, and its end goes into `offsets`. Words after
    the last entry of `document_ends` belong to a document that the next window continues.
    Returns -1 if `ids` is too short.
    """
    first, room = 0, len(ids) - len(document_ends) - PADDING
    if written > room:
        return -1
    for document in range(len(document_ends) + 1):
        ends_here = document < len(document_ends)
        end = get(document_ends, document) if ends_here else len(links)
        for word in range(first, end):
            at = get(links, word)
            count = get(pool, at)
            if written + count > room:
                return -1
            copy_32_bytes(ids, written, pool, at + 1)
            if count > 8:
                copy(ids, written, pool, at + 1, count)
            written += count
        first = end
        if ends_here:
            put(ids, written, get(trailing_ids, document))
            written += get(trailing_ids, document) != NO_ID
            put(offsets, document, written)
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
