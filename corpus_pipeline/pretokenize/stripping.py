"""Removing white space from both ends of each line, as `str.strip` on each would."""

import numpy as np

from corpus_pipeline.compiled.intrinsics import bytes_equal, get, trailing_zeros
from corpus_pipeline.compiled.jit import inline, lean_kernel
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.character_classes import Bytes, code_point
from corpus_pipeline.pretokenize.spans import Offsets, Spans, append_span, found_spans, replaced

# U+3000, the ideographic space, is the last character that Python counts as white space.
_IS_SPACE = np.array([chr(code).isspace() for code in range(0x3002)], np.uint8)


def strip_lines(texts: Texts) -> Texts:
    """Only a line feed ends a line."""
    spans = found_spans(_find_outer_spaces, texts, _IS_SPACE)
    return replaced(texts, spans, Texts.of([""]).take(np.zeros(len(spans), np.int64)))


@lean_kernel
def _find_outer_spaces(
    data: Bytes, starts: Offsets, ends: Offsets, is_space: Bytes, spans: Spans
) -> int:
    """Find the white space at each end of each line, and return the number of spans."""
    count = 0
    for document in range(len(starts)):
        start, end = get(starts, document), get(ends, document)
        while start < end:
            stop = _line_end(data, start, end)
            first = start
            while first < stop and _space_size(data, first, is_space):
                first += _space_size(data, first, is_space)
            last = stop
            while last > first and _space_size(data, _previous(data, last), is_space):
                last = _previous(data, last)
            if first > start:
                count = append_span(spans, count, document, start, first, 0)
            if last < stop:
                count = append_span(spans, count, document, last, stop, 0)
            start = stop + 1
    return count


@inline
def _line_end(data: Bytes, at: int, end: int) -> int:
    while at + 64 <= end:
        line_feeds = bytes_equal(data, at, 10)
        if line_feeds:
            return at + trailing_zeros(line_feeds)
        at += 64
    while at < end and get(data, at) != 10:
        at += 1
    return at


@inline
def _previous(data: Bytes, at: int) -> int:
    """Return where the character that ends at `at` begins."""
    at -= 1
    while get(data, at) & 0xC0 == 0x80:
        at -= 1
    return at


@inline
def _space_size(data: Bytes, at: int, is_space: Bytes) -> int:
    """Return the size of the character at `at` if it is white space, and else 0."""
    raw = get(data, at)
    if raw < 0x80:
        return get(is_space, raw)
    size = 2 + (raw >= 0xE0) + (raw >= 0xF0)
    for i in range(1, size):
        raw |= get(data, at + i) << 8 * i
    return size * get(is_space, min(code_point(raw), len(is_space) - 1))
