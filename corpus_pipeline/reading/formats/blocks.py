"""Splitting a file of lines into blocks that hold whole records.

The file is a row of windows of BLOCK_BYTES. Each window after the first is split at its first
record boundary, failing that at its first line end, and failing that not at all. A split depends
on its window alone, so a reader that seeks to one window finds the same block as one that streams.
"""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import BinaryIO, NamedTuple

from corpus_pipeline.reading.sources.files import Unreadable

BLOCK_BYTES = 16 << 20
MAX_RECORD_BYTES = 128 << 20
_PEEK_BYTES = 1 << 16

# Returns the offset just after the first boundary in some bytes, or 0. More bytes never move it.
Boundary = Callable[[bytes], int]


class Block(NamedTuple):
    data: bytes
    mid_document: bool  # it begins at a line end inside a document


class LongLine(Unreadable):
    """Raised after the blocks that precede the line; the caller knows its number."""


def too_large(what: str) -> str:
    return (
        f"the {what} is longer than {MAX_RECORD_BYTES >> 20} MiB, the limit for one record. "
        "Split it, or check format. If it is JSON that holds the records, set records_field."
    )


def line_end(window: bytes) -> int:
    return window.find(b"\n") + 1


def no_boundary(window: bytes) -> int:
    return 0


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


def _split(window: bytes, boundary: Boundary) -> tuple[int, bool]:
    """Return where to split a window (0 for nowhere), and whether that is inside a document."""
    offset = boundary(window)
    return (offset, False) if offset else (line_end(window), True)


def stream_blocks(chunks: Iterable[bytes], boundary: Boundary) -> Iterator[Block]:
    """Yield all the blocks of a file; an empty file has one."""
    windows = _windows(chunks)
    held, mid_document = [next(windows).removeprefix(codecs.BOM_UTF8)], False
    for window in windows:
        offset, forced = _split(window, boundary)
        if offset:
            yield from _checked(Block(b"".join([*held, window[:offset]]), mid_document))
            held, mid_document = [window[offset:]], forced
        else:
            held.append(window)
            if len(held) * BLOCK_BYTES > MAX_RECORD_BYTES + 2 * BLOCK_BYTES:
                break
    data = b"".join(held)
    held.clear()
    if data or not mid_document:
        yield from _checked(Block(data, mid_document))


def window_block(stream: BinaryIO, window: int, boundary: Boundary) -> Iterator[Block]:
    """Yield the block that begins in one window of a plain file, if any does."""

    def split_in(index: int) -> tuple[int | None, bool]:
        for size in (min(_PEEK_BYTES, BLOCK_BYTES), BLOCK_BYTES):
            stream.seek(index * BLOCK_BYTES)
            head = stream.read(size)
            offset, forced = _split(head, boundary)
            if offset and (not forced or boundary is no_boundary):
                break
        if not offset and len(head) < BLOCK_BYTES:
            return index * BLOCK_BYTES + len(head), True  # the end of the file
        return (index * BLOCK_BYTES + offset if offset else None), forced

    start, mid_document = split_in(window) if window else (0, False)
    if start is None:
        return
    for index in count(window + 1):
        stop, _ = split_in(index)
        if stop is not None or (index - window) * BLOCK_BYTES > MAX_RECORD_BYTES + BLOCK_BYTES:
            break
    stream.seek(start)
    if data := stream.read((stop or (index + 1) * BLOCK_BYTES) - start):
        data = data if window else data.removeprefix(codecs.BOM_UTF8)
        yield from _checked(Block(data, mid_document))


def _windows(chunks: Iterable[bytes]) -> Iterator[bytes]:
    held: list[bytes] = []
    size = 0
    for chunk in chunks:
        while size + len(chunk) >= BLOCK_BYTES:
            yield b"".join([*held, chunk[: BLOCK_BYTES - size]])
            chunk, held, size = chunk[BLOCK_BYTES - size :], [], 0
        held.append(chunk)
        size += len(chunk)
    yield b"".join(held)


def _checked(block: Block) -> Iterator[Block]:
    """Yield a block, or raise at a line past the limit. Such a line covers the block's middle."""
    data = block.data
    if len(data) > MAX_RECORD_BYTES:
        start = data.rfind(b"\n", 0, len(data) // 2) + 1
        end = data.find(b"\n", start)
        if (end if end >= 0 else len(data)) - start > MAX_RECORD_BYTES:
            if start:
                yield block._replace(data=data[:start])
            raise LongLine(too_large("line"))
    yield block
