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
        self._workspace = MergeBuffers.for_words(WINDOW_BYTES + PADDING)
        self._table = WordTable()
        self._recent_rows, self._recent_links = RecentWords(), RecentWords()
        self._pool = np.empty(2 * len(whole_ids) + MAX_TABLE_BYTES, np.uint32)
        self._used = 0  # of the pool
        self._start_again()

    def encode(self, windows: Iterable[PreTokens], last_ids: Ids, ids: Ids) -> Cells:
        """Write each document's ids, then its entry in `last_ids` unless that is NO_ID.

        `ids` needs padding. Gives the borders of the documents in it.
        """
        borders = np.zeros(len(last_ids) + 1, np.int64)
        done = written = 0
        for words in windows:
            links, ends = self._recent_links.values(words, self._links), words.document_ends
            written = _write_ids(
                self._pool, links, ends, last_ids[done:], borders[done + 1 :], ids, written
            )
            done += len(ends)
            if self._is_full():
                self._start_again()
        return borders

    def count(self, windows: Iterable[PreTokens], counts: Cells) -> None:
        """Add to each id's count."""
        for words in windows:
            self._recent_rows.count(words, self._rows, self._table)
            if self._is_full():
                self._move_counts(counts)
                self._start_again()
        self._move_counts(counts)

    def _move_counts(self, counts: Cells) -> None:
        self._recent_rows.flush(self._table)
        _move_counts(self._table.records, self._table.end, self._pool, counts)

    def _links(self, words: PreTokens, which: Rows) -> Rows:
        rows = self._rows(words, which)
        return (self._table.records[rows + SIZE_AND_LINK] >> 32).astype(np.uint32)

    def _rows(self, words: PreTokens, which: Rows) -> Rows:
        """Some words' rows, each with its ids ready."""
        table, first = self._table, self._table.end
        rows = table.rows(words, which)
        # A record's cell holds at most eight bytes, and so stands for at most eight ids.
        needed = self._used + 8 * (table.end - first) + PADDING
        if needed > len(self._pool):
            pool = np.empty(max(needed, 4 * len(self._pool)), np.uint32)
            pool[: self._used] = self._pool[: self._used]
            self._pool = pool
        fits = len(words.text) <= WINDOW_BYTES + PADDING
        work = self._workspace if fits else MergeBuffers.for_words(len(words.text))
        records = table.records, table.records.view(np.uint8)
        self._used = merge_words(
            *records, first, table.end, self._ranks, self._characters, work, self._pool, self._used
        )
        return rows

    def _is_full(self) -> bool:
        return 8 * (self._table.end - self._end_of_whole) > MAX_TABLE_BYTES

    def _start_again(self) -> None:
        self._table.clear()
        self._recent_rows.clear()
        self._recent_links.clear()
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
    last_ids: Ids,
    borders: Cells,
    ids: Ids,
    written: int,
) -> int:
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
            put(ids, written, get(last_ids, document))
            written += get(last_ids, document) != NO_ID
            put(borders, document, written)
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
