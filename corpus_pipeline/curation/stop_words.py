"""Counting the stop words in a document. In a script without spaces, one has several units."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import get, put
from corpus_pipeline.compiled.jit import lean_kernel
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.curation.words import Words, split_words

_BUCKETS = 1 << 12


class StopWords(NamedTuple):
    """Word `i` has the units `hashes[offsets[i]:offsets[i + 1]]`.

    Those whose first unit falls in bucket `b` are the words `buckets[b]:buckets[b + 1]`.
    """

    hashes: NDArray[np.int64]
    offsets: NDArray[np.int64]
    buckets: NDArray[np.int64]

    @classmethod
    def of(cls, written: Sequence[str]) -> Self:
        """Spellings that are the same word count once."""
        words = split_words(Texts.of(written))
        distinct = {tuple(words.hashes[a:b].tolist()) for a, b in pairwise(words.offsets) if a < b}
        ordered = sorted(distinct, key=lambda units: units[0] % _BUCKETS)
        return cls(
            np.array([unit for units in ordered for unit in units], np.int64),
            np.array(list(accumulate(map(len, ordered), initial=0)), np.int64),
            np.searchsorted([units[0] % _BUCKETS for units in ordered], range(_BUCKETS + 1)),
        )

    def count_in(self, words: Words) -> NDArray[np.int64]:
        """Return how many different ones each document has."""
        counts = np.zeros(len(words.offsets) - 1, np.int64)
        if len(self.hashes):
            _count(self, words, np.zeros(len(self.offsets), np.int64), counts)
        return counts


@lean_kernel
def _count(
    stops: StopWords, words: Words, seen: NDArray[np.int64], counts: NDArray[np.int64]
) -> None:
    """`seen[i]` is 1 plus the last document that had stop word `i`."""
    for document in range(len(counts)):
        end = words.offsets[document + 1]
        for unit in range(words.offsets[document], end):
            bucket = get(words.hashes, unit) & _BUCKETS - 1
            for stop in range(get(stops.buckets, bucket), get(stops.buckets, bucket + 1)):
                own, own_end, at = get(stops.offsets, stop), get(stops.offsets, stop + 1), unit
                while (
                    own < own_end and at < end and get(stops.hashes, own) == get(words.hashes, at)
                ):
                    own, at = own + 1, at + 1
                if own == own_end:
                    counts[document] += get(seen, stop) <= document
                    put(seen, stop, document + 1)
            if counts[document] == len(seen) - 1:
                break
