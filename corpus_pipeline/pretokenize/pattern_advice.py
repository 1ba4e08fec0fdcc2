"""Notice when a pattern cuts words apart at their vowel signs or joiners.

No merge crosses a cut, so no vocabulary, however large, repairs that.
"""

import unicodedata
from typing import NamedTuple

import numpy as np

from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.pretokenize.word_counts import WordCounts

_JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"
_FIRST_LEAD_OF_A_MARK = 0xCC  # no mark comes before U+0300
# Shares of all pieces: enough bad cuts to warn of, and enough joiners to prefer `indic`.
_HARMFUL, _MANY_JOINERS = 0.04, 0.002


class Advice(NamedTuple):
    share: float  # of the pieces, those that begin with a mark or a joiner
    better: str


def advise(counts: WordCounts, pattern: Pattern) -> Advice | None:
    if pattern.name in ("indic", "none", "superwords"):
        return None
    pieces, firsts = int(counts.counts.sum()), _first_characters(counts)
    joiners = sum(firsts.get(joiner, 0) for joiner in _JOINERS)
    marks = sum(n for first, n in firsts.items() if unicodedata.category(first)[0] == "M")
    # Under o200k, a mark starts a piece only where no letter stands before it.
    harmed = joiners if pattern.name == "o200k" else joiners + marks
    if harmed <= _HARMFUL * pieces:
        return None
    return Advice(harmed / pieces, "indic" if joiners > _MANY_JOINERS * pieces else "o200k")


def _first_characters(counts: WordCounts) -> dict[str, int]:
    """How many pieces begin with each character that could be a mark."""
    data, starts = counts.words.data, counts.words.starts
    chosen = np.flatnonzero(data[starts] >= _FIRST_LEAD_OF_A_MARK)
    starts = starts[chosen]
    lead = data[starts].astype(np.int32)
    size = 2 + (lead >= 0xE0).astype(np.int32) + (lead >= 0xF0)
    codes = lead & 0x7F >> size
    for i in (1, 2, 3):
        codes = np.where(size > i, codes << 6 | data.take(starts + i, mode="clip") & 0x3F, codes)
    totals = np.bincount(codes, counts.counts[chosen])
    return {chr(code): int(totals[code]) for code in np.flatnonzero(totals)}
