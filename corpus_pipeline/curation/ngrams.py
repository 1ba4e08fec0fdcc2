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

# A run of units is hashed from the sum of `hashes[i] * BASE**i` modulo 2**64.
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
    wordless, their_hashes = hash_wordless(texts, words)
    hashes[offsets[wordless]] = their_hashes
    return NGrams(hashes[: offsets[-1]], offsets)


def hash_wordless(texts: Texts, words: Words) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the documents that have no words, and the one n-gram of each."""
    which = np.flatnonzero(np.diff(words.offsets) == 0)
    return which, fingerprints(texts.take(which))[0] if len(which) else which


@lean_kernel
def _slide(
    words: Words, quarters: int, hashes: NDArray[np.int64], offsets: NDArray[np.int64]
) -> None:
    """The window holds the units from `first` to `last`. Once it is full, `first` moves on."""
    count = 0
    for document in range(len(offsets) - 1):
        total, power, held, first = 0, 1, 0, words.offsets[document]
        for last in range(first, words.offsets[document + 1]):
            total, power = _add(total, get(words.hashes, last) * power), power * _BASE
            held += get(words.quarters, last)
            while held >= quarters:
                put(hashes, count, scramble(total))
                total = _add(total * _INVERSE, get(words.hashes, first) * -_INVERSE)
                power, held = power * _INVERSE, held - get(words.quarters, first)
                count, first = count + 1, first + 1
        if count == offsets[document]:
            put(hashes, count, scramble(total))
            count += 1
        put(offsets, document + 1, count)


@inline
def prepended(total: int, words: Words, unit: int) -> int:
    """Put a unit before a run. An empty run's total is 0, and `scramble` makes it a hash."""
    return _add(total * _BASE, get(words.hashes, unit))


@inline
def _add(left: int, right: int) -> int:
    """Unsigned, because the compiler may assume that a signed sum does not overflow."""
    return np.int64(np.uint64(left) + np.uint64(right))  # type: ignore[return-value]
