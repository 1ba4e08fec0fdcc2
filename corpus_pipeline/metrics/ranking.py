"""The order of tokenizers, from best to worst, on one corpus or on many."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

Figures = Mapping[str, float | None]  # metrics by name, with None for one that is undefined

LOSSES = ("unknown_tokens", "lost_bytes")
# With a higher share of either, a low token count only shows that text was lost.
MAX_LOSS = 0.001


class Rank(NamedTuple):
    """Sorts usable tokenizers first, then by fewest tokens, then by smallest vocabulary.

    `tokens` is the geometric mean over the corpora, so that each has the same weight whatever its
    size or script, and no third tokenizer can change the order of two.
    """

    fails_checks: bool
    loses_text: bool
    tokens: float
    vocab_size: float

    @property
    def usable(self) -> bool:
        return not (self.fails_checks or self.loses_text)


class Model(NamedTuple):
    """The model that is to be trained on a tokenizer's tokens."""

    parameters: int  # without the embeddings
    width: int

    def token_cost(self, vocab_size: float) -> float:
        """Return the parameters that each token passes through, the output layer's included."""
        return self.parameters + vocab_size * self.width


def rank(by_corpus: Sequence[Figures], size: float | None, fails_checks: bool = False) -> Rank:
    """Rank a tokenizer by its metrics on each corpus and the size of its vocabulary."""
    loss = max(figures.get(key) or 0 for figures in by_corpus for key in LOSSES)
    tokens = math.prod((figures["tokens"] or 0) ** (1 / len(by_corpus)) for figures in by_corpus)
    return Rank(fails_checks, loss > MAX_LOSS, tokens, size or 0)
