"""Confidence intervals for ratios of sums over documents, in memory that does not grow.

Up to `GROUPS` documents, this is the ordinary percentile bootstrap. Beyond that, documents fall
at random into `GROUPS` groups and the groups are resampled: their sums are independent and alike,
so a ratio of totals varies just as much. All sums are integers, so no CPU can change a result.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.hashing import hash_positions

GROUPS = 2048
RESAMPLES = 1000
MIN_DOCUMENTS = 10  # with fewer, the interval would be far too narrow
_TAIL = 25  # resamples beyond each end of a 95% interval
_DRAWS_FROM = 2**62  # hash positions that no document has


class Total(NamedTuple):
    """A sum over documents, and the same sum in each resample.

    The draws depend only on the seed and the number of documents, so totals of one corpus, or
    of parallel ones, are paired.
    """

    value: int
    resampled: NDArray[np.int64]
    groups: int  # how many groups have a sum above 0


def group_sums(
    values: NDArray[np.int64], first: int, documents: int, seed: int
) -> NDArray[np.int64]:
    """Sum a value for each document into groups. `first` is the first one's position."""
    if documents <= GROUPS:
        groups = np.arange(first, first + len(values))
    else:
        groups = (hash_positions(seed, first, len(values)) % np.uint64(GROUPS)).astype(np.int64)
    sums = np.zeros(min(documents, GROUPS), np.int64)
    np.add.at(sums, groups, values)
    return sums


def resample(sums: NDArray[np.int64], seed: int) -> Total:
    resampled = _times_drawn(len(sums), seed) @ sums if len(sums) else sums
    return Total(int(sums.sum()), resampled, int(np.count_nonzero(sums)))


@lru_cache(maxsize=4)
def _times_drawn(groups: int, seed: int) -> NDArray[np.int64]:
    """Return how often each resample (a row) draws each group."""
    hashes = hash_positions(seed, _DRAWS_FROM, RESAMPLES * groups).reshape(RESAMPLES, groups)
    draws = (hashes % np.uint64(groups)).astype(np.int64)
    return np.stack([np.bincount(row, minlength=groups) for row in draws])


def interval(above: Total, below: Total) -> tuple[float, float] | tuple[None, None]:
    """Return the 95% interval of `above / below`."""
    if below.groups < MIN_DOCUMENTS:
        return None, None
    # A resample of nothing but empty documents has no ratio.
    defined = below.resampled > 0
    ratios = np.sort(above.resampled[defined] / below.resampled[defined])
    return float(ratios[_TAIL - 1]), float(ratios[-_TAIL])
