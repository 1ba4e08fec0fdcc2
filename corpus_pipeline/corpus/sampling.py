"""Choosing documents at random up to a budget, in memory that does not grow with the corpus.

Documents are taken in the order of their hashes, and of their positions where those are equal. One
pass sums their sizes by the hash's top bits, and a second sorts only the bucket where the budget
runs out.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.hashing import hash_numbers, hash_positions
from corpus_pipeline.files import load_array

Sizes = NDArray[np.int64]
Hashes = NDArray[np.uint64]

_BUCKET_BITS = 14


class Order(NamedTuple):
    """A seeded order by position or, with `fingerprints`, by text."""

    seed: int
    # A file with a row for each document of a batch, by the position of the batch's first.
    fingerprints: Mapping[int, Path] | None = None

    def hashes(self, first_position: int, count: int) -> Hashes:
        if self.fingerprints is None:
            return hash_positions(self.seed, first_position, count)
        halves = load_array(self.fingerprints[first_position])
        return hash_numbers(self.seed, halves[:, 0].view(np.uint64))


@dataclass(frozen=True)
class Draw:
    order: Order
    last_hash: int | None  # of the document that meets the budget; None if all of them fit
    last_position: int = 0
    last_size: int = 0  # what is left of the budget for that one

    def kept(self, first_position: int, sizes: Sizes) -> tuple[Sizes, Sizes]:
        """The documents chosen from a batch, and the bytes that each may keep.

        The last one's cut may fall inside a character; `Texts.head_sizes` moves it back.
        """
        if self.last_hash is None:
            return np.arange(len(sizes)), sizes
        hashes, last = (
            self.order.hashes(first_position, len(sizes)),
            self.last_position - first_position,
        )
        chosen = np.flatnonzero(hashes <= np.uint64(self.last_hash))
        chosen = chosen[(hashes[chosen] < np.uint64(self.last_hash)) | (chosen <= last)]
        return chosen, np.where(chosen == last, self.last_size, sizes[chosen])


def draw(
    sizes: Callable[[], Iterable[Sizes]],
    budget: int,
    seed: int,
    fingerprints: Mapping[int, Path] | None = None,
    side: Literal["left", "right"] = "left",
) -> Draw:
    """`sizes()` yields the documents' sizes in batches, and is called twice. `budget` is over 0.

    The last document is the first that reaches the budget or, with side "right", that exceeds it.
    """
    order, totals = Order(seed, fingerprints), np.zeros(1 << _BUCKET_BITS, np.int64)
    for _, _, buckets, batch in _hashed(sizes(), order):
        totals += np.bincount(buckets, batch, len(totals)).astype(np.int64)
    if totals.sum() <= budget:
        return Draw(order, None)
    bucket, inside = int(np.searchsorted(np.cumsum(totals), budget, side)), []
    for first, hashes, buckets, batch in _hashed(sizes(), order):
        which = np.flatnonzero(buckets == bucket)
        inside.append((hashes[which], first + which, batch[which]))
    hashes, positions, candidates = map(np.concatenate, zip(*inside, strict=True))
    ranked = np.argsort(hashes, kind="stable")
    ends = totals[:bucket].sum() + np.cumsum(candidates[ranked])
    rank = np.searchsorted(ends, budget, side)
    last = ranked[rank]
    left = int(budget - ends[rank] + candidates[last])
    return Draw(order, int(hashes[last]), int(positions[last]), left)


def _hashed(batches: Iterable[Sizes], order: Order) -> Iterator[tuple[int, Hashes, Sizes, Sizes]]:
    position = 0
    for batch in batches:
        hashes = order.hashes(position, len(batch))
        yield position, hashes, (hashes >> np.uint64(64 - _BUCKET_BITS)).astype(np.int64), batch
        position += len(batch)
