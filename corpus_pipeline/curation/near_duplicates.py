"""Finding the documents whose signature is close to an earlier one's.

Documents that share a band are in one bucket. Each is compared only with its bucket's first member
and with the one just before it, so a bucket costs time in line with its size. A pair that others
come between in one bucket meets in another of its bands.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.edits import Edit
from corpus_pipeline.corpus.shards import Shard
from corpus_pipeline.curation import minhash
from corpus_pipeline.curation.catalog import Catalog, by_shard
from corpus_pipeline.curation.join import (
    HASHES_FILE,
    ROWS_PER_SPAN,
    Answers,
    Hashed,
    Join,
    Links,
    Rows,
    Span,
    read_answers,
)

_ITEM_BITS = ROWS_PER_SPAN.bit_length()


def save_signatures(ngram: int, shard: Shard, folder: Path) -> int:
    np.save(folder / HASHES_FILE, minhash.signatures(shard.texts(), ngram))
    return shard.documents


class NearJoin(Join):
    """Answers with each near duplicate, the earliest match found, and their agreeing bytes."""

    key_columns = 1

    def __init__(self, similarity: float, shards: Sequence[Hashed]) -> None:
        self._rows_per_band = minhash.rows_per_band(similarity)
        self._needed = minhash.bytes_needed(similarity)
        self._shards, self._edges = shards, np.cumsum([0, *(shard.items for shard in shards)])
        self.rows_per_item = minhash.HASHES // self._rows_per_band

    def rows(self, hashes: NDArray[np.integer]) -> Rows:
        return minhash.band_keys(hashes.view(np.uint8), self._rows_per_band).reshape(-1, 1)

    def answer(self, rows: Rows, links: Links) -> Rows:
        later, positions = links.repeats(), rows[:, -1]
        return positions[np.stack([later, links.first[later], links.previous[later]], axis=1)]

    def confirm(self, span: Span, answers: Rows) -> Rows:
        # Sorted by the earlier document, pairs lose their repeats and read each shard in order.
        pairs = (answers[:, 1:] << _ITEM_BITS | answers[:, :1] - span.start).reshape(-1)
        pairs.sort()
        pairs = pairs[np.diff(pairs, prepend=-1) != 0]
        earlier, later = pairs >> _ITEM_BITS, (pairs & (1 << _ITEM_BITS) - 1) + span.start
        own, agreeing = span.shard.hashes().view(np.uint8), np.empty(len(pairs), np.uint8)
        for number, which in by_shard(self._edges, earlier):
            other, rows = self._shards[number].hashes(), earlier[which] - self._edges[number]
            agreeing[which] = minhash.count_agreeing(own, later[which], other.view(np.uint8), rows)
        close = np.flatnonzero((agreeing >= self._needed) & (earlier < later + span.position))
        best = np.full(span.stop - span.start, len(pairs))
        np.minimum.at(best, later[close] - span.start, close)
        best = best[best < len(pairs)]
        return np.stack([later[best], earlier[best], agreeing[best]], axis=1)


def drop_near_duplicates(catalog: Catalog, found: Sequence[Answers], shard: Shard) -> Edit:
    answers = read_answers(found)
    return catalog.drop(shard, "near_duplicate", answers[:, 0], answers[:, 1])
