"""Finding and removing the lines of documents. Only a line feed ends a line."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import bytes_equal, get, put, trailing_zeros
from corpus_pipeline.compiled.jit import inline, lean_kernel, read_only
from corpus_pipeline.corpus.excerpts import Ranges
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.curation.characters import CODE_POINTS, having, read_character

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.int64]

_LINE_FEED, _CARRIAGE_RETURN, _BLANK = b"\n\r "
_LIKELY_LINE_BYTES = 16  # at least; shorter lines take a second pass
_LETTER, _SPACE = 1, 2


class Lines(NamedTuple):
    """The lines with a letter, without the white space at their ends.

    Document `i` has the lines `offsets[i]:offsets[i + 1]`, whose bytes count from its own start.
    """

    starts: NDArray[np.uint32]
    ends: NDArray[np.uint32]
    offsets: Offsets

    def within(self, texts: Texts) -> Texts:
        """Each line as a text of its own."""
        documents = np.repeat(texts.starts, np.diff(self.offsets))
        return Texts(texts.data, documents + self.starts, documents + self.ends)


def find_lines(texts: Texts) -> Lines:
    offsets = np.zeros(len(texts) + 1, np.int64)
    starts, ends = np.empty((2, int(texts.sizes.sum()) // _LIKELY_LINE_BYTES), np.uint32)
    while (count := _find(*_arrays(texts), _flags(), Lines(starts, ends, offsets))) > len(starts):
        starts, ends = np.empty((2, count), np.uint32)
    return Lines(starts[:count], ends[:count], offsets)


def ranges_without(texts: Texts, lines: Lines, removed: NDArray[np.bool_]) -> Ranges:
    """Return what remains without these lines, each of which takes its line end with it.

    A last line takes the line end before it.
    """
    ranges = np.empty((3, len(texts) + np.count_nonzero(removed)), np.uint32)
    return ranges[:, : _remaining(*_arrays(texts), lines, removed, ranges)]


@cache
def _flags() -> Bytes:
    table = np.zeros(CODE_POINTS, np.uint8)
    table[having(r"\p{L}")], table[having(r"\s")] = _LETTER, _SPACE
    return read_only(table)


def _arrays(texts: Texts) -> tuple[Bytes, Offsets, Offsets]:
    return read_only(texts.data), read_only(texts.starts), read_only(texts.ends)


@lean_kernel
def _find(data: Bytes, starts: Offsets, ends: Offsets, table: Bytes, lines: Lines) -> int:
    """Return the number of lines, and write as many as there is room for."""
    count = 0
    for document in range(len(starts)):
        at, end = starts[document], ends[document]
        while at < end:
            line_end = _line_end(data, at, end)
            if at + 64 <= len(data):  # indentation, without a branch for each space
                at += trailing_zeros(~bytes_equal(data, at, _BLANK))
            first = _skip(data, at, line_end, table, _SPACE, _SPACE)
            if _skip(data, first, line_end, table, _LETTER, 0) < line_end:
                if count < len(lines.starts):
                    put(lines.starts, count, first - starts[document])
                    put(lines.ends, count, _before_spaces(data, line_end, table) - starts[document])
                count += 1
            at = line_end + 1
        put(lines.offsets, document + 1, count)
    return count


@inline
def _line_end(data: Bytes, at: int, end: int) -> int:
    while at < end and at + 64 <= len(data):
        found = bytes_equal(data, at, _LINE_FEED)
        if found:
            return min(at + trailing_zeros(found), end)
        at += 64
    while at < end and get(data, at) != _LINE_FEED:
        at += 1
    return min(at, end)


@inline
def _skip(data: Bytes, at: int, end: int, table: Bytes, flag: int, value: int) -> int:
    """Pass the characters in whose entry `flag` has this value."""
    while at < end:
        code, after = read_character(data, at)
        if get(table, code) & flag != value:
            break
        at = after
    return at


@inline
def _before_spaces(data: Bytes, end: int, table: Bytes) -> int:
    """Go back over white space. A letter lies before `end`, so this stops."""
    while True:
        at = end - 1
        while get(data, at) & 0xC0 == 0x80:
            at -= 1
        if not get(table, read_character(data, at)[0]) & _SPACE:
            return end
        end = at


@lean_kernel
def _remaining(
    data: Bytes,
    starts: Offsets,
    ends: Offsets,
    lines: Lines,
    removed: NDArray[np.bool_],
    ranges: Ranges,
) -> int:
    """Write the ranges, and return their number.

    All of the document before `at` is in a range or removed. Past its end, a last line is gone.
    """
    count = 0
    for document in range(len(starts)):
        start, end, before = starts[document], ends[document], count
        at = start
        for line in range(lines.offsets[document], lines.offsets[document + 1]):
            if removed[line]:
                line_start = start + get(lines.starts, line)
                while line_start > at and get(data, line_start - 1) != _LINE_FEED:
                    line_start -= 1
                count = _append(ranges, count, document, at - start, line_start - start)
                at = _line_end(data, start + get(lines.ends, line), end) + 1
        count = _append(ranges, count, document, at - start, end - start)
        if at > end and count > before:
            feed = start + ranges[2, count - 1] - 1
            has_return = feed > start and get(data, feed - 1) == _CARRIAGE_RETURN
            ranges[2, count - 1] -= 2 if has_return else 1
    return count


@inline
def _append(ranges: Ranges, count: int, document: int, start: int, end: int) -> int:
    """Add a range unless it is empty, and return the new count."""
    if start >= end:
        return count
    ranges[0, count], ranges[1, count], ranges[2, count] = document, start, end
    return count + 1
