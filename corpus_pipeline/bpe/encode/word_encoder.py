"""Byte-level BPE on documents, merging each distinct word once.

One kernel takes a window of text through every step, and then the next window. So a window can be
small enough to stay in the processor's cache, and Python, which needs the GIL, runs only when an
array has to grow.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from corpus_pipeline.bpe.encode.character_merges import CharacterMerges, Ids, no_character_merges
from corpus_pipeline.bpe.encode.merge_ranks import MergeRanks
from corpus_pipeline.bpe.encode.merge_words import MergeBuffers, merge_words
from corpus_pipeline.bpe.encode.word_cache import Output, WordCache, write_ids
from corpus_pipeline.compiled.intrinsics import get, keep_rolled, put
from corpus_pipeline.compiled.jit import lean_kernel, read_only
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.character_classes import Bytes
from corpus_pipeline.pretokenize.patterns import Pattern, PatternRules
from corpus_pipeline.pretokenize.recent_words import insert, look_up
from corpus_pipeline.pretokenize.scanner import PADDING, fill_window, scan, scanner_tables
from corpus_pipeline.pretokenize.word_table import (
    Cells,
    Rows,
    cells_needed,
    find_rows,
    link,
    slots_needed,
)
from corpus_pipeline.progress import advance

WINDOW_BYTES = 1 << 16

_WINDOWS_PER_CALL = 128  # so that an interrupt need not wait long
_UNSPLIT = Pattern.named("none")


class _Source(NamedTuple):
    data: Bytes
    starts: Cells
    ends: Cells
    classes: Bytes  # of every code point
    rules: PatternRules


class _Window(NamedTuple):
    text: Bytes
    classes: Bytes
    offsets: Rows
    document_ends: Rows
    values: Rows  # each word's link, or its row when counting
    missed: Rows  # the numbers of the words that are not among the recent ones
    found: Rows  # their values
    buffers: MergeBuffers

    @classmethod
    def of_size(cls, size: int) -> "_Window":
        size += PADDING
        text, classes = np.empty((2, size), np.uint8)
        offsets, ends, values, missed, found = np.empty((5, size), np.uint32)
        return cls(
            text, classes, offsets, ends, values, missed, found, MergeBuffers.for_words(size)
        )


class _Memory(NamedTuple):
    recent: Rows
    recent_bytes: Bytes
    slots: Cells
    records: Cells
    record_bytes: Bytes
    pool: Ids
    max_end: int  # past this row, the table is full


class _Progress(NamedTuple):
    document: int
    done: int  # bytes of that document
    written: int  # ids
    words: int  # in the table
    end: int  # of the table's records
    used: int  # of the pool


class WordEncoder(WordCache):
    """`whole_words` are not merged: each is one token, with the id in `whole_ids`."""

    def __init__(
        self,
        ranks: MergeRanks,
        whole_words: Texts,
        whole_ids: Ids,
        characters: CharacterMerges | None = None,
        pattern: Pattern = _UNSPLIT,
    ) -> None:
        self._merges = ranks, characters or no_character_merges()
        self._whole_words, self._whole_ids = whole_words, whole_ids
        self._scanner, self._window = scanner_tables(pattern), _Window.of_size(WINDOW_BYTES)
        super().__init__()

    def _steps(self, texts: Texts, output: Output) -> Iterator[Output]:
        arrays = read_only(texts.data), read_only(texts.starts), read_only(texts.ends)
        source, window, table = _Source(*arrays, *self._scanner), self._window, self._table
        recent = self._recent_links if len(output.ids) else self._recent_rows
        position = [0, 0, 0]
        while position[0] < len(texts):
            entries = recent.entries(_WINDOWS_PER_CALL * WINDOW_BYTES + len(window.text), table)
            records = table.records, table.records.view(np.uint8)
            memory = _Memory(*entries, table.slots, *records, self._pool, self._max_end)
            before = _Progress._make([*position, table.words, table.end, self._used])
            *after, words, size = _run(source, window, memory, *self._merges, output, before)
            position, (table.words, table.end, self._used) = after[:3], after[3:]
            if words:
                table.reserve(words, size)
                self._reserve(words + size)
            elif size:
                window = _Window.of_size(4 * size)
            yield output
            advance(0)  # lets an interrupt stop the work

    def _preload(self) -> None:
        done = 0
        for words in scan(self._whole_words, _UNSPLIT):
            rows = self._table.rows(words)
            ids = self._whole_ids[done : done + len(rows)]
            self._store(rows, ids, np.ones(len(rows), np.int64))
            done += len(rows)


@lean_kernel
def _run(
    source: _Source,
    window: _Window,
    memory: _Memory,
    ranks: MergeRanks,
    characters: CharacterMerges,
    output: Output,
    progress: _Progress,
) -> tuple[int, ...]:
    """Encode some windows of text, or count their words if `output` has no room for ids.

    Returns the new progress and the words and bytes of a window that the memory has no room for.
    Bytes without words mean that the next word is longer than so many bytes.
    """
    document, done, written, known, end, used = progress
    data, starts, ends, code_classes, rules = source
    text, offsets, values, found = window.text, window.offsets, window.values, window.found
    recent, records = (memory.recent, memory.recent_bytes), memory.records
    counted_in = records[: 0 if len(output.ids) else len(records)]
    words = size = 0
    for _ in range(_WINDOWS_PER_CALL):
        if document == len(starts) or end > memory.max_end:
            break
        words, ended, next_done = fill_window(
            data, starts, ends, document, done, code_classes, rules, *window[:4]
        )
        size = get(offsets, words) if words or ended else len(text)
        if (
            not (words or ended)
            or slots_needed(known, words) >= len(memory.slots)
            or cells_needed(end, words, size) > len(records)
            or used + words + size + PADDING > len(memory.pool)
        ):
            break
        misses = look_up(*recent, text, offsets[: words + 1], values, window.missed, counted_in)
        missed, first_new = window.missed[:misses], end
        known, end = find_rows(memory.slots, records, known, end, text, offsets, missed, found)
        new_words = records, memory.record_bytes, first_new, end
        used = merge_words(*new_words, ranks, characters, window.buffers, memory.pool, used)
        if len(output.ids):
            for i in range(misses):
                keep_rolled()
                put(found, i, link(records, get(found, i)))
        insert(*recent, text, offsets, values, missed, found, counted_in)
        if len(output.ids):
            last = window.document_ends[:ended]
            written = write_ids(memory.pool, values[:words], last, output, document, written)
        document, done, words, size = document + ended, next_done, 0, 0
    return document, done, written, known, end, used, words, size
