"""Pre-tokenize documents, one window of text at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import copy, get, put
from corpus_pipeline.compiled.jit import inline, lean_kernel, read_only
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.boundaries import find_boundaries
from corpus_pipeline.pretokenize.character_classes import Bytes, Offsets, class_table, classify
from corpus_pipeline.pretokenize.junctions import NO_JUNCTIONS, Junctions, split_further
from corpus_pipeline.pretokenize.patterns import Pattern, PatternRules

WINDOW_BYTES = 1 << 18
PADDING = 128  # wide loads and stores may run this far past the last item in use

# Where a window ends inside a document, what follows can still change its last two words.
_UNSETTLED_WORDS = 2
_AHEAD_BYTES = 8192  # how far ahead the source is prefetched
_NO_TABLE = read_only(np.empty(0, np.uint8))


class PreTokens(NamedTuple):
    """Pre-token `i` is `text[offsets[i]:offsets[i + 1]]`, and is never empty. `text` is padded."""

    text: Bytes
    offsets: Offsets
    # For each document that ends in this window, how many of the words come before its end.
    document_ends: Offsets


class TextArrays(NamedTuple):
    """`Texts`, as kernels take them."""

    data: Bytes
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]


def arrays_of(texts: Texts) -> TextArrays:
    return TextArrays(texts.data, read_only(texts.starts), read_only(texts.ends))


@inline
def word_span(offsets: Offsets, word: int) -> tuple[int, int]:
    """Where a word starts, and its size."""
    return get(offsets, word), get(offsets, word + 1) - get(offsets, word)


def scan(texts: Texts, pattern: Pattern) -> Iterator[PreTokens]:
    """Yield all the pre-tokens in order. Each window overwrites the one before it."""
    return _windows(texts, *scanner_tables(pattern))


def scanner_tables(pattern: Pattern) -> tuple[Bytes, PatternRules]:
    """Return the `table` and `rules` with which `fill_window` runs a pattern."""
    if (found := pattern.scannable) is None:
        raise ValueError(f"the compiled scanner cannot run {pattern}")
    table = _NO_TABLE if found.name == "none" else class_table(found.name, found.marks)
    return table, found.rules


def joined(texts: Texts) -> Bytes:
    """All the documents' bytes, end to end."""
    data, at = np.empty(texts.sizes.sum(), np.uint8), 0
    for words in _windows(texts, _NO_TABLE, PatternRules()):
        size = int(words.offsets[-1])
        data[at : at + size] = words.text[:size]
        at += size
    return read_only(data)


def _windows(texts: Texts, table: Bytes, rules: PatternRules) -> Iterator[PreTokens]:
    source = arrays_of(texts)
    document = done = 0
    size = WINDOW_BYTES
    while document < len(texts):
        text, classes = np.empty((2, size + PADDING), np.uint8)
        offsets = np.empty(size + PADDING, np.uint32)
        ends = np.empty(WINDOW_BYTES, np.uint32)
        while document < len(texts):
            words, ended, done = fill_window(
                *source, document, done, table, rules, NO_JUNCTIONS, text, classes, offsets, ends
            )
            if not words and not ended:
                break
            document += ended
            yield PreTokens(text, offsets[: words + 1], ends[:ended])
        size *= 4  # a word is longer than the window


@lean_kernel
def fill_window(
    data: Bytes,
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    first: int,
    done: int,
    table: Bytes,
    rules: PatternRules,
    junctions: Junctions,
    text: Bytes,
    classes: Bytes,
    offsets: Offsets,
    document_ends: Offsets,
) -> tuple[int, int, int]:
    """Copy documents into the window and split them, starting `done` bytes into document `first`.

    A window holds either whole documents or a part of one, which ends at a boundary that later text
    cannot move. With an empty `table`, each document is one pre-token. `junctions` may split
    pre-tokens further. Returns the numbers of pre-tokens, of documents that ended, and of bytes
    done in the next document.
    """
    room = len(text) - PADDING
    words = ended = 0
    put(offsets, 0, 0)
    while first + ended < len(starts) and ended < len(document_ends):
        start, at = get(starts, first + ended) + done, get(offsets, words)
        size = get(ends, first + ended) - start
        fits = at + size <= room
        if not fits:
            if ended or not (len(table) or junctions.everywhere):
                break
            size = room
            while size > room - 3 and get(data, start + size) & 0xC0 == 0x80:
                size -= 1
        copy(text, at, data, start, size)
        put(text, at + size, 0)
        first_word = words
        if len(table):
            classify(text, classes, at, at + size, table)
            later = data[start + _AHEAD_BYTES :]
            words = find_boundaries(text, classes, rules, at + size, offsets, words, later)
            if not fits:
                words = max(words - _UNSETTLED_WORDS, 0)
        elif size:
            words += 1
            put(offsets, words, at + size)
        if len(junctions.bits):
            words = split_further(text, junctions, offsets, first_word, words, classes)
        if not fits:
            words -= len(table) == 0  # the end of the window is no boundary
            done += get(offsets, words)
            break
        put(document_ends, ended, words)
        ended += 1
        done = 0
    return words, ended, done
