"""Tokenizers against corpora, gathered from `evaluate` and `count`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import geometric_mean
from typing import Any

from corpus_pipeline.metrics.ranking import MAX_UNKNOWN
from corpus_pipeline.report.formats import Column, Figures
from corpus_pipeline.report.summary import StageSummary, Summary

TOKENS_PER_WORD = Column("tokens_per_word", "Tokens per word")
BYTES_PER_TOKEN = Column("bytes_per_token", "Bytes per token")
PREMIUM = Column("premium", "Premium")
COLUMNS = (
    TOKENS_PER_WORD,
    BYTES_PER_TOKEN,
    Column("tokens", "Tokens"),
    PREMIUM,
    Column("single_token_words", "Single-token words", is_share=True),
    Column("utilisation", "Vocabulary used", is_share=True),
    Column("renyi_efficiency", "Rényi efficiency"),
    Column("entropy", "Entropy, nats"),
    Column("partial_characters", "Partial characters", is_share=True),
    Column("unknown_tokens", "Unknown tokens", is_share=True, is_loss=True),
    Column("round_trip_failures", "Round-trip failures", is_loss=True),
)

# On parallel news, spaced scripts reach 26 bytes a word (Tamil); unspaced ones start at 52.
_UNSPACED_BYTES_PER_WORD = 40
_FEATURED = 6
_LEADERS = 3


@dataclass(frozen=True)
class Score:
    """One tokenizer on one corpus, as measured by `stage`."""

    tokenizer: str
    corpus: str
    stage: str
    figures: Figures
    profile: Mapping[str, Any] = field(default_factory=dict)

    def number(self, key: str) -> float:
        return self.figures.get(key) or 0

    @property
    def tokens(self) -> float:
        return self.number("tokens")

    @property
    def unspaced(self) -> bool:
        return self.number("bytes") > _UNSPACED_BYTES_PER_WORD * self.number("words")

    @property
    def blind(self) -> bool:
        return self.number("unknown_tokens") > MAX_UNKNOWN

    @property
    def changes_text(self) -> bool:
        return self.number("round_trip_failures") > 0

    @property
    def measure(self) -> Column:
        return BYTES_PER_TOKEN if self.unspaced else TOKENS_PER_WORD

    def show(self, column: Column) -> str:
        return column.show(self.figures.get(column.key))

    def interval(self, column: Column) -> tuple[float, float] | None:
        low, high = (self.figures.get(f"{column.key}_{end}") for end in ("low", "high"))
        return None if low is None or high is None else (low, high)

    def show_interval(self, column: Column) -> str:
        return "–".join(map(column.show, self.interval(column) or ()))


@dataclass(frozen=True)
class Panel:
    """The tokenizers on one corpus, the thriftiest first and those blind to it last."""

    corpus: str
    scores: Sequence[Score]

    @property
    def best(self) -> Score:
        return self.scores[0]

    @property
    def columns(self) -> list[Column]:
        known = {key for s in self.scores for key, value in s.figures.items() if value is not None}
        return [column for column in COLUMNS if column.key in known]

    def excess(self, score: Score) -> float | None:
        """How many more tokens than the thriftiest, as a share."""
        return score.tokens / self.best.tokens - 1 if self.best.tokens else None


@dataclass(frozen=True)
class Standing:
    """A tokenizer over all corpora.

    `cost` is the geometric mean of its token counts, so that each corpus weighs the same
    whatever its size or script, and no third tokenizer can change the order of two.
    """

    tokenizer: str
    vocab_size: float | None
    cost: float
    scores: Sequence[Score]

    @property
    def unknown(self) -> float:
        """Its largest share of unknown tokens on any corpus."""
        return max(score.number("unknown_tokens") for score in self.scores)

    @property
    def blind(self) -> bool:
        return any(score.blind for score in self.scores)

    def total(self, key: str) -> float:
        return sum(score.number(key) for score in self.scores)


@dataclass(frozen=True)
class Comparison:
    """The scores of one `evaluate` stage, or of all `count` stages, for which `stage` is None."""

    stage: StageSummary | None
    scores: Mapping[tuple[str, str], Score]  # by tokenizer and corpus
    vocab_sizes: Mapping[str, float | None]

    @cached_property
    def tokenizers(self) -> list[str]:
        return list(dict.fromkeys(tokenizer for tokenizer, _ in self.scores))

    @cached_property
    def panels(self) -> list[Panel]:
        by_corpus: dict[str, list[Score]] = {corpus: [] for _, corpus in self.scores}
        for score in sorted(self.scores.values(), key=lambda score: (score.blind, score.tokens)):
            by_corpus[score.corpus].append(score)
        return [Panel(corpus, scores) for corpus, scores in by_corpus.items()]

    @cached_property
    def contests(self) -> list[Panel]:
        """The corpora of text, not of ids, for which every tokenizer gave some tokens."""
        entrants = len(self.tokenizers)
        complete = [panel for panel in self.panels if len(panel.scores) == entrants]
        return [panel for panel in complete if panel.best.number("bytes_per_token")]

    @cached_property
    def standings(self) -> list[Standing]:
        """The thriftiest first and the blind last; of equals, the smaller vocabulary."""
        found = []
        for name in self.tokenizers if self.contests else ():
            scores = [self.scores[name, panel.corpus] for panel in self.contests]
            cost = geometric_mean(score.tokens for score in scores)
            found.append(Standing(name, self.vocab_sizes.get(name), cost, scores))
        return sorted(found, key=lambda s: (s.blind, s.cost, s.vocab_size or 0))

    @cached_property
    def ranking(self) -> list[str]:
        return [standing.tokenizer for standing in self.standings] or self.tokenizers

    @cached_property
    def featured(self) -> list[str]:
        """As many tokenizers as a plot can tell apart: the leaders, and a spread of the rest."""
        leaders, rest = self.ranking[:_LEADERS], self.ranking[_LEADERS:]
        room = min(_FEATURED - _LEADERS, len(rest))
        return leaders + [rest[len(rest) * (step + 1) // room - 1] for step in range(room)]

    @cached_property
    def gini(self) -> dict[str, float]:
        metrics = self.stage.metrics if self.stage else {}
        found = {name: metrics.get(f"{name}.gini") for name in self.ranking}
        return {name: value for name, value in found.items() if value is not None}

    @property
    def reference(self) -> str | None:
        if self.stage and self.stage.settings.get("parallel"):
            return self.stage.input("reference") or self.stage.input("inputs")
        return None


def comparisons(summary: Summary) -> list[Comparison]:
    found = []
    for stage in summary.of_kind("evaluate"):
        sizes = {name: about["size"] for name, about in stage.profile["vocabularies"].items()}
        found.append(Comparison(stage, _by_pair(_evaluated(stage)), sizes))
    if counts := _by_pair(_counted(summary, stage) for stage in summary.of_kind("count")):
        sizes = {score.tokenizer: score.figures.get("vocab_size") for score in counts.values()}
        found.append(Comparison(None, counts, sizes))
    return found


def _by_pair(scores: Iterator[Score]) -> dict[tuple[str, str], Score]:
    return {(score.tokenizer, score.corpus): score for score in scores}


def _counted(summary: Summary, stage: StageSummary) -> Score:
    corpus = stage.input("input") or ""
    encoded_by = summary.stages.get(corpus, stage).input("tokenizer")
    return Score(
        stage.input("tokenizer") or encoded_by or stage.name,
        corpus,
        stage.name,
        stage.metrics,
        stage.profile,
    )


def _evaluated(stage: StageSummary) -> Iterator[Score]:
    figures: dict[str, dict[str, float | None]] = {}
    for key, value in stage.metrics.items():
        pair, _, metric = key.rpartition(".")
        figures.setdefault(pair, {})[metric] = value
    for tokenizer, by_corpus in stage.profile["pairs"].items():
        for corpus, profile in by_corpus.items():
            yield Score(tokenizer, corpus, stage.name, figures[f"{tokenizer}.{corpus}"], profile)
