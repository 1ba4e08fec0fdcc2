"""Cut documents into words, a window of text at a time."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import copy, get, put
from corpus_pipeline.compiled.jit import inline, lean_kernel, read_only
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.corpus.user_regex import compile_regex, finditer_limited
from corpus_pipeline.pretokenize.boundaries import RULES, PatternRules, cut_words
from corpus_pipeline.pretokenize.character_classes import Bytes, class_table, classify
from corpus_pipeline.pretokenize.patterns import Pattern

WINDOW_BYTES = 1 << 18
PADDING = 128  # wide loads and stores may run this far past the last item in use

# Where a window ends inside a document, what follows can still change its last two words.
_UNSETTLED_WORDS = 2
_NO_TABLE = read_only(np.empty(0, np.uint8))


class PreTokens(NamedTuple):
    """Word `i` is `text[offsets[i]:offsets[i + 1]]`, and is never empty. `text` is padded."""

    text: Bytes
    offsets: NDArray[np.uint32]
    # For each document that ends in this window, how many of the words come before its end.
    document_ends: NDArray[np.uint32]

    @property
    def borders(self) -> NDArray[np.uint32]:
        return self.offsets


@inline
def word_span(offsets: NDArray[np.uint32], word: int) -> tuple[int, int]:
    """Where a word starts, and its size."""
    return get(offsets, word), get(offsets, word + 1) - get(offsets, word)


def scan(texts: Texts, pattern: Pattern, rules: PatternRules | None = None) -> Iterator[PreTokens]:
    """All the words in order. Each window overwrites the one before it.

    `rules` stands in for a named pattern's own.
    """
    if pattern.name == "regex":
        return _scan_by_regex(texts, pattern)
    if pattern.name == "none":
        return _windows(texts, _NO_TABLE, PatternRules())
    return _windows(texts, class_table(pattern.name), rules or RULES[pattern.name])


def split_words(texts: Texts, pattern: Pattern) -> Texts:
    """The words of all the documents, in order."""
    sizes = [np.diff(words.offsets) for words in scan(texts, pattern)]
    offsets = np.concatenate([np.zeros(1, np.int64), *sizes]).cumsum()
    return Texts(joined(texts), offsets[:-1], offsets[1:])


def joined(texts: Texts) -> Bytes:
    """All the documents' bytes, end to end."""
    data, at = np.empty(texts.sizes.sum(), np.uint8), 0
    for words in _windows(texts, _NO_TABLE, PatternRules()):
        size = int(words.offsets[-1])
        data[at : at + size] = words.text[:size]
        at += size
    return read_only(data)


def _windows(texts: Texts, table: Bytes, rules: PatternRules) -> Iterator[PreTokens]:
    source = read_only(texts.data), read_only(texts.starts), read_only(texts.ends)
    document = done = 0
    size = WINDOW_BYTES
    while document < len(texts):
        text, classes = np.empty((2, size + PADDING), np.uint8)
        offsets = np.empty(size + PADDING, np.uint32)
        ends = np.empty(WINDOW_BYTES, np.uint32)
        while document < len(texts):
            words, ended, done = _fill(
                *source, document, done, table, rules, text, classes, offsets, ends
            )
            if not words and not ended:
                break
            document += ended
            yield PreTokens(text, offsets[: words + 1], ends[:ended])
        size *= 4  # a word is longer than the window


@lean_kernel
def _fill(
    data: Bytes,
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    first: int,
    done: int,
    table: Bytes,
    rules: PatternRules,
    text: Bytes,
    classes: Bytes,
    offsets: NDArray[np.uint32],
    document_ends: NDArray[np.uint32],
) -> tuple[int, int, int]:
    """Copy and cut documents, from `done` bytes into the `first`, until the window is full.

    Gives the number of words, of documents that ended, and of bytes done of the next one.
    """
    room = len(text) - PADDING
    words = ended = 0
    put(offsets, 0, 0)
    while first + ended < len(starts) and ended < len(document_ends):
        start, at = get(starts, first + ended) + done, get(offsets, words)
        size = get(ends, first + ended) - start
        fits = at + size <= room
        if not fits:
            if ended or len(table) == 0:
                break
            size = room
            while size > room - 3 and get(data, start + size) & 0xC0 == 0x80:
                size -= 1
        copy(text, at, data, start, size)
        put(text, at + size, 0)
        if len(table):
            classify(text, classes, at, at + size, table)
            words = cut_words(text, classes, rules, at + size, offsets, words)
        elif size:
            words += 1
            put(offsets, words, at + size)
        if not fits:
            words = max(words - _UNSETTLED_WORDS, 0)
            done += get(offsets, words)
            break
        put(document_ends, ended, words)
        ended += 1
        done = 0
    return words, ended, done


def _scan_by_regex(texts: Texts, pattern: Pattern) -> Iterator[PreTokens]:
    """Text between matches is kept, as words of its own."""
    compiled = compile_regex(pattern.regex or "")
    words: list[bytes] = []
    ends: list[int] = []
    size = 0
    for number, view in enumerate(texts.views(), 1):
        document = str(view, "utf-8")
        cuts = [cut for match in finditer_limited(compiled, document) for cut in match.span()]
        words += [document[a:b].encode() for a, b in pairwise([0, *cuts, len(document)]) if a < b]
        ends.append(len(words))
        size += len(view)
        if size >= WINDOW_BYTES or number == len(texts):
            text = np.frombuffer(bytearray().join([*words, bytes(PADDING)]), np.uint8)
            offsets = np.cumsum([0, *map(len, words)], dtype=np.uint32)
            yield PreTokens(text, offsets, np.array(ends, np.uint32))
            words, ends, size = [], [], 0
