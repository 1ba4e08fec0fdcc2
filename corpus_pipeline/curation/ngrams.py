"""The n-grams of a batch's words, as hashes.

An n-gram starts at every unit, and is the shortest run of units that counts for `n` words. So the
2-grams of `a b 東京都` are `a b` and `b 東京`. A text with fewer words is one n-gram. A text with
none has the hash of its bytes for its n-gram, so it is like no other text unless they are equal.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import get, put
from corpus_pipeline.compiled.jit import inline, lean_kernel
from corpus_pipeline.corpus.fingerprints import fingerprints
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.curation.characters import WHOLE
from corpus_pipeline.curation.words import Words, scramble

# A run of units: the sum of `hashes[i] * BASE**i` modulo 2**64, the next power, and its quarters.
Window = tuple[int, int, int]
EMPTY_WINDOW = 0, 1, 0

_BASE = 0x369DEA0F31A53F85
_INVERSE = (pow(_BASE, -1, 2**64) + 2**63) % 2**64 - 2**63


class NGrams(NamedTuple):
    """Document `i` has `hashes[offsets[i]:offsets[i + 1]]`. Its k-th starts at its k-th unit."""

    hashes: NDArray[np.int64]
    offsets: NDArray[np.int64]


def hash_ngrams(texts: Texts, words: Words, n: int) -> NGrams:
    """Return at least one n-gram for each document. `words` is `split_words(texts)`."""
    hashes = np.empty(len(words.hashes) + len(texts), np.int64)
    offsets = np.zeros(len(texts) + 1, np.int64)
    _slide(words, n * WHOLE, hashes, offsets)
    if len(wordless := np.flatnonzero(np.diff(words.offsets) == 0)):
        hashes[offsets[wordless]] = fingerprints(texts.take(wordless))[0]
    return NGrams(hashes[: offsets[-1]], offsets)


@lean_kernel
def _slide(
    words: Words, quarters: int, hashes: NDArray[np.int64], offsets: NDArray[np.int64]
) -> None:
    """The window holds the units from `first` to `last`. Once it is full, `first` moves on."""
    count = 0
    for document in range(len(offsets) - 1):
        window, first = EMPTY_WINDOW, words.offsets[document]
        for last in range(first, words.offsets[document + 1]):
            window = extended(window, words, last)
            while window_quarters(window) >= quarters:
                put(hashes, count, window_hash(window))
                window = _shortened(window, words, first)
                count, first = count + 1, first + 1
        if count == offsets[document]:
            put(hashes, count, window_hash(window))
            count += 1
        put(offsets, document + 1, count)


@inline
def extended(window: Window, words: Words, unit: int) -> Window:
    """Add a unit at the window's end."""
    total, power, quarters = window
    total = np.int64(np.uint64(total) + np.uint64(get(words.hashes, unit) * power))  # type: ignore[assignment]
    return total, power * _BASE, quarters + get(words.quarters, unit)


@inline
def _shortened(window: Window, words: Words, unit: int) -> Window:
    """Remove the window's first unit. Sums are unsigned, so that they may wrap around."""
    total, power, quarters = window
    total = np.int64(np.uint64(total) - np.uint64(get(words.hashes, unit)))  # type: ignore[assignment]
    return total * _INVERSE, power * _INVERSE, quarters - get(words.quarters, unit)


@inline
def window_hash(window: Window) -> int:
    return scramble(window[0])


@inline
def window_quarters(window: Window) -> int:
    return window[2]
