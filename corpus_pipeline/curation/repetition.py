"""How much of a document repeats itself, by the n-grams of its words (see `ngrams`).

In `a b c a b`, the commonest 2-gram is `a b`, whose two occurrences cover 4 of the 5 characters.
A character that lies in several occurrences counts once, so a share never exceeds 1.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import folded_product, get, leading_zeros, put
from corpus_pipeline.compiled.jit import inline, lean_kernel
from corpus_pipeline.curation.characters import WHOLE
from corpus_pipeline.curation.statistic_names import (
    FIRST_NGRAM,
    LAST_NGRAM,
    LAST_TOP_NGRAM,
    NGRAM_SHARES,
)
from corpus_pipeline.curation.words import Words

Counts = NDArray[np.int64]
Indices = NDArray[np.uint32]

_MULTIPLIER = 0x5851F42D4C957F2D


class _Grams(NamedTuple):
    """The n-grams of one document that may repeat, in order. Each has the units `starts:ends`."""

    starts: Indices
    ends: Indices
    quarters: Indices
    firsts: Indices  # the first n-gram that is equal to it
    occurrences: Indices  # for an n-gram that is the first of its kind
    hashes: Counts


def repeated_characters(words: Words) -> tuple[Counts, Counts]:
    """Return each document's characters in words, and a row of those in each of `NGRAM_SHARES`."""
    longest, documents = int(np.diff(words.offsets).max(initial=0)), len(words.offsets) - 1
    starts, ends, quarters, firsts, occurrences, before = np.empty((6, longest + 1), np.uint32)
    grams = _Grams(starts, ends, quarters, firsts, occurrences, np.empty(longest, np.int64))
    totals = np.zeros(documents, np.int64)
    covered = np.zeros((documents, len(NGRAM_SHARES)), np.int64)
    _measure(words, grams, empty_slots(longest), before, totals, covered)
    return totals, covered


def empty_slots(items: int) -> Indices:
    """Return a table with which `find_firsts` can take up to so many items."""
    return np.empty(8 * items + 8, np.uint32)


@inline
def find_firsts(hashes: Counts, count: int, slots: Indices, firsts: Indices) -> None:
    """Set `firsts[i]` to the first of `count` items whose hash is that of item `i`.

    A slot holds an item's index plus 1, or 0. At most a quarter of those in use are filled.
    """
    mask = (1 << 64 - leading_zeros(4 * count)) - 1
    for slot in range(mask + 1):
        put(slots, slot, 0)
    for item in range(count):
        hashed = get(hashes, item)
        slot = hashed & mask
        while get(slots, slot) and get(hashes, get(slots, slot) - 1) != hashed:
            slot = slot + 1 & mask
        first = get(slots, slot) or item + 1
        put(slots, slot, first)
        put(firsts, item, first - 1)


@inline
def absorb(hashed: int, value: int) -> int:
    return folded_product(hashed ^ value ^ _MULTIPLIER, _MULTIPLIER)


@lean_kernel
def _measure(
    words: Words, grams: _Grams, slots: Indices, before: Indices, totals: Counts, covered: Counts
) -> None:
    """An n-gram repeats only if the shorter one at its start does, so few outlast the first round.

    `before[i]` counts the characters ahead of the document's unit `i`.
    """
    for document in range(len(totals)):
        base = words.offsets[document]
        count = units = words.offsets[document + 1] - base
        characters = 0
        for unit in range(units):
            put(before, unit, characters)
            characters += get(words.lengths, base + unit)
            quarters, hashed = get(words.quarters, base + unit), get(words.hashes, base + unit)
            _set(grams, unit, unit, unit + 1, quarters, absorb(0, hashed))
        put(before, units, characters)
        totals[document] = characters
        for n in range(FIRST_NGRAM, LAST_NGRAM + 1):
            count = _lengthen(grams, count, words, base, units, n * WHOLE)
            find_firsts(grams.hashes, count, slots, grams.firsts)
            count, commonest = _keep_repeating(grams, count)
            if not count:
                break
            only = commonest if n <= LAST_TOP_NGRAM else -1
            covered[document, n - FIRST_NGRAM] = _cover(grams, count, before, only)


@inline
def _set(grams: _Grams, gram: int, start: int, end: int, quarters: int, hashed: int) -> None:
    put(grams.starts, gram, start)
    put(grams.ends, gram, end)
    put(grams.quarters, gram, quarters)
    put(grams.hashes, gram, hashed)


@inline
def _lengthen(grams: _Grams, count: int, words: Words, base: int, units: int, wanted: int) -> int:
    """Give each n-gram `wanted` quarters, and return how many fit before the document ends."""
    for gram in range(count):
        end, quarters = get(grams.ends, gram), get(grams.quarters, gram)
        hashed = get(grams.hashes, gram)
        while quarters < wanted:
            if end == units:
                return gram
            hashed = absorb(hashed, get(words.hashes, base + end))
            quarters += get(words.quarters, base + end)
            end += 1
        _set(grams, gram, get(grams.starts, gram), end, quarters, hashed)
        put(grams.occurrences, gram, 0)
    return count


@inline
def _keep_repeating(grams: _Grams, count: int) -> tuple[int, int]:
    """Remove the n-grams that occur once. Return how many are left, and the commonest.

    Of equally common ones, the earliest wins. `firsts` keeps the indices from before the removal.
    """
    for gram in range(count):
        first = get(grams.firsts, gram)
        put(grams.occurrences, first, get(grams.occurrences, first) + 1)
    kept = most = commonest = 0
    for gram in range(count):
        first, hashed = get(grams.firsts, gram), get(grams.hashes, gram)
        start, end = get(grams.starts, gram), get(grams.ends, gram)
        _set(grams, kept, start, end, get(grams.quarters, gram), hashed)
        put(grams.firsts, kept, first)
        occurrences = get(grams.occurrences, first)
        kept += occurrences > 1
        if occurrences > most:
            most, commonest = occurrences, first
    return kept, commonest


@inline
def _cover(grams: _Grams, count: int, before: Indices, only: int) -> int:
    """Count the characters in the n-gram `only`, or with -1 in any that occurred earlier.

    First occurrences come in ascending order, so a higher `first` than any so far marks one.
    """
    characters, reached, newest = 0, 0, -1
    for gram in range(count):
        first = get(grams.firsts, gram)
        if first == only or (only < 0 and first <= newest):
            start, reached = max(get(grams.starts, gram), reached), get(grams.ends, gram)
            characters += get(before, reached) - get(before, start)
        newest = max(newest, first)
    return characters
