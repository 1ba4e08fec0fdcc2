"""The one order of tokenizers, from best to worst, on one corpus or on many."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

Figures = Mapping[str, float | None]  # metrics by name, with None for one that is undefined

# With a higher unknown-token rate, a low token count only shows that text was lost.
MAX_UNKNOWN = 0.001


class Rank(NamedTuple):
    """Sorts by fewest tokens, then smallest vocabulary. Tokenizers that lose text come last.

    `tokens` is the geometric mean over the corpora, so that each has the same weight whatever its
    size or script, and no third tokenizer can change the order of two.
    """

    loses_text: bool
    tokens: float
    vocab_size: float


def rank(by_corpus: Sequence[Figures], vocab_size: float | None) -> Rank:
    """Rank a tokenizer by its metrics on each corpus."""
    unknown = max(figures.get("unknown_tokens") or 0 for figures in by_corpus)
    tokens = math.prod((figures["tokens"] or 0) ** (1 / len(by_corpus)) for figures in by_corpus)
    return Rank(unknown > MAX_UNKNOWN, tokens, vocab_size or 0)
