"""Finding short spans of a batch with a kernel, and replacing them without decoding the rest."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import copy, put
from corpus_pipeline.compiled.jit import inline, lean_kernel
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.character_classes import Bytes
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.pretokenize.scanner import TextArrays, arrays_of, scan
from corpus_pipeline.pretokenize.word_table import WordTable

# A row for each span: its document, its start and end in the data, and which string it is.
Spans = NDArray[np.int64]
Offsets = NDArray[np.int64]


def found_spans(find: Callable[..., int], texts: Texts, *tables: NDArray[Any]) -> Spans:
    """Run a kernel that counts all its spans and writes as many as there is room for."""
    source = arrays_of(texts)
    spans = np.empty((int(texts.sizes.sum()) // 32, 4), np.int64)
    while (count := find(*source, *tables, spans)) > len(spans):
        spans = np.empty((count, 4), np.int64)
    return spans[:count]


@inline
def append_span(spans: Spans, count: int, document: int, start: int, end: int, which: int) -> int:
    """Write span number `count` if there is room, and return the new count."""
    if count < len(spans):
        put(spans, 4 * count, document)
        put(spans, 4 * count + 1, start)
        put(spans, 4 * count + 2, end)
        put(spans, 4 * count + 3, which)
    return count + 1


def distinct(texts: Texts) -> tuple[Texts, NDArray[np.int64]]:
    """Return the distinct texts, none of which may be empty, and each text's index among them."""
    table = WordTable()
    rows = [table.rows(words) for words in scan(texts, Pattern.named("none"))]
    return table.contents()[0], np.unique(np.concatenate([[], *rows]), return_inverse=True)[1]


def replaced(texts: Texts, spans: Spans, replacements: Texts) -> Texts:
    """Return the texts with each span, in order, replaced by one of `replacements`."""
    if not len(spans):
        return texts
    sizes = texts.sizes
    np.add.at(sizes, spans[:, 0], replacements.sizes - (spans[:, 2] - spans[:, 1]))
    data = np.empty(sizes.sum(), np.uint8)
    _splice(arrays_of(texts), np.ascontiguousarray(spans[:, :3]), arrays_of(replacements), data)
    return Texts.from_sizes(data, sizes)


@lean_kernel
def _splice(texts: TextArrays, spans: Spans, replacements: TextArrays, spliced: Bytes) -> None:
    """Fill `spliced`, which has exactly the room needed."""
    span = at = 0
    for document in range(len(texts.starts)):
        start, end = texts.starts[document], texts.ends[document]
        while span < len(spans) and spans[span, 0] == document:
            kept, new = spans[span, 1] - start, replacements.ends[span] - replacements.starts[span]
            copy(spliced, at, texts.data, start, kept)
            copy(spliced, at + kept, replacements.data, replacements.starts[span], new)
            at, start, span = at + kept + new, spans[span, 2], span + 1
        copy(spliced, at, texts.data, start, end - start)
        at += end - start
