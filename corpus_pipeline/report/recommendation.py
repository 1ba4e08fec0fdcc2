"""Which tokenizer to use, why, and what speaks against it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from corpus_pipeline.report.comparison import Comparison, Score, Standing
from corpus_pipeline.report.formats import show_share
from corpus_pipeline.report.lineage import trained_on
from corpus_pipeline.report.summary import Summary
from corpus_pipeline.units import abridged, counted, listed

_TIED = 1.005
_CLOSE = 1.03  # a smaller vocabulary is offered if its tokens are within this factor


@dataclass(frozen=True)
class Recommendation:
    comparison: Comparison
    pick: Standing
    reasons: Sequence[str]
    cautions: Sequence[str]

    @property
    def is_choice(self) -> bool:
        return len(self.comparison.standings) > 1


def recommendations(summary: Summary, found: Sequence[Comparison]) -> list[Recommendation]:
    """Return one for each evaluation or, if there is none, one from the token counts."""
    used = [comparison for comparison in found if comparison.stage] or found
    return [_recommend(summary, comparison) for comparison in used if comparison.standings]


def _recommend(summary: Summary, comparison: Comparison) -> Recommendation:
    standings = comparison.standings
    pick, *others = standings
    rivals = [standing for standing in others if not standing.rank.loses_text]
    if rivals or (others and pick.rank.loses_text):
        lead = _lead(pick, others[0])
    else:
        lead = f"{pick.tokenizer} is the only one that covers the text. " * bool(others)
        lead += _description(pick)
    tied = bool(rivals) and pick.rank.tokens < rivals[0].rank.tokens < _TIED * pick.rank.tokens
    reasons = [
        lead,
        *["In practice that is a tie."] * tied,
        *_against_loaded(summary, pick, rivals),
        *_other_winners(pick, rivals),
        *_smaller(pick, rivals),
        *_fairest(comparison),
    ]
    cautions = [*_seen_in_training(summary, standings), *_lost_text(standings)]
    return Recommendation(comparison, pick, reasons, [*cautions, *_changed_text(pick, rivals)])


def _rate(score: Score) -> str:
    return f"{score.show(score.measure)} {score.measure.label.lower()}"


def _description(pick: Standing) -> str:
    first, *rest = sorted(pick.scores, key=lambda score: score.number("bytes_per_token"))
    if rest:
        ends = [f"{s.number('bytes_per_token'):.3f} on {s.corpus}" for s in (first, rest[-1])]
        return f"Bytes per token with {pick.tokenizer} run from {ends[0]} to {ends[1]}."
    tokens = counted(first.rank.tokens, "token")
    return f"{pick.tokenizer} encodes {first.corpus} in {tokens}: {_rate(first)}."


def _against(one: Standing, other: Standing) -> str:
    """Compare two tokenizers, as in `12.0% fewer tokens than gpt2`."""
    if one.rank.tokens == other.rank.tokens:
        return f"as many tokens as {other.tokenizer}"
    direction = "fewer" if one.rank.tokens < other.rank.tokens else "more"
    difference = show_share(abs(1 - one.rank.tokens / other.rank.tokens))
    return f"{difference} {direction} tokens than {other.tokenizer}"


def _lead(pick: Standing, second: Standing) -> str:
    claim = f"{pick.tokenizer} needs {_against(pick, second)}"
    if len(pick.scores) > 1:
        return f"{claim}, averaged over {len(pick.scores)} corpora with equal weight."
    [ours], [theirs] = pick.scores, second.scores
    claim += f" on {ours.corpus}: {_rate(ours)} against {theirs.show(ours.measure)}."
    paired = theirs.profile.get("against_best")
    if (
        not paired
        or paired["tokenizer"] != pick.tokenizer
        or pick.rank.tokens == second.rank.tokens
    ):
        return claim
    if paired["low"] <= 1:
        return f"{claim} A lead that small may be chance."
    low, high = (show_share(1 - 1 / paired[end]) for end in ("low", "high"))
    return f"{claim} The saving's 95% interval is {low} to {high}."


def _against_loaded(summary: Summary, pick: Standing, rivals: Sequence[Standing]) -> Iterator[str]:
    """Say what a new tokenizer gains over existing ones, unless the runner-up is one."""
    loaded = summary.loading("tokenizer")
    best = next((rival for rival in rivals if rival.tokenizer in loaded), None)
    if best and best is not rivals[0] and pick.tokenizer not in loaded:
        yield f"It needs {_against(pick, best)}, the best existing tokenizer here."


def _other_winners(pick: Standing, rivals: Sequence[Standing]) -> Iterator[str]:
    wins: dict[str, list[str]] = {}
    for scores in zip(pick.scores, *(rival.scores for rival in rivals), strict=True):
        best = min(scores, key=lambda score: score.rank)
        if best.tokenizer != pick.tokenizer:
            margin = show_share(1 - best.rank.tokens / scores[0].rank.tokens)
            wins.setdefault(best.tokenizer, []).append(f"{best.corpus} (by {margin})")
    if wins:
        ordered = sorted(wins.items(), key=lambda win: -len(win[1]))
        named = [f"{name} on {listed(corpora)}" for name, corpora in ordered]
        yield f"Others do better in places: {'; '.join(abridged(named, 3))}."
    elif rivals and len(pick.scores) > 1:
        yield "No other does better on any corpus."


def _smaller(pick: Standing, rivals: Sequence[Standing]) -> Iterator[str]:
    _, tokens, size = pick.rank
    close = [r for r in rivals if r.rank.vocab_size < size and r.rank.tokens <= _CLOSE * tokens]
    if small := min(close, key=lambda rival: rival.rank.vocab_size, default=None):
        yield (
            f"For a smaller embedding table, take {small.tokenizer}: {small.rank.vocab_size:,.0f} "
            f"rows in place of {size:,.0f}, at {show_share(small.rank.tokens / tokens - 1)} "
            "more tokens."
        )


def _fairest(comparison: Comparison) -> Iterator[str]:
    valid = [s.tokenizer for s in comparison.standings if not s.rank.loses_text]
    if len(gini := {name: value for name, value in comparison.gini.items() if name in valid}) > 1:
        fairest = min(gini, key=lambda name: gini[name])
        yield f"{fairest} treats the languages most evenly (Gini {gini[fairest]:.3f})."


def _seen_in_training(summary: Summary, standings: Sequence[Standing]) -> Iterator[str]:
    scores = [score for standing in standings for score in standing.scores]
    if seen := [score for score in scores if trained_on(summary, score.tokenizer, score.corpus)]:
        who = listed(score.tokenizer for score in seen)
        yield (
            f"The training text of {who} overlaps {listed(score.corpus for score in seen)}, "
            "which flatters the figures. Measure on the holdout of a split."
        )


def _lost_text(standings: Sequence[Standing]) -> Iterator[str]:
    if lossy := [standing for standing in standings if standing.rank.loses_text]:
        worst = show_share(max(s.number("unknown_tokens") for one in lossy for s in one.scores))
        who = listed(standing.tokenizer for standing in lossy)
        rank = ", which is ranked last" if len(lossy) == 1 else ", which are ranked last"
        yield (
            f"Text is lost with {who}{rank * (len(lossy) < len(standings))}: "
            f"up to {worst} of the tokens on a corpus are the unknown token."
        )


def _changed_text(pick: Standing, rivals: Sequence[Standing]) -> Iterator[str]:
    if failures := pick.total("round_trip_failures"):
        caution = (
            f"{pick.tokenizer} changes the text of {failures:,.0f} of "
            f"{counted(pick.total('documents'), 'document')} when they are encoded and decoded."
        )
        if exact := next((r for r in rivals if not r.total("round_trip_failures")), None):
            caution += f" The best that changes none is {exact.tokenizer}, with "
            caution += f"{_against(exact, pick)}."
        yield caution
