"""The compiled reader of JSON Lines: one pass that checks a line and copies out its text.

It accepts only what `json.records.parse_line` accepts, with the same text. It leaves a line that is
invalid or unusual (a repeated key, deep nesting) to that function, which also writes the errors.

On one thread it is 1.6 to 6 times as fast as pyarrow's JSON reader and 4 to 12 times as fast as
orjson (`python -m benchmarks parsing`). Unlike both, it accepts the NaN that Python writes.

Throughout, `at` is the read offset in `data` and `to` is the write offset in `out`. Every string is
decoded at `to`, but only text advances it, so the next string overwrites any other. A pass over a
line writes no more than it reads, separators aside, and 64 spare bytes make wide copies safe.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import copy, get, prefetch, put, trailing_zeros
from corpus_pipeline.compiled.jit import inline, lean_kernel
from corpus_pipeline.reading.formats import kept_values as kinds
from corpus_pipeline.reading.formats.json.tokens import (
    FAILED,
    LF,
    MINUS,
    QUOTE,
    Bytes,
    byte_at,
    read_string,
    skip_digits,
    skip_scalar,
    skip_spaces,
)
from corpus_pipeline.reading.formats.options import ReadOptions

Integers = NDArray[np.int64]

SPARE_BYTES = 64
DOCUMENT, BLANK, UNDECIDED = 0, 1, 2
MAX_DEPTH = 62  # one bit for each level

_OBJECT, _OBJECT_END, _LIST, _LIST_END, _COMMA, _COLON, _DOT = b"{}[],:."
_LETTER_F, _LETTER_N, _LETTER_T = b"fnt"


class Paths(NamedTuple):
    names: Bytes  # a row for each text field, then each kept field: its path, a dot, and zeros
    text_fields: int
    separator: Bytes


def paths_of(options: ReadOptions) -> Paths | None:
    """Return None if the fields are too many for the kernel's masks, or too odd for its rows."""
    fields = (*options.text_fields, *options.keep_fields)
    if len(fields) > 62 or "\0" in "".join(fields):
        return None
    names = np.array([field.encode(errors="surrogatepass") + b".\0" for field in fields])
    separator = np.frombuffer(options.text_separator.encode(), np.uint8)
    return Paths(names.view(np.uint8).reshape(len(fields), -1), len(options.text_fields), separator)


@lean_kernel
def extract_texts(
    data: Bytes,
    paths: Paths,
    stack: Integers,
    out: Bytes,
    rows: Integers,
    kept: Integers,
    items: Integers,
) -> int:
    """Fill a row for each line: its verdict, where it starts, and where its text ends in `out`.

    A line is parsed once for each text field, which puts their strings in the fields' order.
    `kept[column, line]` gets the offset of a kept value in `data`. `stack` is scratch space.
    `items[line]` counts the items of lists on the text's paths, and those with text.
    Returns a mask of the text fields that held any text.
    """
    at = to = used_fields = 0
    for line in range(len(rows)):
        start, verdict = at, BLANK
        first = at = skip_spaces(data, at)
        if byte_at(data, at) != LF:
            end, strings, used = to, 0, 0
            for field in range(paths.text_fields):
                before = end
                at, end, found, listed, filled = _record(
                    data, first, paths, field, stack, out, to, end, kept, line
                )
                if listed:
                    items[line, 0] += listed
                    items[line, 1] += filled
                strings, used = strings + found, used | (end > before) << field
                if at == FAILED:
                    break
            if at == FAILED or not strings:
                at, verdict = start, UNDECIDED
                while byte_at(data, at) != LF:
                    at += 1
            else:
                to, verdict, used_fields = end, DOCUMENT, used_fields | used
        rows[line, 0], rows[line, 1], rows[line, 2] = verdict, start, to
        at += 1
    return used_fields


@inline
def _record(
    data: Bytes,
    at: int,
    paths: Paths,
    field: int,
    stack: Integers,
    out: Bytes,
    text_start: int,
    to: int,
    kept: Integers,
    line: int,
) -> tuple[int, int, int, int, int]:
    """Parse one record, and append the strings of one text field to `out[text_start:to]`.

    Returns the offset of the line's end (or FAILED), the new `to`, and the numbers of strings, of
    items in the first list that the path goes through, and of those with text.
    Each iteration reads one key or one value. The next value lies on the paths of the fields in
    the mask `fields`, at `offset` in their names, and those in `ends` end there. `stack[depth]`
    holds these for the innermost open object or list, and the fields that its keys have led to.
    """
    if byte_at(data, at) != _OBJECT:
        return FAILED, to, 0, 0, 0
    depth = strings = items = filled = last_filled = 0
    lists = 0  # bit `d` is set if level `d` is open and is a list
    fields, ends, offset, wants_key = (1 << len(paths.names)) - 1, 0, 0, False
    while True:
        byte = byte_at(data, at)
        is_text = False
        if fields and not wants_key:
            ends_here, leads_on = ends >> field & 1 == 1, fields >> field & 1 == 1
            is_text = byte == QUOTE and (ends_here or (leads_on and lists != 0))
            items += leads_on and not ends_here and lists == 1 << depth
            if ends_here and not (is_text or byte == _LIST or byte == _LETTER_N):  # noqa: SIM109
                break
            if byte == _LIST and fields >> paths.text_fields:
                break
            if ends >> paths.text_fields:
                kept[trailing_zeros(ends >> paths.text_fields), line] = at
        if byte == QUOTE:
            start = to
            if is_text and to > text_start:
                for i in range(len(paths.separator)):
                    put(out, to + i, get(paths.separator, i))
                start += len(paths.separator)
            at, end = read_string(data, at + 1, out, start)
            if at == FAILED:
                break
            if wants_key:
                offset = stack[depth, 2]
                fields, ends = _matching(paths.names, stack[depth, 0], offset, out, start, end)
                at, offset = skip_spaces(data, at), offset + end - start + 1
                if byte_at(data, at) != _COLON or fields == FAILED or fields & stack[depth, 3]:
                    break
                stack[depth, 3] |= fields
                at, wants_key = skip_spaces(data, at + 1), False
                continue
            if end > start and fields != ends and get(out, start) | 0x20 == _OBJECT:
                break  # the string begins with a brace or a bracket, so a path may go on into it
            strings += is_text
            if is_text and end > start:
                to, filled, last_filled = end, filled + (items > last_filled), items
        elif wants_key:
            break
        elif byte == _OBJECT or byte == _LIST:  # noqa: SIM109
            if depth == MAX_DEPTH:
                break
            depth, wants_key = depth + 1, byte == _OBJECT
            stack[depth, 0], stack[depth, 1] = fields, ends
            stack[depth, 2], stack[depth, 3] = offset, 0
            lists |= (byte == _LIST) << depth
            at = skip_spaces(data, at + 1)
            if byte_at(data, at) != (_OBJECT_END if wants_key else _LIST_END):
                continue
        else:
            at = skip_scalar(data, at)
            if at == FAILED:
                break
        at = skip_spaces(data, at)
        while depth and byte_at(data, at) == (_LIST_END if lists >> depth & 1 else _OBJECT_END):
            lists &= ~(1 << depth)
            depth -= 1
            at = skip_spaces(data, at + 1)
        if not depth and byte_at(data, at) == LF:
            return at, to, strings, items, filled
        if not depth or byte_at(data, at) != _COMMA:
            break
        fields, ends, offset = stack[depth, 0], stack[depth, 1], stack[depth, 2]
        at, wants_key = skip_spaces(data, at + 1), lists >> depth & 1 == 0
    return FAILED, to, 0, 0, 0


@inline
def _matching(
    names: Bytes, candidates: int, offset: int, out: Bytes, start: int, end: int
) -> tuple[int, int]:
    """Return the fields whose key at `offset` is `out[start:end]`, and those that end with it.

    Fails at a key such as "a.b", which overrides that path.
    """
    fields, ends, dot = 0, 0, offset + end - start
    while candidates and dot + 1 < names.shape[1]:
        field, at = trailing_zeros(candidates), offset
        while at < dot and names[field, at] == get(out, start + at - offset):
            if names[field, at] == _DOT:
                return FAILED, 0
            at += 1
        if at == dot and names[field, dot] == _DOT:
            fields, ends = fields | 1 << field, ends | (names[field, dot + 1] == 0) << field
        candidates &= candidates - 1
    return fields, ends


@lean_kernel
def extract_values(
    data: Bytes, starts: Integers, out: Bytes, ends: Integers, found_kinds: Bytes
) -> None:
    """Copy the values at `starts` end to end into `out`, and fill in their ends and kinds.

    `extract_texts` has checked each one. A start of 0 means that the record lacks the field.
    """
    to = 0
    for i in range(len(starts)):
        # The block has left the cache by now, and each value is on another cache line.
        ahead = starts[min(i + 16, len(starts) - 1)]
        prefetch(data, ahead)
        prefetch(data, ahead + 64)
        at, kind = starts[i], kinds.MISSING
        byte = byte_at(data, at)
        if at and byte == QUOTE:
            kind, to = kinds.STRING, read_string(data, at + 1, out, to)[1]
        elif at and (byte == _LETTER_N) | (byte == _OBJECT):
            kind = kinds.NULL if byte == _LETTER_N else kinds.NESTED
        elif at:
            end = skip_scalar(data, at)
            kind = kinds.INTEGER if skip_digits(data, at + (byte == MINUS)) == end else kinds.FLOAT
            kind = kinds.BOOLEAN if (byte == _LETTER_T) | (byte == _LETTER_F) else kind
            copy(out, to, data, at, end - at)
            to += end - at
        ends[i], found_kinds[i] = to, kind
