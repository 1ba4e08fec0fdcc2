"""Segments: runs of encoded documents, each in a task's folder, on their way into token files.

A segment holds the ids end to end in their final type, and the offset at which each document
starts. In a shuffled corpus it also holds each document's random key, and is sorted by that key.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.jit import kernel, read_only
from corpus_pipeline.token_files.mapping import map_file
from corpus_pipeline.token_files.write.bos_eod import NO_TOKEN

IDS, OFFSETS, KEYS = "ids.bin", "offsets.bin", "keys.bin"


class Size(NamedTuple):
    documents: int
    sequences: int  # the documents that are not empty
    tokens: int


@dataclass(frozen=True)
class Segment:
    folder: Path
    size: Size

    def ids(self, dtype: str) -> NDArray[Any]:
        return map_file(self.folder / IDS).view(dtype)

    def offsets(self) -> NDArray[np.int64]:
        """Document `i` is `ids[offsets[i]:offsets[i + 1]]`."""
        return map_file(self.folder / OFFSETS).view(np.int64)

    def keys(self) -> NDArray[np.uint64]:
        return map_file(self.folder / KEYS).view(np.uint64)


def finish_segment(
    folder: Path, lengths: NDArray[np.int64], keys: NDArray[np.uint64] | None
) -> Size:
    """Write the offsets and keys that go with the ids in `folder`."""
    (folder / OFFSETS).write_bytes(np.cumsum(np.r_[0, lengths]).data)
    if keys is not None:
        (folder / KEYS).write_bytes(keys.data)
    return Size(len(lengths), int(np.count_nonzero(lengths)), int(lengths.sum()))


def gather(
    ids: NDArray[Any],
    starts: NDArray[np.int64],
    lengths: NDArray[np.int64],
    dtype: str,
    bos: int = NO_TOKEN,
    eod: int = NO_TOKEN,
) -> NDArray[Any]:
    """Concatenate `bos`, `ids[start:start + length]` and `eod` for each non-empty document.

    The result has type `dtype`, which every id must fit.
    """
    extra_tokens = (bos != NO_TOKEN) + (eod != NO_TOKEN)
    gathered = np.empty(lengths.sum() + extra_tokens * np.count_nonzero(lengths), dtype)
    _gather(read_only(ids), read_only(starts), read_only(lengths), bos, eod, gathered)
    return gathered


@kernel
def _gather(
    ids: NDArray[Any],
    starts: NDArray[np.int64],
    lengths: NDArray[np.int64],
    bos: int,
    eod: int,
    gathered: NDArray[Any],
) -> None:
    """Fill `gathered`, which has exactly the room needed. `gathered[:at]` is always final."""
    at = 0
    for document in range(len(starts)):
        start, length = starts[document], lengths[document]
        if length == 0:
            continue
        if bos != NO_TOKEN:
            gathered[at] = bos
            at += 1
        # Indices that count from zero cannot be negative, which lets the copy be vectorised.
        source, target = ids[start : start + length], gathered[at : at + length]
        for i in range(length):
            target[i] = source[i]
        at += length
        if eod != NO_TOKEN:
            gathered[at] = eod
            at += 1
