"""Tokenizers against corpora, gathered from `evaluate` and `count`, and what that shows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from corpus_pipeline.report.formats import Column, show_metric, show_share
from corpus_pipeline.report.summary import Figures, StageSummary, Summary, counted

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
    Column("unknown_tokens", "Unknown tokens", is_share=True),
    Column("round_trip_failures", "Round-trip failures"),
)

# On the same news sentences, spaced scripts reach 26 bytes a word (Tamil); unspaced ones, 60.
_UNSPACED_BYTES_PER_WORD = 40
_NAMED_PANELS = 3


@dataclass(frozen=True)
class Score:
    """One tokenizer on one corpus."""

    tokenizer: str
    corpus: str
    figures: Figures

    @property
    def tokens(self) -> float:
        return self.figures.get("tokens") or 0

    @property
    def unspaced(self) -> bool:
        words, size = self.figures.get("words") or 0, self.figures.get("bytes") or 0
        return size > _UNSPACED_BYTES_PER_WORD * words

    @property
    def lossy(self) -> bool:
        return bool(self.figures.get("round_trip_failures") or self.figures.get("unknown_tokens"))

    def interval(self, column: Column) -> tuple[float, float] | None:
        low, high = (self.figures.get(f"{column.key}_{end}") for end in ("low", "high"))
        return None if low is None or high is None else (low, high)


@dataclass(frozen=True)
class Panel:
    """Tokenizers on one corpus, the thriftiest first; or corpora under one tokenizer."""

    subject: str
    ranked: bool
    scores: Sequence[Score]

    @property
    def heading(self) -> str:
        return "Tokenizer" if self.ranked else "Corpus"

    def label(self, score: Score) -> str:
        return score.tokenizer if self.ranked else score.corpus

    @property
    def columns(self) -> list[Column]:
        return [column for column in COLUMNS if column.key in self.scores[0].figures]

    @property
    def unspaced(self) -> list[str]:
        return list(dict.fromkeys(score.corpus for score in self.scores if score.unspaced))

    @property
    def measure(self) -> Column:
        """The figure that best compares these scores."""
        if not self.ranked and PREMIUM in self.columns:
            return PREMIUM
        return BYTES_PER_TOKEN if self.unspaced else TOKENS_PER_WORD


@dataclass(frozen=True)
class Comparison:
    """The scores of one `evaluate` stage, or of all `count` stages, for which `stage` is None."""

    stage: StageSummary | None
    scores: Sequence[Score]

    @property
    def tokenizers(self) -> list[str]:
        return list(dict.fromkeys(score.tokenizer for score in self.scores))

    @property
    def corpora(self) -> list[str]:
        return list(dict.fromkeys(score.corpus for score in self.scores))

    @property
    def gini(self) -> dict[str, float]:
        metrics = self.stage.metrics if self.stage else {}
        found = {name: metrics.get(f"{name}.gini") for name in self.tokenizers}
        return {name: value for name, value in found.items() if value is not None}

    @property
    def reference(self) -> str | None:
        if self.stage and self.stage.settings.get("parallel"):
            return self.stage.input("reference") or self.corpora[0]
        return None

    @property
    def panels(self) -> list[Panel]:
        if len(self.tokenizers) == 1 < len(self.corpora):
            return [Panel(self.tokenizers[0], False, self.scores)]
        ranked = sorted(self.scores, key=lambda score: score.tokens)
        return [
            Panel(corpus, True, [score for score in ranked if score.corpus == corpus])
            for corpus in self.corpora
        ]


def comparisons(summary: Summary) -> list[Comparison]:
    found = [Comparison(stage, list(_evaluated(stage))) for stage in summary.of_kind("evaluate")]
    counts = [
        Score(stage.input("tokenizer") or "ids", stage.input("input") or "", stage.metrics)
        for stage in summary.of_kind("count")
    ]
    return [*found, Comparison(None, counts)] if counts else found


def _evaluated(stage: StageSummary) -> Iterator[Score]:
    figures: dict[str, dict[str, float | None]] = {}
    for key, value in stage.metrics.items():
        pair, _, metric = key.rpartition(".")
        figures.setdefault(pair, {})[metric] = value
    for tokenizer in stage.inputs["tokenizers"]:
        for corpus in stage.inputs["inputs"]:
            yield Score(tokenizer, corpus, figures[f"{tokenizer}.{corpus}"])


def findings(found: Sequence[Comparison]) -> list[str]:
    """The answer in a few sentences. Counts speak only when nothing was evaluated."""
    evaluated = [comparison for comparison in found if comparison.stage]
    return [sentence for comparison in evaluated or found for sentence in _findings(comparison)]


def _findings(comparison: Comparison) -> Iterator[str]:
    panels = [panel for panel in comparison.panels if all(score.tokens for score in panel.scores)]
    contests = [panel for panel in panels if len(panel.scores) > 1]
    if len(panels) <= _NAMED_PANELS:
        yield from (_ranking(panel) if panel.ranked else _spread(panel) for panel in panels)
    elif contests:
        wins = Counter(panel.scores[0].tokenizer for panel in contests)
        winner, count = wins.most_common(1)[0]
        yield f"{winner} needs the fewest tokens on {count} of {len(contests)} corpora."
    if len(gini := comparison.gini) > 1:
        fairest = min(gini, key=lambda name: gini[name])
        yield f"{fairest} treats the languages most evenly (Gini {gini[fairest]:.3f})."
    if lossy := list(dict.fromkeys(s.tokenizer for s in comparison.scores if s.lossy)):
        who = " and ".join(lossy) if len(lossy) <= 2 else counted(len(lossy), "tokenizer")
        yield f"With {who}, some text does not come back unchanged from its tokens."


def _rate(score: Score, column: Column) -> str:
    return f"{column.show(score.figures.get(column.key))} {column.label.lower()}"


def _ranking(panel: Panel) -> str:
    best, *others = panel.scores
    rate = _rate(best, panel.measure)
    if not others:
        return f"{best.tokenizer} encodes {best.corpus} in {counted(best.tokens, 'token')}: {rate}."
    second = others[0]
    if second.tokens == best.tokens:
        return f"On {best.corpus}, {best.tokenizer} and {second.tokenizer} tie at {rate}."
    saving = show_share(1 - best.tokens / second.tokens)
    return (
        f"On {best.corpus}, {best.tokenizer} needs the fewest tokens, "
        f"{saving} fewer than {second.tokenizer}: {rate}."
    )


def _spread(panel: Panel) -> str:
    key = panel.measure.key
    low, *_, high = sorted(panel.scores, key=lambda score: score.figures.get(key) or 0)
    ends = [
        f"{show_metric(key, score.figures.get(key))} on {score.corpus}" for score in (low, high)
    ]
    return f"{panel.measure.label} with {panel.subject}: from {ends[0]} to {ends[1]}."
