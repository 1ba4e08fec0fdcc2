"""Finding the block boundaries of Snappy data, so that it can be decompressed in parts."""

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.jit import lean_kernel

_BLOCK_BYTES = 1 << 16


@lean_kernel
def whole_blocks(data: NDArray[np.uint8]) -> tuple[int, int]:
    """Return the compressed and the plain size of the whole blocks at the start of `data`.

    The data is a row of elements. The low two bits of an element's first byte say whether it is a
    literal (0) or a copy with an offset of 1, 2 or 4 bytes, and its other bits hold its length.
    """
    at = size = used = plain = 0
    while at + 5 <= len(data):
        kind, length = int(data[at]) & 3, (int(data[at]) >> 2) + 1
        if kind == 0:
            extra = max(length - 60, 0)  # a long literal's length follows in so many bytes
            if extra:
                length = 1
                for i in range(extra):
                    length += int(data[at + 1 + i]) << 8 * i
            at += 1 + extra + length
        else:
            length = (length - 1 & 7) + 4 if kind == 1 else length
            at += 1 + (1 << kind - 1)
        size += length
        if size % _BLOCK_BYTES == 0 and at <= len(data):
            used, plain = at, size
    return used, plain
