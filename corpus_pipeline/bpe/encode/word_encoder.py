"""Byte-level BPE on words, merging each distinct word once."""

import numpy as np

from corpus_pipeline.bpe.encode.character_merges import CharacterMerges, Ids, no_character_merges
from corpus_pipeline.bpe.encode.merge_ranks import MergeRanks
from corpus_pipeline.bpe.encode.merge_words import MergeBuffers, merge_words
from corpus_pipeline.bpe.encode.word_cache import WordCache
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.pretokenize.scanner import scan

_BUFFER_BYTES = 1 << 20  # of new words; only the pages that the longest word needs are touched


class WordEncoder(WordCache):
    """`whole_words` are not merged: each is one token, with the id in `whole_ids`."""

    def __init__(
        self,
        ranks: MergeRanks,
        whole_words: Texts,
        whole_ids: Ids,
        characters: CharacterMerges | None = None,
    ) -> None:
        self._tables = ranks, characters or no_character_merges()
        self._whole_words, self._whole_ids = whole_words, whole_ids
        self._buffers = MergeBuffers.for_words(_BUFFER_BYTES)
        super().__init__()

    def _encode_new(self, first: int) -> None:
        end, records = self._table.end, self._table.records
        # A record's cell holds at most eight bytes, and so stands for at most eight ids.
        self._reserve(size := 8 * (end - first))
        work = self._buffers if size <= _BUFFER_BYTES else MergeBuffers.for_words(size)
        self._used = merge_words(
            records, records.view(np.uint8), first, end, *self._tables, work, self._pool, self._used
        )

    def _preload(self) -> None:
        done = 0
        for words in scan(self._whole_words, Pattern.named("none")):
            rows = self._table.rows(words)
            self._store(
                rows, self._whole_ids[done : done + len(rows)], np.ones(len(rows), np.int64)
            )
            done += len(rows)
