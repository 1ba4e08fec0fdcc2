"""Notice when a pattern splits words at their vowel signs or joiners.

No merge crosses a pre-token boundary, so no vocabulary size can make up for that.
"""

import unicodedata
from typing import NamedTuple

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.patterns import JOINERS, Pattern
from corpus_pipeline.pretokenize.word_counts import WordCounts, merge_counts

_FIRST_LEAD_OF_A_MARK = 0xCC  # no mark comes before U+0300
_KEEPING_MARKS = ("o200k", "qwen35", "tekken")
# Shares of all pre-tokens: enough bad splits to warn of, and enough joiners to prefer `indic`.
_HARMFUL, _MANY_JOINERS = 0.04, 0.002


class Advice(NamedTuple):
    share: float  # of the pre-tokens, those that begin with a mark or a joiner
    better: str

    def warning(self, pattern: Pattern, for_base: bool, floor: float | None = None) -> str:
        """`floor` is the training text's pre-tokens per whitespace-separated word, if known."""
        name = "given" if pattern.name == "regex" else pattern.name
        harm = (
            f"On that text no vocabulary size can go below {floor:.2f} tokens per word; other "
            "text, such as a holdout, has its own floor."
            if floor
            else "No vocabulary size can make up for that."
        )
        remedy = f"Use pattern: {self.better}."
        if for_base and pattern.name not in _KEEPING_MARKS:
            remedy = "Name this text's script in scripts."
        return (
            f"the {name} pattern splits words apart: {self.share:.0%} of the pre-tokens in the "
            f"training text begin with a vowel sign, another mark or a joiner. {harm} {remedy}"
        )


def advise(counts: WordCounts, pattern: Pattern) -> Advice | None:
    if pattern.name in ("indic", "none", "superwords", "sentencepiece"):
        return None
    total, firsts = int(counts.counts.sum()), _first_characters(counts)
    joiners = sum(firsts.get(joiner, 0) for joiner in JOINERS)
    marks = sum(n for first, n in firsts.items() if unicodedata.category(first)[0] == "M")
    # Where words keep their marks, a mark starts a pre-token only where no letter precedes it.
    harmed = joiners if pattern.name in _KEEPING_MARKS else joiners + marks
    if harmed <= _HARMFUL * total:
        return None
    return Advice(harmed / total, "indic" if joiners > _MANY_JOINERS * total else "o200k")


def _first_characters(counts: WordCounts) -> dict[str, int]:
    """How many pre-tokens begin with each character that could be a mark."""
    data = counts.words.data
    chosen = counts.take(data[counts.words.starts] >= _FIRST_LEAD_OF_A_MARK)
    starts = chosen.words.starts
    firsts = Texts(data, starts, starts + 2 + (data[starts] >= 0xE0) + (data[starts] >= 0xF0))
    totals = merge_counts([WordCounts(firsts, chosen.counts)])
    return dict(zip(totals.words.strings(), totals.counts.tolist(), strict=True))
