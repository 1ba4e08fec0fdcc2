"""Choosing documents at random up to a budget, in memory that does not grow with the corpus.

Documents are taken in the order of their positions' hashes. One pass sums their sizes by the
hash's top bits, and a second sorts only the bucket where the budget runs out.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.hashing import hash_positions

Sizes = NDArray[np.int64]
Hashes = NDArray[np.uint64]

_BUCKET_BITS = 14


@dataclass(frozen=True)
class Draw:
    seed: int
    last_hash: int | None  # of the document that meets the budget; None if all of them fit
    last_size: int = 0  # what is left of the budget for that one

    def kept(self, first_position: int, sizes: Sizes) -> tuple[Sizes, Sizes]:
        """The documents chosen from a batch, and the bytes that each may keep.

        The last one's cut may fall inside a character; `Texts.head_sizes` moves it back.
        """
        if self.last_hash is None:
            return np.arange(len(sizes)), sizes
        hashes = hash_positions(self.seed, first_position, len(sizes))
        chosen = np.flatnonzero(hashes <= np.uint64(self.last_hash))
        is_last = hashes[chosen] == np.uint64(self.last_hash)
        return chosen, np.where(is_last, self.last_size, sizes[chosen])


def draw(
    sizes: Callable[[], Iterable[Sizes]],
    budget: int,
    seed: int,
    side: Literal["left", "right"] = "left",
) -> Draw:
    """`sizes()` yields the documents' sizes in batches, and is called twice. `budget` is over 0.

    The last document is the first that reaches the budget or, with side "right", that exceeds it.
    """
    totals = np.zeros(1 << _BUCKET_BITS, np.int64)
    for _, buckets, batch in _hashed(sizes(), seed):
        totals += np.bincount(buckets, batch, len(totals)).astype(np.int64)
    if totals.sum() <= budget:
        return Draw(seed, None)
    bucket = int(np.searchsorted(np.cumsum(totals), budget, side))
    inside = [(h[b == bucket], s[b == bucket]) for h, b, s in _hashed(sizes(), seed)]
    hashes, candidates = (np.concatenate(column) for column in zip(*inside, strict=True))
    order = np.argsort(hashes)
    ends = totals[:bucket].sum() + np.cumsum(candidates[order])
    last = int(np.searchsorted(ends, budget, side))
    return Draw(seed, int(hashes[order[last]]), int(budget - ends[last] + candidates[order[last]]))


def _hashed(batches: Iterable[Sizes], seed: int) -> Iterator[tuple[Hashes, Sizes, Sizes]]:
    position = 0
    for batch in batches:
        hashes = hash_positions(seed, position, len(batch))
        yield hashes, (hashes >> np.uint64(64 - _BUCKET_BITS)).astype(np.int64), batch
        position += len(batch)
