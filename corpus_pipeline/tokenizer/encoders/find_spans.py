"""Finding strings, such as added tokens, in a batch."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import bytes_equal, get, keep_rolled, trailing_zeros
from corpus_pipeline.compiled.jit import inline, lean_kernel
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.character_classes import (
    Bytes,
)
from corpus_pipeline.pretokenize.spans import Offsets, Spans, append_span, found_spans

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
        return found_spans(_find_strings, texts, *self._start_bytes, self._trie, self._string_at)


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
                count = append_span(spans, count, document, at, after, which)
            at = after
    return count
