"""Words to ids, merging each distinct word once. An instance serves one thread at a time."""

from collections.abc import Iterable

import numpy as np

from corpus_pipeline.bpe.encode.character_merges import CharacterMerges, Ids, no_character_merges
from corpus_pipeline.bpe.encode.merge_ranks import NO_ID, MergeRanks
from corpus_pipeline.bpe.encode.merge_words import MergeBuffers, merge_words
from corpus_pipeline.compiled.intrinsics import copy, copy_32_bytes, get, keep_rolled, put
from corpus_pipeline.compiled.jit import lean_kernel
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.pretokenize.recent_words import RecentWords
from corpus_pipeline.pretokenize.scanner import PADDING, WINDOW_BYTES, PreTokens, scan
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


class WordEncoder:
    """A word's record links to its place in the pool, which holds its number of ids, then the ids.

    `whole_words` are not merged: each is one token, with the id in `whole_ids`.
    """

    def __init__(
        self,
        ranks: MergeRanks,
        whole_words: Texts,
        whole_ids: Ids,
        characters: CharacterMerges | None = None,
    ) -> None:
        self._characters = characters or no_character_merges()
        self._ranks, self._whole_words, self._whole_ids = ranks, whole_words, whole_ids
        self._buffers = MergeBuffers.for_words(WINDOW_BYTES + PADDING)
        self._table = WordTable()
        self._recent_rows, self._recent_links = RecentWords(), RecentWords()
        self._pool = np.empty(2 * len(whole_ids) + MAX_TABLE_BYTES, np.uint32)
        self._used = 0  # of the pool
        self._reset()

    def encode(self, windows: Iterable[PreTokens], trailing_ids: Ids, ids: Ids) -> Cells:
        """Write each document's ids, then its entry in `trailing_ids` unless that is NO_ID.

        `ids` needs padding. Returns the documents' offsets in it.
        """
        offsets = np.zeros(len(trailing_ids) + 1, np.int64)
        done = written = 0
        for words in windows:
            links, ends = self._recent_links.values(words, self._links), words.document_ends
            documents = ends, trailing_ids[done:], offsets[done + 1 :]
            written = _write_ids(self._pool, links, *documents, ids, written)
            done += len(ends)
            if self._is_full():
                self._reset()
        return offsets

    def count(self, windows: Iterable[PreTokens], counts: Cells) -> None:
        """Add the occurrences of each id to `counts`."""
        for words in windows:
            self._recent_rows.count(words, self._rows, self._table)
            if self._is_full():
                self._move_counts(counts)
                self._reset()
        self._move_counts(counts)

    def _move_counts(self, counts: Cells) -> None:
        self._recent_rows.flush(self._table)
        _move_counts(self._table.records, self._table.end, self._pool, counts)

    def _links(self, words: PreTokens, which: Rows) -> Rows:
        rows = self._rows(words, which)
        return (self._table.records[rows + SIZE_AND_LINK] >> 32).astype(np.uint32)

    def _rows(self, words: PreTokens, which: Rows) -> Rows:
        """Return the rows of the words numbered in `which`, after merging the new ones."""
        table, first = self._table, self._table.end
        rows = table.rows(words, which)
        # A record's cell holds at most eight bytes, and so stands for at most eight ids.
        self._pool = with_room(
            self._pool, self._used, self._used + 8 * (table.end - first) + PADDING
        )
        fits = len(words.text) <= WINDOW_BYTES + PADDING
        work = self._buffers if fits else MergeBuffers.for_words(len(words.text))
        records = table.records, table.records.view(np.uint8)
        self._used = merge_words(
            *records, first, table.end, self._ranks, self._characters, work, self._pool, self._used
        )
        return rows

    def _is_full(self) -> bool:
        return 8 * (self._table.end - self._end_of_whole) > MAX_TABLE_BYTES

    def _reset(self) -> None:
        """Forget every word but the whole ones."""
        for words_seen in (self._table, self._recent_rows, self._recent_links):
            words_seen.clear()
        self._used = 0
        for words in scan(self._whole_words, Pattern.named("none")):
            rows = self._table.rows(words)
            links = self._used + 2 * np.arange(len(rows))
            self._table.records[rows + SIZE_AND_LINK] |= links << 32
            self._pool[links], self._pool[links + 1] = 1, self._whole_ids[links // 2]
            self._used += 2 * len(rows)
        self._end_of_whole = self._table.end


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
    """
    first = 0
    for document in range(len(document_ends) + 1):
        ends_here = document < len(document_ends)
        end = get(document_ends, document) if ends_here else len(links)
        for word in range(first, end):
            at = get(links, word)
            count = get(pool, at)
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
