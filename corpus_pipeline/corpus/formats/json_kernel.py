"""The compiled reader of JSON Lines: one pass that checks a line and copies out its text.

It accepts only what `json_records.parse_line` accepts, with the same text. It leaves a line that is
invalid or unusual (a repeated key, deep nesting) to that function, which also writes the errors.

On one thread it is 2.4 to 6 times as fast as pyarrow's JSON reader and 4 to 12 times as fast as
orjson (`python -m benchmarks parsing`). Unlike both, it accepts the NaN that Python writes.

Throughout, `at` is the read offset in `data` and `to` is the write offset in `out`. Every string is
decoded at `to`, but only the text advances it, so the next string overwrites any other. `to` never
passes `at`, so 64 spare bytes in `out` let every copy be a wide one.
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
from corpus_pipeline.compiled.jit import inline, lean_kernel

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]

SPARE_BYTES = 64
DOCUMENT, BLANK, UNDECIDED = 0, 1, 2
_FAILED = -1
_MAX_DEPTH = 62  # one bit for each level

_LF, _QUOTE, _BACKSLASH, _COMMA, _COLON, _MINUS, _PLUS, _DOT, _ZERO = b'\n"\\,:-+.0'
_OBJECT, _OBJECT_END, _LIST, _LIST_END, _LETTER_E, _LETTER_U = b"{}[]eu"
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


@lean_kernel
def extract_texts(data: Bytes, field: Bytes, dots: Integers, out: Bytes, rows: Integers) -> None:
    """Fill a row for each line: its verdict, where it starts, and where its text ends in `out`.

    Key `i` of the field's path is `field[dots[i] + 1:dots[i + 1]]`. An undecided line gets as
    much room in `out` as it takes in `data`.
    """
    at = to = 0
    for line in range(len(rows)):
        start, verdict = at, BLANK
        at = _skip_spaces(data, at)
        if _byte(data, at) != _LF:
            at, end = _record(data, at, field, dots, out, to)
            verdict = DOCUMENT
            if at == _FAILED:
                at, verdict = start, UNDECIDED
                while _byte(data, at) != _LF:
                    at += 1
                end = to + at - start
            to = end
        rows[line, 0], rows[line, 1], rows[line, 2] = verdict, start, to
        at += 1


@inline
def _record(
    data: Bytes, at: int, field: Bytes, dots: Integers, out: Bytes, to: int
) -> tuple[int, int]:
    """Parse one record. Return the offsets of the line's end (or _FAILED) and of the text's end.

    Each iteration reads one key or one value. `on_path` is true while the next value is the text
    or an object that leads to it.
    """
    keys = len(dots) - 1
    depth = objects = 0  # bit `d` of `objects` says whether level `d` is an object
    path_depth = found = 0  # open objects on the way to the text; keys of the path seen so far
    wants_key, on_path = False, True
    while True:
        byte = _byte(data, at)
        is_text = on_path and found == keys
        if byte == _QUOTE and (is_text or not on_path):
            at, end = _string(data, at + 1, out, to)
            if at == _FAILED:
                break
            if wants_key:
                if depth == path_depth:
                    on_path = _equal(out, to, end, field, dots[depth - 1] + 1, dots[depth])
                    found += on_path
                    if on_path and found != depth:
                        break
                    if keys > 1 and _equal(out, to, end, field, 0, len(field)):
                        break
                at = _skip_spaces(data, at)
                if _byte(data, at) != _COLON:
                    break
                at, wants_key = _skip_spaces(data, at + 1), False
                continue
            to = end if is_text else to
        elif wants_key or is_text or (on_path and byte != _OBJECT):
            break
        elif byte == _OBJECT or byte == _LIST:  # noqa: SIM109
            if depth == _MAX_DEPTH:
                break
            depth += 1
            path_depth += on_path
            wants_key, on_path = byte == _OBJECT, False
            objects = objects & ~(1 << depth) | wants_key << depth
            at = _skip_spaces(data, at + 1)
            if _byte(data, at) != (_OBJECT_END if wants_key else _LIST_END):
                continue
        else:
            at = _scalar(data, at)
            if at == _FAILED:
                break
        at, on_path = _skip_spaces(data, at), False
        while depth and _byte(data, at) == (_OBJECT_END if objects >> depth & 1 else _LIST_END):
            depth -= 1
            path_depth = min(path_depth, depth)
            at = _skip_spaces(data, at + 1)
        if not depth and found == keys and _byte(data, at) == _LF:
            return at, to
        if not depth or _byte(data, at) != _COMMA:
            break
        at, wants_key = _skip_spaces(data, at + 1), objects >> depth & 1 == 1
    return _FAILED, to


@inline
def _string(data: Bytes, at: int, out: Bytes, to: int) -> tuple[int, int]:
    """Decode from just after an opening quote. Return the new `at` and `to`."""
    while True:
        if at + 96 <= len(data):
            special = bytes_equal(data, at, _QUOTE) | bytes_equal(data, at, _BACKSLASH)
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
        byte = _byte(data, at)
        if byte == _QUOTE:
            return at + 1, to
        if byte == _BACKSLASH:
            byte = get(_ESCAPED, _byte(data, at + 1))
            if not byte:
                at, to = _code_point(data, at, out, to)
                if at == _FAILED:
                    return at, to
                continue
            at += 1
        elif byte < 0x20:
            return _FAILED, to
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
        return _FAILED, to
    if get(_UTF8_TABLE, point):
        return at + 6, _put_utf8(out, to, get(_UTF8_TABLE, point))
    low = _escaped_point(data, at + 6)
    if point >= 0xDC00 or not 0xDC00 <= low < 0xE000:
        return _FAILED, to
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
def _scalar(data: Bytes, at: int) -> int:
    """Skip a number or a literal, including Python's NaN, Infinity and -Infinity."""
    word = load_8_bytes(data, at) if at + 8 <= len(data) else 0
    if word & 0xFFFFFFFF == _TRUE or word & 0xFFFFFFFF == _NULL:
        return at + 4
    if word & 0xFFFFFFFFFF == _FALSE:
        return at + 5
    if word & 0xFFFFFF == _NAN:
        return at + 3
    at += _byte(data, at) == _MINUS
    if at + 8 <= len(data) and load_8_bytes(data, at) == _INFINITY:
        return at + 8
    at = at + 1 if _byte(data, at) == _ZERO else _digits(data, at)
    if at != _FAILED and _byte(data, at) == _DOT:
        at = _digits(data, at + 1)
    if at != _FAILED and _byte(data, at) | 0x20 == _LETTER_E:
        sign = _byte(data, at + 1)
        at = _digits(data, at + 1 + ((sign == _PLUS) | (sign == _MINUS)))
    return at


@inline
def _digits(data: Bytes, start: int) -> int:
    at = start
    while _ZERO <= _byte(data, at) <= _ZERO + 9:
        at += 1
    return at if at > start else _FAILED


@inline
def _equal(
    one: Bytes, start: int, end: int, other: Bytes, other_start: int, other_end: int
) -> bool:
    if end - start != other_end - other_start:
        return False
    while start < end and get(one, start) == get(other, other_start):
        start, other_start = start + 1, other_start + 1
    return start == end


@inline
def _skip_spaces(data: Bytes, at: int) -> int:
    byte = _byte(data, at)
    while (byte == 0x20) | (byte == 0x09) | (byte == 0x0D):
        at += 1
        byte = _byte(data, at)
    return at


@inline
def _byte(data: Bytes, at: int) -> int:
    """The end of the data reads as the end of a line."""
    return get(data, at) if at < len(data) else _LF
