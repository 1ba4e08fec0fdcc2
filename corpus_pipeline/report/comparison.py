"""The scores of tokenizers on corpora, gathered from evaluations and from token counts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from corpus_pipeline.metrics.ranking import Figures, Rank, rank
from corpus_pipeline.report.formats import Column
from corpus_pipeline.report.summary import StageSummary, Summary

TOKENS_PER_WORD = Column("tokens_per_word", "Tokens per word")
BYTES_PER_TOKEN = Column("bytes_per_token", "Bytes per token")
COLUMNS = (
    TOKENS_PER_WORD,
    BYTES_PER_TOKEN,
    Column("tokens", "Tokens"),
    Column("premium", "Premium"),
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
    vocab_size: float | None
    corpus: str
    stage: StageSummary
    figures: Figures
    profile: Mapping[str, Any]

    def number(self, key: str) -> float:
        return self.figures.get(key) or 0

    @cached_property
    def rank(self) -> Rank:
        return rank([self.figures], self.vocab_size)

    @property
    def unspaced(self) -> bool:
        return self.number("bytes") > _UNSPACED_BYTES_PER_WORD * self.number("words")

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
    """The scores on one corpus, best first."""

    corpus: str
    scores: Sequence[Score]

    @property
    def best(self) -> Score:
        return self.scores[0]

    @property
    def columns(self) -> list[Column]:
        return [c for c in COLUMNS if any(s.figures.get(c.key) is not None for s in self.scores)]

    def excess(self, score: Score) -> float | None:
        """Return how many more tokens than the best tokenizer a score has, as a share."""
        return score.rank.tokens / self.best.rank.tokens - 1 if self.best.rank.tokens else None


@dataclass(frozen=True)
class Standing:
    """One tokenizer over all corpora."""

    tokenizer: str
    scores: Sequence[Score]

    @cached_property
    def rank(self) -> Rank:
        return rank([score.figures for score in self.scores], self.scores[0].vocab_size)

    def total(self, key: str) -> float:
        return sum(score.number(key) for score in self.scores)


class Comparison:
    """The scores of one evaluation, or of all token counts, for which `stage` is None."""

    def __init__(self, stage: StageSummary | None, scores: Iterable[Score]) -> None:
        self.stage = stage
        self.scores = {(score.tokenizer, score.corpus): score for score in scores}
        tokenizers = list(dict.fromkeys(tokenizer for tokenizer, _ in self.scores))
        by_corpus: dict[str, list[Score]] = {corpus: [] for _, corpus in self.scores}
        for score in sorted(self.scores.values(), key=lambda score: score.rank):
            by_corpus[score.corpus].append(score)
        self.panels = [Panel(corpus, scores) for corpus, scores in by_corpus.items()]
        # Only text, as opposed to token files, that every tokenizer encoded can rank them.
        complete = (panel for panel in self.panels if len(panel.scores) == len(tokenizers))
        shared = [panel.corpus for panel in complete if panel.best.number("bytes_per_token")]
        standings = (Standing(t, [self.scores[t, c] for c in shared]) for t in tokenizers if shared)
        self.standings = sorted(standings, key=lambda standing: standing.rank)
        self.ranking = [standing.tokenizer for standing in self.standings] or tokenizers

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
        """The corpus that premiums are measured against, if the corpora are parallel."""
        if self.stage and self.stage.settings.get("parallel"):
            return self.stage.input("reference") or self.stage.input("inputs")
        return None


def comparisons(summary: Summary) -> list[Comparison]:
    found = [Comparison(stage, _evaluated(stage)) for stage in summary.offering("pairs")]
    counts = [_counted(summary, stage) for stage in summary.returning("counts").values()]
    return [*found, Comparison(None, counts)] if counts else found


def _counted(summary: Summary, stage: StageSummary) -> Score:
    corpus = stage.input("input") or ""
    encoded_by = summary.stages.get(corpus, stage).input("tokenizer")
    name = stage.input("tokenizer") or encoded_by or stage.name
    return Score(name, stage.metrics.get("vocab_size"), corpus, stage, stage.metrics, stage.profile)


def _evaluated(stage: StageSummary) -> Iterator[Score]:
    figures: dict[str, dict[str, float | None]] = {}
    for key, value in stage.metrics.items():
        pair, _, metric = key.rpartition(".")
        figures.setdefault(pair, {})[metric] = value
    for name, by_corpus in stage.profile["pairs"].items():
        size = stage.profile["vocabularies"][name]["size"]
        for corpus, profile in by_corpus.items():
            yield Score(name, size, corpus, stage, figures[f"{name}.{corpus}"], profile)
