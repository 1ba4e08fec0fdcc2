"""Splitting a file of lines into blocks that hold whole records.

The file is a row of windows of BLOCK_BYTES. Each window after the first is split at its first
record boundary, failing that at its first line end, and failing that not at all. A split depends
on its window alone, so a reader that seeks to one window finds the same block as one that streams.
"""

import codecs
import math
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from corpus_pipeline.reading.sources.files import Unreadable

BLOCK_BYTES = 16 << 20
MAX_RECORD_BYTES = 128 << 20
_PEEK_BYTES = 1 << 16

# Returns the offset just after the first boundary in some bytes, or 0. More bytes never move it.
# None stands for a file that is one document.
Boundary = Callable[[bytes], int] | None
Read = Callable[[int, int], bytes]  # takes an offset and a number of bytes


class Block(NamedTuple):
    data: bytes
    mid_document: bool  # it begins at a line end inside a document


def too_large(what: str) -> str:
    return (
        f"the {what} is longer than {MAX_RECORD_BYTES >> 20} MiB, the limit for one record. "
        "Split it, or check format. If it is JSON that holds the records, set records_field."
    )


def line_end(window: bytes) -> int:
    return window.find(b"\n") + 1


def blank_line(window: bytes) -> int:
    match = re.search(rb"\n[ \t\r\v\f]*+\n", window)
    return match.end() if match else 0


def after_separator(separator: bytes, any_newline: bool) -> Boundary:
    source = re.escape(separator)
    if any_newline:
        source = source.replace(re.escape(b"\n"), rb"(?:\r\n|\n|\r(?=[^\n]))")
    pattern = re.compile(source)

    def boundary(window: bytes) -> int:
        # Whether a match counts when an earlier one overlaps it (`==` in `===`) depends on what
        # came before the window, so only a match that nothing overlaps is safe.
        position, clear_from = 0, 2 * len(separator)
        while match := pattern.search(window, position):
            if match.start() >= clear_from:
                return match.end()
            position, clear_from = match.start() + 1, max(clear_from, match.end())
        return 0

    return boundary


def stream_blocks(chunks: Iterator[bytes], boundary: Boundary) -> Iterator[Block]:
    """Yield all the blocks of a stream. It is held from the current window on.

    It is read in whole windows. Under a budget a manifest has the digest of what was read, so any
    other amount would look like a changed input to `rerun`.
    """
    held, size = bytearray(), BLOCK_BYTES

    def read(start: int, count: int) -> bytes:
        start -= window * size
        end = math.ceil((start + count) / size) * size
        while len(held) < end and (chunk := next(chunks, None)) is not None:
            held.extend(chunk)
        return bytes(memoryview(held)[start : start + count])

    window = 0
    while held or not window:
        yield from window_block(read, window, boundary)
        del held[:size]
        window += 1


def window_block(read: Read, window: int, boundary: Boundary) -> Iterator[Block]:
    """Yield the block that begins in one window, if any does. An empty file has one block."""
    size = BLOCK_BYTES

    def split_in(index: int) -> tuple[int | None, bool]:
        """Return where a window is split, and whether that is inside a document."""
        for count in (min(_PEEK_BYTES, size), size):
            head = read(index * size, count)
            if offset := (boundary or line_end)(head):
                return index * size + offset, not boundary
        if offset := line_end(head):
            return index * size + offset, True
        return index * size + len(head) if len(head) < size else None, True

    start, mid_document = split_in(window) if window else (0, False)
    if start is None:
        return
    last = window + 3 + MAX_RECORD_BYTES // size  # a line that reaches this one is past the limit
    stops = (split_in(index)[0] for index in range(window + 1, last))
    data = read(start, next(filter(None, stops), last * size) - start)
    if len(data) > MAX_RECORD_BYTES:  # a line past the limit would cover the block's middle
        line = data.rfind(b"\n", 0, len(data) // 2) + 1
        if (data.find(b"\n", line) + 1 or len(data)) - line > MAX_RECORD_BYTES + 1:
            yield from [Block(data[:line], mid_document)] if line else ()
            raise Unreadable(too_large("line"), 1)  # the caller adds the lines that it has got
    if data or not window:
        yield Block(data if window else data.removeprefix(codecs.BOM_UTF8), mid_document)
