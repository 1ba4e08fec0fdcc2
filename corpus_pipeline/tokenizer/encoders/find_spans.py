"""Find the rare spans of text that need more than pre-tokenizing and merging."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import bytes_equal, get, keep_rolled, put, trailing_zeros
from corpus_pipeline.compiled.jit import inline, lean_kernel
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.character_classes import (
    CODE_POINTS,
    Bytes,
    code_point,
    having,
    wide_characters,
)
from corpus_pipeline.pretokenize.scanner import arrays_of

# A row for each span: its document, its start and end in the data, and which string it is.
Spans = NDArray[np.int64]
Offsets = NDArray[np.int64]

_INERT, _SAFE_ALONE, _UNSAFE = range(3)
_NO_STRING = -1


class StringFinder:
    """Finds strings that do not overlap: the leftmost first, and of those the longest."""

    def __init__(self, strings: Sequence[bytes]) -> None:
        prefixes = {string[:size] for string in strings for size in range(len(string) + 1)}
        nodes = {prefix: node for node, prefix in enumerate(sorted(prefixes))}
        self._trie = np.zeros((len(nodes), 256), np.int32)
        self._string_at = np.full(len(nodes), _NO_STRING)
        for prefix, node in list(nodes.items())[1:]:
            self._trie[nodes[prefix[:-1]], prefix[-1]] = node
        self._string_at[[nodes[string] for string in strings]] = range(len(strings))
        longer = [string for string in strings if len(string) > 1]
        whole = {string[0] for string in strings if len(string) == 1}
        groups = {string[0] for string in longer}, {string[1] for string in longer}, whole
        self._start_bytes = [np.fromiter(group, np.uint8) for group in groups]

    def find(self, texts: Texts) -> Spans:
        return _spans(_find_strings, texts, *self._start_bytes, self._trie, self._string_at)


def unnormalized_spans(texts: Texts, quick_check: Bytes) -> Spans:
    """Find spans that a normal form may change, each by itself. It changes nothing else."""
    return _spans(_find_unnormalized, texts, quick_check)


@cache
def quick_check_table(form: str) -> Bytes:
    """Tabulate Unicode's quick check. A character's answer never changes once it is assigned."""
    table = np.full(CODE_POINTS, _INERT, np.uint8)
    table[having(r"\P{ccc=0}")] = _SAFE_ALONE
    table[having(rf"[\P{{{form}_QC=Y}}\p{{Cn}}]")] = _UNSAFE
    return table


def _spans(find: Callable[..., int], texts: Texts, *tables: NDArray[Any]) -> Spans:
    """Run a kernel that counts all its spans and writes as many as there is room for."""
    source = arrays_of(texts)
    spans = np.empty((int(texts.sizes.sum()) // 32, 4), np.int64)
    while (count := find(*source, *tables, spans)) > len(spans):
        spans = np.empty((count, 4), np.int64)
    return spans[:count]


@inline
def _append(spans: Spans, count: int, document: int, start: int, end: int, which: int) -> int:
    """Write span number `count` if there is room, and return the new count."""
    if count < len(spans):
        put(spans, 4 * count, document)
        put(spans, 4 * count + 1, start)
        put(spans, 4 * count + 2, end)
        put(spans, 4 * count + 3, which)
    return count + 1


@inline
def _among(data: Bytes, at: int, values: Bytes) -> int:
    """Return a bit for each of the next 64 bytes that is one of `values`."""
    found = 0
    for i in range(len(values)):
        keep_rolled()
        found |= bytes_equal(data, at, get(values, i))
    return found


@lean_kernel
def _find_strings(
    data: Bytes,
    starts: Offsets,
    ends: Offsets,
    first_bytes: Bytes,
    second_bytes: Bytes,
    only_bytes: Bytes,
    trie: NDArray[np.int32],
    string_at: Offsets,
    spans: Spans,
) -> int:
    """Walk the trie from each position where a string can start, and return the number of spans.

    A string starts with one of `first_bytes` and one of `second_bytes`, or is one of `only_bytes`,
    which rules out most positions 64 at a time. `string_at` is the string that ends at each node.
    """
    count = 0
    for document in range(len(starts)):
        at, end = get(starts, document), get(ends, document)
        block, candidates = at - 64, 0
        while at < end:
            if at >= block + 64:
                block, candidates = at, -1
                if end - at > 64:
                    candidates = _among(data, at, first_bytes) & _among(data, at + 1, second_bytes)
                    candidates |= _among(data, at, only_bytes)
            skipped = trailing_zeros(candidates >> at - block)
            if skipped == 64:
                at = block + 64
                continue
            at += skipped
            node, which, after = 0, _NO_STRING, at + 1
            for i in range(at, end):
                node = get(trie, node << 8 | get(data, i))
                if node == 0:
                    break
                if get(string_at, node) != _NO_STRING:
                    which, after = get(string_at, node), i + 1
            if which != _NO_STRING:
                count = _append(spans, count, document, at, after, which)
            at = after
    return count


@lean_kernel
def _find_unnormalized(
    data: Bytes, starts: Offsets, ends: Offsets, quick_check: Bytes, spans: Spans
) -> int:
    """Find runs of characters that are not inert, and return their number.

    A span includes the character before its run, which may compose with it. A single combining mark
    that passes the quick check cannot change, and is skipped.
    """
    count = 0
    for document in range(len(starts)):
        first, end = get(starts, document), get(ends, document)
        at = first
        while at < end:
            if end - at >= 64:
                wide = wide_characters(data, at, end)
                if not wide & 1:
                    at += trailing_zeros(wide)
                    continue
            start, risk = at, 0
            while at < end:
                kind, size = _quick_check_at(data, at, quick_check)
                if kind == _INERT:
                    break
                at, risk = at + size, risk + kind
            if risk > _SAFE_ALONE:
                start = max(start - 1, first)
                while get(data, start) & 0xC0 == 0x80:
                    start -= 1
                count = _append(spans, count, document, start, at, 0)
            at += size
    return count


@inline
def _quick_check_at(data: Bytes, at: int, quick_check: Bytes) -> tuple[int, int]:
    """Return a character's entry and size. Shards have no padding, so this reads single bytes."""
    raw = get(data, at)
    if raw < 0xC0:
        return _INERT, 1
    size = 2 + (raw >= 0xE0) + (raw >= 0xF0)
    for i in range(1, size):
        raw |= get(data, at + i) << 8 * i
    return get(quick_check, code_point(raw)), size
