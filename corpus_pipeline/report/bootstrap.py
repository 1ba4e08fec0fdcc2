"""Confidence intervals for ratios of sums over documents, in memory that does not grow.

Up to `GROUPS` documents, this is the ordinary percentile bootstrap. Beyond that, documents fall
at random into `GROUPS` groups and the groups are resampled: their sums are independent and alike,
so a ratio of totals varies just as much. All sums are integers, so no CPU can change a result.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.chance import hash_positions

GROUPS = 2048
RESAMPLES = 1000
MIN_DOCUMENTS = 10  # with fewer, the interval would be far too narrow
_TAIL = 25  # resamples beyond each end of a 95% interval
_DRAWS_FROM = 2**62  # hash positions that no document has


def group_sums(
    values: NDArray[np.int64], first: int, documents: int, seed: int
) -> NDArray[np.int64]:
    """Add up rows, one a document from position `first` of `documents`, into a row a group."""
    if documents <= GROUPS:
        groups = np.arange(first, first + len(values))
    else:
        groups = (hash_positions(seed, first, len(values)) % np.uint64(GROUPS)).astype(np.int64)
    sums = np.zeros((min(documents, GROUPS), values.shape[1]), np.int64)
    np.add.at(sums, groups, values)
    return sums


@lru_cache(maxsize=4)
def _times_drawn(groups: int, seed: int) -> NDArray[np.int64]:
    """How often each resample (a row) draws each group."""
    hashes = hash_positions(seed, _DRAWS_FROM, RESAMPLES * groups).reshape(RESAMPLES, groups)
    draws = (hashes % np.uint64(groups)).astype(np.int64)
    return np.stack([np.bincount(row, minlength=groups) for row in draws])


def ratio_interval(
    above: NDArray[np.int64], below: NDArray[np.int64], seed: int
) -> tuple[float, float] | tuple[None, None]:
    """The 95% interval of `sum(above) / sum(below)`, given both for each group."""
    if np.count_nonzero(below) < MIN_DOCUMENTS:
        return None, None
    drawn = _times_drawn(len(above), seed)
    tops, bottoms = drawn @ above, drawn @ below
    # A resample of nothing but empty documents has no ratio.
    ratios = np.sort(tops[bottoms > 0] / bottoms[bottoms > 0])
    return float(ratios[_TAIL - 1]), float(ratios[-_TAIL])
