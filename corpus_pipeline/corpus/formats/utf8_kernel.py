"""Compiled steps for large blocks: checking UTF-8, counting lines, and closing gaps."""

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import bytes_at_least, bytes_equal, copy, count_ones
from corpus_pipeline.compiled.jit import lean_kernel
from corpus_pipeline.corpus.texts import Texts

# A step looks at 64 bytes and judges the last 61, whose three forerunners it thus has in view.
_STEP = 61
_JUDGED = -8


def scan_text(data: bytes) -> tuple[bool, int]:
    """Whether the bytes are valid UTF-8, and how many line feeds they hold."""
    done = max(len(data) - 3, 0) // _STEP * _STEP
    # Padded copies cover what the steps leave out: the first three bytes, and the last few.
    head, tail = (b" " * _STEP + data[:3]).ljust(64), data[done:].ljust(64 + _STEP)
    scans = [_scan(np.frombuffer(part, np.uint8)) for part in (head, data, tail)]
    return not any(faults for faults, _ in scans), sum(line_ends for _, line_ends in scans)


def packed(texts: Texts) -> Texts:
    """The same documents with no gaps, so that they can be written in one go."""
    ends = texts.sizes.cumsum()
    data = np.empty(texts.sizes.sum(), np.uint8)
    _pack(texts.data, texts.starts, ends, data)
    data.flags.writeable = False
    return Texts(data, ends - texts.sizes, ends)


@lean_kernel
def _pack(
    data: NDArray[np.uint8],
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    out: NDArray[np.uint8],
) -> None:
    to = 0
    for i in range(len(starts)):
        copy(out, to, data, starts[i], ends[i] - to)
        to = ends[i]


@lean_kernel
def _scan(data: NDArray[np.uint8]) -> tuple[int, int]:
    """A byte must be a continuation byte exactly if a lead byte before it asks for one."""
    faults = line_ends = 0
    for at in range(0, len(data) - 63, _STEP):
        line_ends += count_ones(bytes_equal(data, at, 10) & _JUDGED)
        high = bytes_at_least(data, at, 0x80)
        if not high:
            continue
        lead, of_4 = bytes_at_least(data, at, 0xC0), bytes_at_least(data, at, 0xF0)
        asked = lead << 1 | bytes_at_least(data, at, 0xE0) << 2 | of_4 << 3
        wrong = asked ^ (high & ~lead)
        from_a0 = bytes_at_least(data, at, 0xA0)
        wrong |= lead & ~bytes_at_least(data, at, 0xC2)  # overlong
        wrong |= bytes_equal(data, at, 0xE0) << 1 & ~from_a0  # overlong
        wrong |= bytes_equal(data, at, 0xED) << 1 & from_a0  # a surrogate
        if of_4:
            from_90 = bytes_at_least(data, at, 0x90)
            wrong |= bytes_equal(data, at, 0xF0) << 1 & ~from_90  # overlong
            wrong |= bytes_equal(data, at, 0xF4) << 1 & from_90  # past U+10FFFF
            wrong |= bytes_at_least(data, at, 0xF5)
        faults |= wrong & _JUDGED
    return faults, line_ends
