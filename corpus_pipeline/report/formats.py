"""How names, text and figures are written for people, in every kind of report."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from corpus_pipeline.metrics.ranking import Figures
from corpus_pipeline.units import listed, show_bytes, show_number


class Column(NamedTuple):
    key: str
    label: str
    meaning: str = ""
    is_share: bool = False

    def show(self, value: float | None) -> str:
        return show_share(value) if self.is_share else show_metric(self.key, value)


TOKENS_PER_WORD = Column("tokens_per_word", "Tokens per word")
BYTES_PER_TOKEN = Column("bytes_per_token", "Bytes per token")
PREMIUM = Column(
    "premium", "Premium", "Tokens as a multiple of the reference language's, for the same content."
)
WORST_PREMIUM = Column(
    "worst_premium",
    "Worst premium",
    "The most expensive language's tokens, as a multiple of the reference language's.",
)
GINI = Column("gini", "Gini", "How unequal the languages' token counts are. At 0, all are equal.")
NORMALIZED = Column(
    "round_trip_normalized",
    "Normalised",
    "Documents that decode to the same text, but for Unicode form, letter case or white space.",
)
# Any value above zero in these deserves a look.
LOSS_COLUMNS = (
    Column(
        "round_trip_corrupted",
        "Corrupted",
        "Documents that decode to other text, beyond normalisation.",
    ),
    Column("unknown_tokens", "Unknown tokens", "Stand for text that has no token.", True),
    Column("lost_bytes", "Lost bytes", "Have no token, and are dropped without a trace.", True),
    Column("changed_documents", "Changed ids", "Documents whose ids are not the baseline's.", True),
)
COLUMNS = (
    TOKENS_PER_WORD,
    BYTES_PER_TOKEN,
    Column("tokens", "Tokens"),
    PREMIUM,
    Column("single_token_words", "Single-token words", "Words that take one token.", True),
    Column("utilisation", "Vocabulary used", "Ids that occur. It grows with the corpus.", True),
    Column(
        "renyi_efficiency",
        "Rényi efficiency",
        "How evenly the vocabulary is used, from 0 (one token is all) to 1 (all equally often).",
    ),
    Column("entropy", "Entropy", "The information in one token, in nats, ignoring context."),
    Column(
        "partial_characters",
        "Partial characters",
        "Tokens that hold part of a character's bytes. Many mean a poorly covered script.",
        True,
    ),
    NORMALIZED,
    *LOSS_COLUMNS,
)


def named(names: Iterable[str], limit: int = 3) -> str:
    """List names for a sentence, each between the backticks that set it as code."""
    return listed((f"`{name}`" for name in names), limit)


def split_code(text: str) -> list[tuple[str, bool]]:
    """Split a sentence at pairs of backticks, and say which parts they enclosed."""
    return [(part, n % 2 == 1) for n, part in enumerate(re.split("`([^`]+)`", text))]


def show_excess(excess: float | None) -> str:
    """Format extra tokens as `+4.2%`, or as `5.2×` from twice as many on."""
    if not excess:
        return ""
    if excess >= 1:
        return f"{excess + 1:.1f}×"
    if abs(excess) < 0.001:
        return "<0.1% more" if excess > 0 else "<0.1% fewer"
    return f"{excess:+.1%}".replace("-", "−")


def show_share(share: float | None) -> str:
    """Format a percentage that reads 0% or 100% only when it is exactly that."""
    if share is None:
        return "n/a"
    if share in (0, 1):
        return f"{share:.0%}"
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}"


def show_metric(key: str, value: float | None) -> str:
    """Format a size with its unit, and a ratio with three decimals so that columns line up."""
    if value is not None and key.rpartition(".")[2] == "bytes":
        return show_bytes(value)
    if isinstance(value, float) and (value == 0 or 0.01 <= abs(value) < 1000):
        return f"{value:.3f}"
    return show_number(value)


def show_headline(figures: Figures, limit: int = 4) -> str:
    """Format the first `limit` metrics, as in `documents 1,204 · bytes 2.5 MB`."""
    shown = [f"{key} {show_metric(key, value)}" for key, value in list(figures.items())[:limit]]
    return " · ".join(shown + ["…"] * (len(figures) > limit))
