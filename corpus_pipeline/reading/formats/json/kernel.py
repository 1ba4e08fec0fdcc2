"""The compiled reader of JSON Lines: one pass that checks a line and copies out its text.

It accepts only what `json.records.parse_line` accepts, with the same text. It leaves a line that is
invalid or unusual (a repeated key, deep nesting) to that function, which also writes the errors.

On one thread it is 1.6 to 6 times as fast as pyarrow's JSON reader and 4 to 12 times as fast as
orjson (`python -m benchmarks parsing`). Unlike both, it accepts the NaN that Python writes.

Throughout, `at` is the read offset in `data` and `to` is the write offset in `out`. Every string is
decoded at `to`, but only text advances it, so the next string overwrites any other. A pass over a
line writes no more than it reads, separators aside, and 64 spare bytes make wide copies safe.
"""

from functools import lru_cache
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

_OBJECT, _OBJECT_END, _LIST, _LIST_END, _COMMA, _COLON = b"{}[],:"
_LETTER_F, _LETTER_N, _LETTER_T = b"fnt"
OFF_PATH, ROOT = 0, 1  # the node of every value that no path reaches, and the record's
_MAX_NODES = 63  # one bit for each


class Paths(NamedTuple):
    """The fields' paths as a trie, in which `a.b` makes the nodes a and b. Arrays are by node."""

    separator: NDArray[np.uint8]
    keys: NDArray[np.uint8]  # the nodes' keys, end to end
    key_ends: NDArray[np.int64]
    children: NDArray[np.int64]  # a mask of nodes
    ends: NDArray[np.int64]  # a mask of the text fields that end here
    leads: NDArray[np.int64]  # a mask of the text fields that pass through or end here
    columns: NDArray[np.int64]  # 1 + the index of the kept field that ends here, or 0
    keeps: NDArray[np.int64]  # whether a kept field passes through or ends here
    dotted: NDArray[np.int64]  # whether this is a key such as "a.b", which overrides that path
    text_fields: int


@lru_cache(maxsize=16)
def paths_of(options: ReadOptions) -> Paths | None:
    """Return None if there are too many fields for the kernel's masks."""
    nodes = {(OFF_PATH, "off path"): OFF_PATH, (OFF_PATH, "root"): ROOT}  # by parent and key
    children, ends, leads, columns, keeps, dotted = np.zeros((6, _MAX_NODES), np.int64)
    fields = (*options.text_fields, *options.keep_fields)
    if sum(field.count(".") + 1 + ("." in field) for field in fields) + len(nodes) > _MAX_NODES:
        return None

    def child(parent: int, key: str) -> int:
        node = nodes.setdefault((parent, key), len(nodes))
        children[parent] |= 1 << node
        return node

    for index, field in enumerate(fields):
        column, node = index - len(options.text_fields), ROOT
        bit = 1 << index if column < 0 else 0
        for key in field.split("."):
            node = child(node, key)
            leads[node] |= bit
            keeps[node] |= column >= 0
        ends[node] |= bit
        if column >= 0:
            columns[node] = column + 1
        if "." in field:
            dotted[child(ROOT, field)] = True
    keys = [key.encode(errors="surrogatepass") for _, key in nodes]
    return Paths(
        np.frombuffer(options.text_separator.encode(), np.uint8),
        np.frombuffer(b"".join(keys), np.uint8),
        np.cumsum([len(key) for key in keys], dtype=np.int64),
        *(children, ends, leads, columns, keeps, dotted),
        len(options.text_fields),
    )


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
    `kept[column, line]` gets the offset of a kept value in `data`, from column 1 on, and
    `kept[0, line]` a bound on their total size. `stack` is scratch space for MAX_DEPTH + 1 nodes.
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
    Each iteration reads one key or one value. `node` is the next value's place among `paths`,
    and `stack[depth]` is the place of the innermost open object or list.
    """
    if byte_at(data, at) != _OBJECT:
        return FAILED, to, 0, 0, 0
    depth = strings = items = filled = last_filled = 0
    lists = 0  # bit `d` is set if level `d` is open and is a list
    seen = 0  # bit `n` is set if the key of node `n` has occurred in its object
    node, wants_key = ROOT, False
    while True:
        byte = byte_at(data, at)
        is_text, column = False, 0
        if node != OFF_PATH and not wants_key:
            ends_here = get(paths.ends, node) >> field & 1 == 1
            leads_on = get(paths.leads, node) >> field & 1 == 1
            is_text = byte == QUOTE and (ends_here or (leads_on and lists != 0))
            items += leads_on and not ends_here and lists == 1 << depth
            if ends_here and not (is_text or byte == _LIST or byte == _LETTER_N):  # noqa: SIM109
                break
            column = get(paths.columns, node)
            if column:
                if byte == _OBJECT:
                    break
                kept[column, line] = at
            if byte == _LIST and get(paths.keeps, node):
                break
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
                node = _child(paths, get(stack, depth), out, start, end)
                at = skip_spaces(data, at)
                if byte_at(data, at) != _COLON or seen >> node & 1 or get(paths.dotted, node):
                    break
                seen |= (node != OFF_PATH) << node
                at, wants_key = skip_spaces(data, at + 1), False
                continue
            if end > start and get(paths.children, node) and get(out, start) | 0x20 == _OBJECT:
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
            put(stack, depth, node)
            lists |= (byte == _LIST) << depth
            seen &= ~get(paths.children, node)
            at = skip_spaces(data, at + 1)
            if byte_at(data, at) != (_OBJECT_END if wants_key else _LIST_END):
                continue
        else:
            at = skip_scalar(data, at)
            if at == FAILED:
                break
        if column:
            kept[0, line] += at - kept[column, line]
        at = skip_spaces(data, at)
        while depth and byte_at(data, at) == (_LIST_END if lists >> depth & 1 else _OBJECT_END):
            lists &= ~(1 << depth)
            depth -= 1
            at = skip_spaces(data, at + 1)
        if not depth and byte_at(data, at) == LF:
            return at, to, strings, items, filled
        if not depth or byte_at(data, at) != _COMMA:
            break
        node, wants_key = get(stack, depth), lists >> depth & 1 == 0
        at = skip_spaces(data, at + 1)
    return FAILED, to, 0, 0, 0


@inline
def _child(paths: Paths, parent: int, out: Bytes, start: int, end: int) -> int:
    """The node under `parent` whose key is `out[start:end]`, or OFF_PATH."""
    children = get(paths.children, parent)
    while children:
        node = trailing_zeros(children)
        key_start, key_end = get(paths.key_ends, node - 1), get(paths.key_ends, node)
        if _equal(out, start, end, paths.keys, key_start, key_end):
            return node
        children &= children - 1
    return OFF_PATH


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
        elif at and byte == _LETTER_N:
            kind = kinds.NULL
        elif at:
            end = skip_scalar(data, at)
            kind = kinds.INTEGER if skip_digits(data, at + (byte == MINUS)) == end else kinds.FLOAT
            kind = kinds.BOOLEAN if (byte == _LETTER_T) | (byte == _LETTER_F) else kind
            copy(out, to, data, at, end - at)
            to += end - at
        ends[i], found_kinds[i] = to, kind


@inline
def _equal(
    one: Bytes, start: int, end: int, other: Bytes, other_start: int, other_end: int
) -> bool:
    if end - start != other_end - other_start:
        return False
    while start < end and get(one, start) == get(other, other_start):
        start, other_start = start + 1, other_start + 1
    return start == end
