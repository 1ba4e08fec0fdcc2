"""Compiled steps: checking UTF-8 and counting lines."""

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import bytes_at_least, bytes_equal, count_ones
from corpus_pipeline.compiled.jit import lean_kernel
from corpus_pipeline.corpus.texts import Texts

Bytes = NDArray[np.uint8]

# A step loads 64 bytes and checks the last 61, since each depends on the three before it.
_STEP = 61
_MIN_BYTES = 1 << 17  # a run that has only less need not load compiled code
_CHECKED = -8  # a mask without the lowest three bits


def scan_text(data: bytes | memoryview) -> tuple[bool, int]:
    """Return whether the bytes are valid UTF-8, and how many line feeds they hold."""
    if len(data) < _MIN_BYTES:
        return _first_error(data) is None, bytes(data).count(b"\n")
    done = max(len(data) - 3, 0) // _STEP * _STEP
    # Padded copies cover what the steps leave out: the first three bytes, and the last few.
    head, tail = (b" " * _STEP + data[:3]).ljust(64), bytes(data[done:]).ljust(64 + _STEP)
    scans = [_scan(np.frombuffer(part, np.uint8)) for part in (head, data, tail)]
    return not any(errors for errors, _ in scans), sum(line_ends for _, line_ends in scans)


def invalid_documents(texts: Texts) -> dict[int, int]:
    """Map the index of each document that is not UTF-8 to the offset of its first error."""
    edges = np.concatenate([texts.starts, texts.ends])
    splits_a_character = texts.data[edges[edges < len(texts.data)]] & 0xC0 == 0x80
    if scan_text(texts.data.data)[0] and not splits_a_character.any():
        return {}
    errors = enumerate(map(_first_error, texts.views()))
    return {index: offset for index, offset in errors if offset is not None}


def _first_error(data: bytes | memoryview) -> int | None:
    try:
        str(data, "utf-8")
    except UnicodeDecodeError as error:
        return error.start
    return None


@lean_kernel
def _scan(data: Bytes) -> tuple[int, int]:
    """Return a mask that is 0 for valid UTF-8, and the number of line feeds.

    Each mask has one bit for each of 64 bytes. A lead byte of an n-byte character expects n - 1
    continuation bytes, so shifting the lead bytes' masks must yield exactly the continuation bytes'
    mask. The remaining tests rule out overlong forms, surrogates and values past U+10FFFF.
    """
    errors = line_ends = 0
    for at in range(0, len(data) - 63, _STEP):
        line_ends += count_ones(bytes_equal(data, at, 10) & _CHECKED)
        high = bytes_at_least(data, at, 0x80)
        if not high:
            continue
        lead, lead_4 = bytes_at_least(data, at, 0xC0), bytes_at_least(data, at, 0xF0)
        expected = lead << 1 | bytes_at_least(data, at, 0xE0) << 2 | lead_4 << 3
        wrong = expected ^ (high & ~lead)
        from_a0 = bytes_at_least(data, at, 0xA0)
        wrong |= lead & ~bytes_at_least(data, at, 0xC2)  # overlong
        wrong |= bytes_equal(data, at, 0xE0) << 1 & ~from_a0  # overlong
        wrong |= bytes_equal(data, at, 0xED) << 1 & from_a0  # a surrogate
        if lead_4:
            from_90 = bytes_at_least(data, at, 0x90)
            wrong |= bytes_equal(data, at, 0xF0) << 1 & ~from_90  # overlong
            wrong |= bytes_equal(data, at, 0xF4) << 1 & from_90  # past U+10FFFF
            wrong |= bytes_at_least(data, at, 0xF5)
        errors |= wrong & _CHECKED
    return errors, line_ends
