"""What each chart of the page shows."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

from corpus_pipeline.metrics.profiles import LONGEST_LENGTH
from corpus_pipeline.report.comparison import Score
from corpus_pipeline.report.figures.charts import Axis, Chart, Points, line_chart, percent, short
from corpus_pipeline.report.summary import Summary

_LINES_A_CHART = 6


def usage_charts(scores: Sequence[Score]) -> list[Chart]:
    """Chart the shares of a corpus's tokens by rank and by length."""
    by_rank, by_length = {}, {}
    for score in (score for score in scores if score.rank.tokens):
        counts, lengths = (
            [count / score.rank.tokens for count in score.profile.get(key, ())]
            for key in ("rank_counts", "length_counts")
        )
        by_rank[score.tokenizer] = list(zip(score.profile.get("ranks", ()), counts, strict=True))
        by_length[score.tokenizer] = list(enumerate(lengths))
    ends = {0.0: "<1", LONGEST_LENGTH: f"{LONGEST_LENGTH}+"}
    length = Axis("Characters in a token", label=lambda length: ends.get(length, short(length)))
    rank, title = Axis("Rank of token", log=True), "Share of all tokens, by"
    return [
        *_few_at_a_time(by_rank, rank, Axis(f"{title} rank", log=True, label=percent)),
        *_few_at_a_time(by_length, length, Axis(f"{title} length", label=percent)),
    ]


def distinct_curves(summary: Summary) -> dict[str, Any]:
    """Return the trainings' curves, other than those that lie along a longer one."""
    curves = {stage.name: stage.profile["curve"] for stage in summary.offering("curve")}
    kept: dict[str, dict[int, int]] = {}
    for name in sorted(curves, key=lambda name: -curves[name]["vocab_size"][-1]):
        tokens = dict(zip(curves[name]["vocab_size"], curves[name]["tokens"], strict=True))
        if not any(
            min(tokens) == min(other)
            and all(other.get(n, count) == count for n, count in tokens.items())
            for other in kept.values()
        ):
            kept[name] = tokens
    return {name: curve for name, curve in curves.items() if name in kept}


def compression_charts(curves: Mapping[str, Any]) -> list[Chart]:
    series = {
        name: [(x, y) for x, y in zip(c["vocab_size"], c["bytes_per_token"], strict=True) if y]
        for name, c in curves.items()
    }
    x = Axis("Vocabulary size", from_zero=False)
    return _few_at_a_time(series, x, Axis("Bytes per token on the training text"))


def spread_chart(name: str, spreads: Sequence[float]) -> Chart | None:
    """Chart, by round, how many more tokens the most expensive language needs than the least."""
    x = Axis("Round", from_zero=False)
    y = Axis("Gap between the most and the fewest tokens", label=percent)
    return line_chart({name: list(enumerate(spreads, 1))}, x, y)


def document_length_charts(summary: Summary) -> list[Chart]:
    """Chart, for each set of token files, the share of documents that fit in a given length."""
    series = {}
    for stage in summary.offering("document_lengths"):
        bins = stage.profile["document_lengths"]
        total = sum(bins["documents"])
        fitting = zip(bins["max_tokens"], accumulate(bins["documents"]), strict=True)
        start = [(shortest - 1, 0) for shortest in bins["min_tokens"][:1]]
        series[stage.name] = [(n, count / total) for n, count in [*start, *fitting] if n > 0]
    y = Axis("Documents that fit in a given length", label=percent)
    return _few_at_a_time(series, Axis("Tokens", log=True), y)


def _few_at_a_time(series: Mapping[str, Points], x: Axis, y: Axis) -> list[Chart]:
    items = list(series.items())
    groups = (items[at : at + _LINES_A_CHART] for at in range(0, len(items), _LINES_A_CHART))
    return [chart for group in groups if (chart := line_chart(dict(group), x, y))]
