"""Find the rare stretches of text that need more than scanning and merging."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import bytes_equal, get, keep_rolled, put, trailing_zeros
from corpus_pipeline.compiled.jit import inline, lean_kernel, read_only
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.character_classes import (
    CODE_POINTS,
    Bytes,
    code_point,
    having,
    wide_characters,
)

# A row for each span: its document, its start and end in the data, and which string it is.
Spans = NDArray[np.int64]
Offsets = NDArray[np.int64]

_INERT, _SAFE_ALONE, _UNSAFE = range(3)
_NO_STRING = -1


class StringFinder:
    """Finds strings that do not overlap: the leftmost first, and of those the longest."""

    def __init__(self, strings: Sequence[bytes]) -> None:
        nodes = {b"": 0}
        for string in strings:
            for size in range(1, len(string) + 1):
                nodes.setdefault(string[:size], len(nodes))
        self._trie = np.zeros((len(nodes), 256), np.int32)
        self._found = np.full(len(nodes), _NO_STRING)
        for prefix, node in list(nodes.items())[1:]:
            self._trie[nodes[prefix[:-1]], prefix[-1]] = node
        for index, string in enumerate(strings):
            self._found[nodes[string]] = index
        longer = [string for string in strings if len(string) > 1]
        whole = {string[0] for string in strings if len(string) == 1}
        groups = {string[0] for string in longer}, {string[1] for string in longer}, whole
        self._openings = [np.fromiter(group, np.uint8) for group in groups]

    def find(self, texts: Texts) -> Spans:
        return _spans(_find_strings, texts, *self._openings, self._trie, self._found)


def unsettled_spans(texts: Texts, form: str) -> Spans:
    """Stretches that a normal form may change, each by itself. It changes nothing outside them."""
    return _spans(_find_unsettled, texts, _stability(form))


@cache
def _stability(form: str) -> Bytes:
    """Unicode's quick check. A character's answer never changes once it is assigned."""
    table = np.full(CODE_POINTS, _INERT, np.uint8)
    table[having(r"\P{ccc=0}")] = _SAFE_ALONE
    table[having(rf"[\P{{{form}_QC=Y}}\p{{Cn}}]")] = _UNSAFE
    return table


def _spans(find: Callable[..., int], texts: Texts, *tables: NDArray[Any]) -> Spans:
    """A kernel counts all its spans, and writes as many as there is room for."""
    source = read_only(texts.data), read_only(texts.starts), read_only(texts.ends)
    spans = np.empty((int(texts.sizes.sum()) // 32, 4), np.int64)
    while (count := find(*source, *tables, spans)) > len(spans):
        spans = np.empty((count, 4), np.int64)
    return spans[:count]


@inline
def _note(spans: Spans, count: int, document: int, start: int, end: int, which: int) -> int:
    if count < len(spans):
        put(spans, 4 * count, document)
        put(spans, 4 * count + 1, start)
        put(spans, 4 * count + 2, end)
        put(spans, 4 * count + 3, which)
    return count + 1


@inline
def _among(data: Bytes, at: int, values: Bytes) -> int:
    """A bit for each of the next 64 bytes that is one of `values`."""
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
    found: Offsets,
    spans: Spans,
) -> int:
    count = 0
    for document in range(len(starts)):
        at, end = get(starts, document), get(ends, document)
        while at < end:
            if end - at > 64:
                openings = _among(data, at, first_bytes) & _among(data, at + 1, second_bytes)
                passed = trailing_zeros(openings | _among(data, at, only_bytes))
                if passed == 64:
                    at += 64
                    continue
                at += passed
            node, which, after = 0, _NO_STRING, at + 1
            for i in range(at, end):
                node = get(trie, node << 8 | get(data, i))
                if node == 0:
                    break
                if get(found, node) != _NO_STRING:
                    which, after = get(found, node), i + 1
            if which != _NO_STRING:
                count = _note(spans, count, document, at, after, which)
            at = after
    return count


@lean_kernel
def _find_unsettled(
    data: Bytes, starts: Offsets, ends: Offsets, stability: Bytes, spans: Spans
) -> int:
    """A span is a run of characters that are not inert, with the one character before it."""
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
                kind, size = _stability_at(data, at, stability)
                if kind == _INERT:
                    break
                at, risk = at + size, risk + kind
            if risk > _SAFE_ALONE:
                start = max(start - 1, first)
                while get(data, start) & 0xC0 == 0x80:
                    start -= 1
                count = _note(spans, count, document, start, at, 0)
            at += size
    return count


@inline
def _stability_at(data: Bytes, at: int, stability: Bytes) -> tuple[int, int]:
    """A character's entry and its size. Shards have no padding, so this reads byte by byte."""
    raw = get(data, at)
    if raw < 0xC0:
        return _INERT, 1
    size = 2 + (raw >= 0xE0) + (raw >= 0xF0)
    for i in range(1, size):
        raw |= get(data, at + i) << 8 * i
    return get(stability, code_point(raw)), size
