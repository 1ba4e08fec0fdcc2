"""Characters and whitespace-separated words, counted in UTF-8 without decoding it."""

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import copy
from corpus_pipeline.compiled.jit import inline, kernel
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.character_classes import Bytes

_Int64s = NDArray[np.int64]

_MARGIN = 3  # the longest whitespace character, in bytes
_BLOCK = 1 << 15  # few enough bytes for 16-bit sums, which keep the vector lanes narrow


def text_stats(texts: Texts) -> tuple[_Int64s, _Int64s]:
    """Each document's `len(text)` and `len(text.split())`."""
    characters, words = np.zeros((2, len(texts)), np.int64)
    _count_documents(texts.data, texts.starts, texts.ends, characters, words)
    return characters, words


# These tests use & and | rather than `and` and `or`: a loop without branches is vectorised.
@inline
def _is_space1(a: int) -> bool:
    return ((a >= 0x09) & (a <= 0x0D)) | ((a >= 0x1C) & (a <= 0x20))


@inline
def _is_space2(a: int, b: int) -> bool:
    """U+0085 or U+00A0."""
    return (a == 0xC2) & ((b == 0x85) | (b == 0xA0))


@inline
def _is_space3(a: int, b: int, c: int) -> bool:
    """U+2000 to U+200A, U+2028, U+2029, U+202F, U+205F, U+1680 or U+3000."""
    general = (b == 0x80) & ((c <= 0x8A) | (c == 0xA8) | (c == 0xA9) | (c == 0xAF))
    others = ((a == 0xE1) & (b == 0x9A)) | ((a == 0xE3) & (b == 0x80))
    punctuation = (a == 0xE2) & (general | ((b == 0x81) & (c == 0x9F)))
    return punctuation | (others & (c == 0x80))


@inline
def _space_starts(a: int, b: int, c: int) -> bool:
    return _is_space1(a) | _is_space2(a, b) | _is_space3(a, b, c)


@kernel
def _count_block(block: Bytes) -> tuple[int, int]:
    """The characters that start between the margins, and the words that follow a space there."""
    characters = words = np.uint16(0)
    for i in range(len(block) - 2 * _MARGIN):
        a, b, c = block[i], block[i + 1], block[i + 2]
        after_space = _is_space1(c) | _is_space2(b, c) | _is_space3(a, b, c)
        at_space = _space_starts(block[i + 3], block[i + 4], block[i + 5])
        characters = np.uint16(characters + np.uint16(block[i + 3] & 0xC0 != 0x80))
        words = np.uint16(words + np.uint16(after_space & ~at_space))
    return int(characters), int(words)


@kernel
def _count_documents(
    data: Bytes, starts: _Int64s, ends: _Int64s, characters: _Int64s, words: _Int64s
) -> None:
    """Fill `characters` and `words`, reading each document with a margin on both sides.

    The margins may hold any bytes: UTF-8 says where a character starts and ends, so they can never
    complete a space. A document near either end of `data` gets its margins in a copy.
    """
    for document in range(len(starts)):
        start, end = starts[document], ends[document]
        if start == end:
            continue
        if start >= _MARGIN and end + _MARGIN <= len(data):
            text = data[start - _MARGIN : end + _MARGIN]
        else:
            padded = np.zeros(end - start + 2 * _MARGIN, np.uint8)
            copy(padded, _MARGIN, data, start, end - start)
            text = padded
        characters[document] = 1
        words[document] = not _space_starts(text[_MARGIN], text[_MARGIN + 1], text[_MARGIN + 2])
        for at in range(1, end - start, _BLOCK):
            more_characters, more_words = _count_block(text[at : at + _BLOCK + 2 * _MARGIN])
            characters[document] += more_characters
            words[document] += more_words
