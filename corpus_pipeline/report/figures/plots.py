"""What each chart and matrix of the page shows."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from corpus_pipeline.metrics.profiles import LONGEST_LENGTH
from corpus_pipeline.report.comparison import Comparison, Panel, Score
from corpus_pipeline.report.figures.charts import Axis, Chart, Series, line_chart, percent, short
from corpus_pipeline.report.summary import StageSummary, Summary

_CURVES_A_CHART = 6
_HEAT_STEPS = (1.02, 1.07, 1.15, 1.3, 1.6, 2.2, 4)


class Cell(NamedTuple):
    text: str
    style: str = ""


class Matrix(NamedTuple):
    corner: str
    columns: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Cell]]]


def featured_scores(comparison: Comparison, panel: Panel) -> Iterator[tuple[int, Score]]:
    """Yield the scores to draw, each with a colour that is the same for every corpus."""
    for score in panel.scores:
        if score.tokenizer in comparison.featured:
            yield comparison.featured.index(score.tokenizer), score


def rank_chart(comparison: Comparison, panel: Panel) -> Chart | None:
    series = []
    for colour, score in featured_scores(comparison, panel):
        shares = [count / score.rank.tokens for count in score.profile.get("rank_counts", ())]
        points = list(zip(score.profile.get("ranks", ()), shares, strict=True))
        series.append(Series(score.tokenizer, colour, points))
    return line_chart(series, Axis("Rank of token", log=True), Axis(log=True, label=percent))


def length_chart(comparison: Comparison, panel: Panel) -> Chart | None:
    series = [
        Series(s.tokenizer, colour, [(n, c / s.rank.tokens) for n, c in enumerate(counts)])
        for colour, s in featured_scores(comparison, panel)
        if s.rank.tokens and (counts := s.profile.get("length_counts"))
    ]
    ends = {0.0: "partial", LONGEST_LENGTH: f"{LONGEST_LENGTH}+"}
    x = Axis("Characters in a token", label=lambda length: ends.get(length, short(length)))
    return line_chart(series, x, Axis(label=percent))


def compression_charts(summary: Summary) -> list[Chart]:
    """Trainings that differ only in where they stop share a curve, so the longest is drawn."""
    longest: dict[str, StageSummary] = {}
    trained = summary.offering("curve")
    for stage in sorted(trained, key=lambda stage: stage.metrics.get("vocab_size") or 0):
        recipe = {**stage.settings, **stage.inputs, "vocab_size": 0, "checkpoint_every": 0}
        longest[json.dumps(recipe, sort_keys=True)] = stage
    drawn = [stage for stage in trained if any(stage is kept for kept in longest.values())]
    return _few_at_a_time(
        {s.name: _curve(s.profile["curve"]) for s in drawn}, Axis("Vocabulary size"), Axis()
    )


def token_length_charts(summary: Summary) -> list[Chart]:
    """Chart, for each set of token files, the share of documents that fit in a given length."""
    curves = {}
    for stage in summary.offering("document_lengths"):
        bins = stage.profile["document_lengths"]
        total = sum(bins["documents"])
        fitting = zip(bins["max_tokens"], accumulate(bins["documents"]), strict=True)
        start = [(shortest - 1, 0) for shortest in bins["min_tokens"][:1]]
        curves[stage.name] = [
            (size, count / total) for size, count in [*start, *fitting] if size > 0
        ]
    return _few_at_a_time(curves, Axis("Tokens", log=True), Axis(label=percent))


def _few_at_a_time(
    curves: Mapping[str, Sequence[tuple[float, float]]], x: Axis, y: Axis
) -> list[Chart]:
    series = [Series(name, n % _CURVES_A_CHART, curves[name]) for n, name in enumerate(curves)]
    starts = range(0, len(series), _CURVES_A_CHART)
    charts = (line_chart(series[start : start + _CURVES_A_CHART], x, y) for start in starts)
    return [chart for chart in charts if chart]


def _curve(curve: Mapping[str, Sequence[float]]) -> list[tuple[float, float]]:
    return [(x, y) for x, y in zip(curve["vocab_size"], curve["bytes_per_token"], strict=True) if y]


def cost_matrix(comparison: Comparison) -> Matrix:
    """Tokens per word, or bytes per token without spaces, shaded by tokens over the fewest."""

    def cell(panel: Panel, score: Score) -> Cell:
        excess = panel.excess(score)
        text = score.show(score.measure) + "*" * score.unspaced
        return Cell(text, "best" if excess == 0 and panel.scores[1:] else _heat(1 + (excess or 0)))

    return _matrix(comparison, cell)


def premium_matrix(comparison: Comparison) -> Matrix:
    def cell(_: Panel, score: Score) -> Cell:
        premium = score.figures.get("premium")
        return Cell("n/a") if premium is None else Cell(f"{premium:.2f}", _heat(math.sqrt(premium)))

    return _matrix(comparison, cell)


def _heat(ratio: float) -> str:
    return f"h{sum(ratio > step for step in _HEAT_STEPS)}"


def _matrix(comparison: Comparison, cell: Callable[[Panel, Score], Cell]) -> Matrix:
    """Tabulate tokenizers against corpora, with the longer side running down the page."""
    names, corpora = comparison.ranking, [panel.corpus for panel in comparison.panels]
    cells = {
        (s.tokenizer, p.corpus): Cell(f"({shown.text})", "lossy") if s.rank.loses_text else shown
        for p in comparison.panels
        for s in p.scores
        if (shown := cell(p, s))
    }
    grid = [[cells.get((name, corpus), Cell("")) for corpus in corpora] for name in names]
    if len(names) >= len(corpora):
        return Matrix("Tokenizer", corpora, list(zip(names, grid, strict=True)))
    return Matrix("Corpus", names, list(zip(corpora, zip(*grid, strict=True), strict=True)))
