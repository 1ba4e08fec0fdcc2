"""Split text at the common white space of ASCII, 64 bytes at a time."""

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import (
    bytes_equal,
    copy,
    count_ones,
    get,
    put,
    write_bit_positions,
)
from corpus_pipeline.compiled.jit import lean_kernel
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.character_classes import Bytes, Offsets
from corpus_pipeline.pretokenize.scanner import PADDING, PreTokens, arrays_of

BLANKS = " \t\n\r"
_SPACE, _TAB, _LINE_FEED, _RETURN = BLANKS.encode()


def split_before_blanks(texts: Texts) -> PreTokens:
    """Split before each run of blanks: `a b  c` gives `a`, ` b` and `  c`."""
    size = int(texts.sizes.sum()) + PADDING
    text, offsets = np.empty(size, np.uint8), np.empty(size // 2 + len(texts) + 1, np.uint32)
    ends = np.empty(len(texts), np.uint32)
    words = _find_words(*arrays_of(texts), text, offsets, ends)
    return PreTokens(text, offsets[: words + 1], ends)


@lean_kernel
def _find_words(
    data: Bytes,
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    text: Bytes,
    offsets: Offsets,
    document_ends: Offsets,
) -> int:
    """Fill the arrays of `PreTokens`, and return the number of words."""
    words = end = 0
    put(offsets, 0, 0)
    for document in range(len(starts)):
        start, size = end, get(ends, document) - get(starts, document)
        copy(text, start, data, get(starts, document), size)
        end, after_blank = start + size, 1
        for block in range(start, end, 64):
            blanks = bytes_equal(text, block, _SPACE) | bytes_equal(text, block, _LINE_FEED)
            blanks |= bytes_equal(text, block, _TAB) | bytes_equal(text, block, _RETURN)
            boundaries = blanks & ~(blanks << 1 | after_blank)
            boundaries &= -1 if end - block >= 64 else (1 << end - block) - 1
            write_bit_positions(offsets, words + 1, boundaries, block)
            words, after_blank = words + count_ones(boundaries), blanks >> 63 & 1
        put(offsets, words + 1, end)
        words += size > 0
        put(document_ends, document, words)
    return words
