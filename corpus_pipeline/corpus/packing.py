"""Copying text that lies in scattered ranges into one buffer."""

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import copy
from corpus_pipeline.compiled.jit import lean_kernel, read_only
from corpus_pipeline.corpus.texts import Texts

Bytes = NDArray[np.uint8]


def packed(texts: Texts) -> Texts:
    """Return the same documents with no gaps."""
    ends = texts.sizes.cumsum()
    data = np.empty(texts.sizes.sum(), np.uint8)
    _pack(read_only(texts.data), read_only(texts.starts), ends, data)
    data.flags.writeable = False
    return Texts(data, ends - texts.sizes, ends)


@lean_kernel
def _pack(data: Bytes, starts: NDArray[np.int64], ends: NDArray[np.int64], out: Bytes) -> None:
    """Copy document `i` from `data[starts[i]:]` into `out`, so that it ends at `ends[i]`."""
    to = 0
    for i in range(len(starts)):
        copy(out, to, data, starts[i], ends[i] - to)
        to = ends[i]
