"""The scores of tokenizers on corpora, gathered from evaluations and from token counts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from corpus_pipeline.metrics.ranking import Figures, Model, Rank, rank
from corpus_pipeline.metrics.size_steps import Point, Step, size_steps
from corpus_pipeline.report.formats import BYTES_PER_TOKEN, COLUMNS, TOKENS_PER_WORD, Column
from corpus_pipeline.report.limits import Breach, breaches, encoded_by
from corpus_pipeline.report.summary import StageSummary, Summary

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
    def measure(self) -> Column:
        return BYTES_PER_TOKEN if self.unspaced else TOKENS_PER_WORD

    def show(self, column: Column) -> str:
        return column.show(self.figures.get(column.key))

    def interval(self, column: Column) -> tuple[float, float] | None:
        low, high = (self.figures.get(f"{column.key}_{end}") for end in ("low", "high"))
        return None if low is None or high is None else (low, high)

    def ratio_interval(self, other: "Score") -> tuple[float, float] | None:
        """Return the interval of its tokens over the other's, if either has the fewest of all."""
        ours, theirs = (score.profile.get("against_best") for score in (self, other))
        if ours and ours["tokenizer"] == other.tokenizer:
            return ours["low"], ours["high"]
        if theirs and theirs["tokenizer"] == self.tokenizer:
            return 1 / theirs["high"], 1 / theirs["low"]
        return None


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
    breaches: Sequence[Breach]
    model: Model | None

    @property
    def failed(self) -> list[Breach]:
        return [breach for breach in self.breaches if breach.rules_out]

    @property
    def beyond_others(self) -> list[Breach]:
        """Its breaches of limits that other tokenizers were checked against, and met."""
        return [breach for breach in self.breaches if not breach.rules_out]

    @cached_property
    def rank(self) -> Rank:
        figures = [score.figures for score in self.scores]
        return rank(figures, self.scores[0].vocab_size, bool(self.failed))

    @property
    def token_cost(self) -> float:
        return self.model.token_cost(self.rank.vocab_size) if self.model else 1

    @property
    def cost(self) -> float:
        """What it is ranked by: compute if the model is known, and otherwise tokens."""
        return self.token_cost * self.rank.tokens

    @cached_property
    def costs(self) -> dict[str, float]:
        return {score.corpus: self.token_cost * score.rank.tokens for score in self.scores}

    def wins_over(self, other: "Standing") -> list[str]:
        """Return the corpora on which it costs less."""
        return [corpus for corpus, cost in self.costs.items() if cost < other.costs[corpus]]

    def worst(self, key: str) -> float:
        return max(score.number(key) for score in self.scores)

    def total(self, key: str) -> float:
        return sum(score.number(key) for score in self.scores)


class Comparison:
    """The scores of one evaluation, or of the token counts that were made in the same `way`."""

    def __init__(
        self, summary: Summary, stage: StageSummary | None, scores: Iterable[Score], way: str = ""
    ) -> None:
        self.stage = stage  # None for counts
        self.name = stage.name if stage else f"counts{way}"
        self.title = f"Comparison: {stage.name}" if stage else f"Counts{way}"
        self.scores = {(score.tokenizer, score.corpus): score for score in scores}
        tokenizers = list(dict.fromkeys(tokenizer for tokenizer, _ in self.scores))
        by_corpus: dict[str, list[Score]] = {corpus: [] for _, corpus in self.scores}
        for score in sorted(self.scores.values(), key=lambda score: score.rank):
            by_corpus[score.corpus].append(score)
        self.panels = [Panel(corpus, scores) for corpus, scores in by_corpus.items()]
        # Only text, as opposed to token files, that every tokenizer encoded can rank them.
        complete = (panel for panel in self.panels if len(panel.scores) == len(tokenizers))
        shared = [panel.corpus for panel in complete if panel.best.number("bytes_per_token")]
        beyond = breaches(summary, dict.fromkeys(tokenizers))
        standings = (
            Standing(name, [self.scores[name, c] for c in shared], beyond[name], summary.model)
            for name in tokenizers
            if shared
        )
        self.standings = sorted(standings, key=lambda s: s.rank._replace(tokens=s.cost))
        self.ranking = [standing.tokenizer for standing in self.standings] or tokenizers

    @cached_property
    def featured(self) -> list[str]:
        """As many tokenizers as a plot can tell apart: the leaders, and a spread of the rest."""
        leaders, rest = self.ranking[:_LEADERS], self.ranking[_LEADERS:]
        room = min(_FEATURED - _LEADERS, len(rest))
        return leaders + [rest[len(rest) * (step + 1) // room - 1] for step in range(room)]

    @cached_property
    def steps(self) -> list[Step]:
        """The steps up in size among the usable tokenizers."""
        usable = (standing for standing in self.standings if standing.rank.usable)
        return size_steps(Point(s.rank.vocab_size, s.rank.tokens, s.tokenizer) for s in usable)

    def overall(self, tokenizer: str, key: str) -> float | None:
        """Return a metric of a tokenizer over all corpora, such as `gini`."""
        return self.stage.metrics.get(f"{tokenizer}.{key}") if self.stage else None

    @property
    def baseline(self) -> str | None:
        return self.stage.input("baseline") if self.stage else None

    @property
    def reference(self) -> str | None:
        """The corpus that premiums are measured against, if the corpora are parallel."""
        if self.stage and self.stage.settings.get("parallel"):
            return self.stage.input("reference") or self.stage.input("inputs")
        return None


def comparisons(summary: Summary) -> list[Comparison]:
    found = [Comparison(summary, stage, _evaluated(stage)) for stage in summary.offering("pairs")]
    counts: dict[str, list[Score]] = {}
    for stage in summary.returning("counts").values():
        counts.setdefault(_way_of_counting(stage), []).append(_counted(summary, stage))
    return [*found, *(Comparison(summary, None, counts[way], way) for way in sorted(counts))]


def _way_of_counting(stage: StageSummary) -> str:
    """Name the settings that change a count, so that no tokenizer is charged with their effect."""
    options = {
        "added": stage.settings.get("add_special_tokens"),
        "matched": stage.settings.get("special_tokens_in_text") == "match",
    }
    used = [option for option, is_set in options.items() if is_set]
    return f" with special tokens {' and '.join(used)}" if used else ""


def _counted(summary: Summary, stage: StageSummary) -> Score:
    name, corpus = encoded_by(summary, stage.name) or stage.name, stage.input("input") or ""
    return Score(name, stage.metrics.get("vocab_size"), corpus, stage, stage.metrics, stage.profile)


def _evaluated(stage: StageSummary) -> Iterator[Score]:
    figures = stage.groups("tokens")
    for name, by_corpus in stage.profile["pairs"].items():
        size = stage.profile["vocabularies"][name]["size"]
        for corpus, profile in by_corpus.items():
            yield Score(name, size, corpus, stage, figures[f"{name}.{corpus}"], profile)
