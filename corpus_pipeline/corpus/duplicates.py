"""Finding the documents that repeat an earlier one, in two parallel steps of bounded memory.

First each shard saves its documents' fingerprints in sorted order. Then each partition takes one
range of fingerprints from every shard, so equal documents always meet in the same partition.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.fingerprints import fingerprints
from corpus_pipeline.corpus.shards import Shard

DOCUMENTS_PER_PARTITION = 1 << 20  # each takes about 70 bytes while its partition is searched
_MAX_PARTITIONS = 512  # each opens every shard's file, so beyond this they grow instead
_FILE = "fingerprints.npy"


def save_fingerprints(shard: Shard, folder: Path) -> None:
    """Save three rows: the fingerprints' halves, and the documents' positions in the shard."""
    halves = fingerprints(shard.texts())
    order = np.argsort(halves[0])
    np.save(folder / _FILE, np.stack([halves[0][order], halves[1][order], order]))


def partitions(documents: int) -> list[tuple[int, int]]:
    """Inclusive ranges that cover all values of a fingerprint's first half."""
    count = min(-(-documents // DOCUMENTS_PER_PARTITION), _MAX_PARTITIONS)
    return [
        (2**64 * number // count - 2**63, 2**64 * (number + 1) // count - 2**63 - 1)
        for number in range(count)
    ]


def find_duplicates(
    folders: Sequence[tuple[Path, int]], partition: tuple[int, int]
) -> NDArray[np.int64]:
    """The positions of all but the first of equal documents, among those in one partition.

    Each shard's folder comes with the position of its first document in the corpus.
    """
    first, second, positions = np.hstack([_rows_in(*folder, *partition) for folder in folders])
    order = np.argsort(first)
    if ((np.diff(first[order]) == 0) & (np.diff(second[order]) != 0)).any():
        order = np.lexsort((second, first))  # far slower, and needed once in some billion documents
    is_new = np.ones(len(order), bool)
    is_new[1:] = (np.diff(first[order]) != 0) | (np.diff(second[order]) != 0)
    positions = positions[order]
    earliest = np.minimum.reduceat(positions, np.flatnonzero(is_new))
    return np.asarray(positions[positions != earliest[np.cumsum(is_new) - 1]])


def _rows_in(folder: Path, first_position: int, low: int, high: int) -> NDArray[np.int64]:
    table = np.load(folder / _FILE, mmap_mode="r")
    start, stop = table[0].searchsorted(low), table[0].searchsorted(high, "right")
    rows = np.array(table[:, start:stop])  # a copy, so that the file does not stay open
    rows[2] += first_position
    return rows
