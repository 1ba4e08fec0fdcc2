"""Unicode normalisation of a batch. Only the distinct spans that could change are decoded."""

import unicodedata
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from corpus_pipeline.compiled.intrinsics import get, trailing_zeros
from corpus_pipeline.compiled.jit import inline, lean_kernel
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.character_classes import (
    CODE_POINTS,
    Bytes,
    code_point,
    having,
    wide_characters,
)
from corpus_pipeline.pretokenize.spans import (
    Offsets,
    Spans,
    append_span,
    distinct,
    found_spans,
    replaced,
)

_INERT, _SAFE_ALONE, _UNSAFE = range(3)


def normalize_texts(texts: Texts, form: str | None) -> Texts:
    """Normalise as Python does. `form` is nfc, nfd, nfkc or nfkd; None leaves the text alone."""
    if form is None:
        return texts
    name: Any = form.upper()

    def by_python(spans: Texts) -> Texts:
        return Texts.of(unicodedata.normalize(name, span) for span in spans.strings())

    return normalize_with(by_python, form, texts)


def normalize_with(normalize_spans: Callable[[Texts], Texts], form: str, texts: Texts) -> Texts:
    """Normalise as `normalize_spans` would, since libraries differ on recent characters."""
    spans = found_spans(_find_unnormalized, texts, quick_check_table(form))
    if not len(spans):
        return texts
    written, which = distinct(Texts(texts.data, spans[:, 1], spans[:, 2]))
    normal = normalize_spans(written)
    pairs = zip(written.views(), normal.views(), strict=True)
    changed = np.array([before != after for before, after in pairs])[which]
    return replaced(texts, spans[changed], normal.take(which[changed]))


@cache
def quick_check_table(form: str) -> Bytes:
    """Tabulate Unicode's quick check. A character's answer never changes once it is assigned."""
    table = np.full(CODE_POINTS, _INERT, np.uint8)
    table[having(r"\P{ccc=0}")] = _SAFE_ALONE
    table[having(rf"[\P{{{form}_QC=Y}}\p{{Cn}}]")] = _UNSAFE
    return table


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
                count = append_span(spans, count, document, start, at, 0)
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
