"""Compiled helpers that read one JSON string, number or literal, for `kernel`.

Each takes the offset `at` in `data`, and returns the offset after what it read, or FAILED.
"""

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import (
    bytes_at_least,
    bytes_equal,
    copy_32_bytes,
    get,
    load_8_bytes,
    put,
    trailing_zeros,
)
from corpus_pipeline.compiled.jit import inline

Bytes = NDArray[np.uint8]

FAILED = -1
LF, QUOTE, _BACKSLASH, MINUS, _PLUS, _DOT, _ZERO, _LETTER_E, _LETTER_U = b'\n"\\-+.0eu'
_BACKSLASH_U, _TRUE, _NULL, _FALSE, _NAN, _INFINITY = (
    int.from_bytes(word, "little")
    for word in (b"\\u", b"true", b"null", b"false", b"NaN", b"Infinity")
)

_ESCAPED = np.zeros(256, np.uint8)
_ESCAPED[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_NOT_HEX = 1 << 16


def _hex_pairs() -> NDArray[np.uint32]:
    """The value of two hex digits, indexed by their bytes as a little-endian number."""
    digits = np.full(256, _NOT_HEX, np.uint32)
    digits[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]
    return (digits << 4 | digits[:, None]).ravel().astype(np.uint32)


def _utf8_table() -> NDArray[np.uint32]:
    """Each 16-bit code point's UTF-8, with its length as the top byte; 0 for a surrogate."""
    point = np.arange(1 << 16, dtype=np.uint32)
    last = 0x80 | point & 0x3F
    two = 0xC0 | point >> 6 | last << 8 | 2 << 24
    three = 0xE0 | point >> 12 | (0x80 | point >> 6 & 0x3F) << 8 | last << 16 | 3 << 24
    ranges = [point < 0x80, point < 0x800, point >> 11 != 0xD800 >> 11]
    return np.select(ranges, [point | 1 << 24, two, three]).astype(np.uint32)


_HEX_PAIRS, _UTF8_TABLE = _hex_pairs(), _utf8_table()


@inline
def read_string(data: Bytes, at: int, out: Bytes, to: int) -> tuple[int, int]:
    """Decode from just after an opening quote. Return the new `at` and `to`."""
    while True:
        if at + 96 <= len(data):
            special = bytes_equal(data, at, QUOTE) | bytes_equal(data, at, _BACKSLASH)
            special |= ~bytes_at_least(data, at, 0x20)
            copy_32_bytes(out, to, data, at)
            copy_32_bytes(out, to + 32, data, at + 32)
            if not special:
                at, to = at + 64, to + 64
                continue
            plain = trailing_zeros(special)
            at, to = at + plain, to + plain
            if get(data, at + 1) == _LETTER_U:
                after, to = _code_points(data, at, at - plain, special, out, to)
                if after > at:
                    at = after
                    continue
        byte = byte_at(data, at)
        if byte == QUOTE:
            return at + 1, to
        if byte == _BACKSLASH:
            byte = get(_ESCAPED, byte_at(data, at + 1))
            if not byte:
                at, to = _code_point(data, at, out, to)
                if at == FAILED:
                    return at, to
                continue
            at += 1
        elif byte < 0x20:
            return FAILED, to
        put(out, to, byte)
        at, to = at + 1, to + 1


@inline
def _code_points(
    data: Bytes, at: int, start: int, escapes: int, out: Bytes, to: int
) -> tuple[int, int]:
    """Decode the `\\uXXXX` at `start` plus each set bit of `escapes`, until one is anything else.

    Text between them is copied without a test, since a branch for each space is mispredicted.
    """
    while escapes:
        escape = start + trailing_zeros(escapes)
        word = load_8_bytes(data, escape)
        point = _hex(word)
        form = get(_UTF8_TABLE, point & 0xFFFF)
        if word & 0xFFFF != _BACKSLASH_U or point >= _NOT_HEX or not form or escape - at > 32:
            break
        copy_32_bytes(out, to, data, at)
        to = _put_utf8(out, to + escape - at, form)
        at, escapes = escape + 6, escapes & escapes - 1
    return at, to


@inline
def _code_point(data: Bytes, at: int, out: Bytes, to: int) -> tuple[int, int]:
    """Decode one `\\uXXXX`, or a surrogate pair."""
    point = _escaped_point(data, at)
    if point >= _NOT_HEX:
        return FAILED, to
    if get(_UTF8_TABLE, point):
        return at + 6, _put_utf8(out, to, get(_UTF8_TABLE, point))
    low = _escaped_point(data, at + 6)
    if point >= 0xDC00 or not 0xDC00 <= low < 0xE000:
        return FAILED, to
    point = 0x10000 + ((point & 0x3FF) << 10 | low & 0x3FF)
    put(out, to, 0xF0 | point >> 18)
    put(out, to + 1, 0x80 | point >> 12 & 0x3F)
    put(out, to + 2, 0x80 | point >> 6 & 0x3F)
    put(out, to + 3, 0x80 | point & 0x3F)
    return at + 12, to + 4


@inline
def _escaped_point(data: Bytes, at: int) -> int:
    word = load_8_bytes(data, at) if at + 8 <= len(data) else 0
    return _hex(word) if word & 0xFFFF == _BACKSLASH_U else _NOT_HEX


@inline
def _put_utf8(out: Bytes, to: int, form: int) -> int:
    put(out, to, form)  # LLVM joins the four into one store
    put(out, to + 1, form >> 8)
    put(out, to + 2, form >> 16)
    put(out, to + 3, form >> 24)
    return to + (form >> 24)


@inline
def _hex(word: int) -> int:
    """The number in hex digits 2 to 5 of a word, or at least _NOT_HEX."""
    return get(_HEX_PAIRS, word >> 16 & 0xFFFF) << 8 | get(_HEX_PAIRS, word >> 32 & 0xFFFF)


@inline
def skip_scalar(data: Bytes, at: int) -> int:
    """Skip a number or a literal, including Python's NaN, Infinity and -Infinity."""
    word = load_8_bytes(data, at) if at + 8 <= len(data) else 0
    if word & 0xFFFFFFFF == _TRUE or word & 0xFFFFFFFF == _NULL:
        return at + 4
    if word & 0xFFFFFFFFFF == _FALSE:
        return at + 5
    if word & 0xFFFFFF == _NAN:
        return at + 3
    at += byte_at(data, at) == MINUS
    if at + 8 <= len(data) and load_8_bytes(data, at) == _INFINITY:
        return at + 8
    at = at + 1 if byte_at(data, at) == _ZERO else skip_digits(data, at)
    if at != FAILED and byte_at(data, at) == _DOT:
        at = skip_digits(data, at + 1)
    if at != FAILED and byte_at(data, at) | 0x20 == _LETTER_E:
        sign = byte_at(data, at + 1)
        at = skip_digits(data, at + 1 + ((sign == _PLUS) | (sign == MINUS)))
    return at


@inline
def skip_digits(data: Bytes, start: int) -> int:
    at = start
    while _ZERO <= byte_at(data, at) <= _ZERO + 9:
        at += 1
    return at if at > start else FAILED


@inline
def skip_spaces(data: Bytes, at: int) -> int:
    byte = byte_at(data, at)
    while (byte == 0x20) | (byte == 0x09) | (byte == 0x0D):
        at += 1
        byte = byte_at(data, at)
    return at


@inline
def byte_at(data: Bytes, at: int) -> int:
    """The end of the data reads as the end of a line."""
    return get(data, at) if at < len(data) else LF
