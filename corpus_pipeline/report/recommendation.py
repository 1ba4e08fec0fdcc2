"""Which tokenizer to use, why, and what speaks against it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from corpus_pipeline.metrics.ranking import MAX_LOSS
from corpus_pipeline.report.comparison import Comparison, Score, Standing
from corpus_pipeline.report.formats import show_share
from corpus_pipeline.report.lineage import balanced_on, describe, trained_on
from corpus_pipeline.report.summary import Summary
from corpus_pipeline.units import abridged, counted, listed

_TIED = 1.005
_CLOSE = 1.03  # a smaller vocabulary is offered if its tokens are within this factor
_INTENDED = 0.75  # an extension is meant for the corpora whose tokens it cuts to this share


class Recommendation(NamedTuple):
    comparison: Comparison
    reasons: Sequence[str]
    cautions: Sequence[str]
    origin: str  # how the pick was made, if the report describes its stage

    @property
    def is_choice(self) -> bool:
        return len(self.comparison.standings) > 1

    @property
    def pick(self) -> Standing | None:
        """The best tokenizer, unless there were several and none of them is usable."""
        best = self.comparison.standings[0]
        return best if best.rank.usable or not self.is_choice else None

    @property
    def heading(self) -> str:
        return "Use " * self.is_choice + (self.pick.tokenizer if self.pick else "none of these")


def recommendations(summary: Summary, found: Sequence[Comparison]) -> list[Recommendation]:
    """Return one for each evaluation or, if there is none, one from the token counts."""
    used = [comparison for comparison in found if comparison.stage] or found
    return [_recommend(summary, comparison) for comparison in used if comparison.standings]


def _recommend(summary: Summary, comparison: Comparison) -> Recommendation:
    pick, *others = standings = comparison.standings
    rivals = [standing for standing in others if standing.rank.usable]
    cautions = [*_failed_checks(standings), *_lost_text(standings), *_seen_text(summary, standings)]
    if others and not pick.rank.usable:
        return Recommendation(comparison, ["Each one fails a check or loses text."], cautions, "")
    reasons = [
        *(_lead(pick, rivals[0]) if rivals else _alone(pick, others)),
        *_against_loaded(summary, pick, rivals),
        *_other_winners(pick, rivals),
        *_price_of_size(comparison, pick, rivals),
        *_fairness(comparison, pick),
    ]
    for sentence, is_harm in _changed_ids(summary, comparison, pick):
        (cautions if is_harm else reasons).append(sentence)
    origin = ""
    if pick.tokenizer in summary.returning("tokenizer"):
        origin = f"{pick.tokenizer} was {describe(summary, pick.tokenizer)}."
    return Recommendation(comparison, reasons, [*cautions, *_changed_text(pick, rivals)], origin)


def _rate(score: Score) -> str:
    return f"{score.show(score.measure)} {score.measure.label.lower()}"


def _alone(pick: Standing, unusable: Sequence[Standing]) -> Iterator[str]:
    if unusable:
        merits = ["passes its checks"] * any(s.rank.fails_checks for s in unusable)
        merits += ["covers the text"] * any(s.rank.loses_text for s in unusable)
        yield f"{pick.tokenizer} is the only one that {listed(merits)}."
    first, *rest = sorted(pick.scores, key=lambda score: score.number("bytes_per_token"))
    if rest:
        ends = [f"{s.number('bytes_per_token'):.3f} on {s.corpus}" for s in (first, rest[-1])]
        yield f"Bytes per token with {pick.tokenizer} run from {ends[0]} to {ends[1]}."
    else:
        tokens = counted(first.rank.tokens, "token")
        yield f"{pick.tokenizer} encodes {first.corpus} in {tokens}: {_rate(first)}."


def _against(one: Standing, other: Standing) -> str:
    """Compare two tokenizers, as in `12.0% fewer tokens than gpt2`."""
    if (ratio := one.rank.tokens / other.rank.tokens) == 1:
        return f"as many tokens as {other.tokenizer}"
    direction = "fewer" if ratio < 1 else "more"
    return f"{show_share(abs(1 - ratio))} {direction} tokens than {other.tokenizer}"


def _lead(pick: Standing, second: Standing) -> Iterator[str]:
    claim = f"{pick.tokenizer} needs {_against(pick, second)}"
    if len(pick.scores) > 1:
        yield f"{claim}, averaged over {len(pick.scores)} corpora with equal weight."
    else:
        [ours], [theirs] = pick.scores, second.scores
        yield f"{claim} on {ours.corpus}: {_rate(ours)} against {theirs.show(ours.measure)}."
        paired = theirs.profile.get("against_best")
        if paired and paired["tokenizer"] == pick.tokenizer and ours.rank != theirs.rank:
            low, high = (show_share(1 - 1 / paired[end]) for end in ("low", "high"))
            interval = f"The saving's 95% interval is {low} to {high}."
            yield interval if paired["low"] > 1 else "A lead that small may be chance."
    if pick.rank.tokens < second.rank.tokens < _TIED * pick.rank.tokens:
        yield "In practice that is a tie."


def _against_loaded(summary: Summary, pick: Standing, rivals: Sequence[Standing]) -> Iterator[str]:
    """Say what a new tokenizer gains over existing ones, unless the runner-up is one."""
    loaded = [name for name, stage in summary.returning("tokenizer").items() if not stage.inputs]
    best = next((rival for rival in rivals if rival.tokenizer in loaded), None)
    if best and best is not rivals[0] and pick.tokenizer not in loaded:
        yield f"It needs {_against(pick, best)}, the best existing tokenizer here."


def _other_winners(pick: Standing, rivals: Sequence[Standing]) -> Iterator[str]:
    wins: dict[str, list[str]] = {}
    for ours, *theirs in zip(pick.scores, *(rival.scores for rival in rivals), strict=True):
        best = min(ours, *theirs, key=lambda score: score.rank.tokens) if theirs else ours
        if best is not ours:
            margin = show_share(1 - best.rank.tokens / ours.rank.tokens)
            wins.setdefault(best.tokenizer, []).append(f"{best.corpus} (by {margin})")
    if wins:
        ordered = sorted(wins.items(), key=lambda win: -len(win[1]))
        named = [f"{name} on {listed(corpora)}" for name, corpora in ordered]
        yield f"Others do better in places: {'; '.join(abridged(named, 3))}."
    elif rivals and len(pick.scores) > 1:
        yield "No other does better on any corpus."


def _price_of_size(
    comparison: Comparison, pick: Standing, rivals: Sequence[Standing]
) -> Iterator[str]:
    tokens, size = pick.rank.tokens, pick.rank.vocab_size
    close = [r for r in rivals if r.rank.vocab_size < size and r.rank.tokens <= _CLOSE * tokens]
    if small := min(close, key=lambda rival: rival.rank.vocab_size, default=None):
        yield (
            f"For a smaller embedding table, take {small.tokenizer}: {small.rank.vocab_size:,.0f} "
            f"rows in place of {size:,.0f}, at {show_share(small.rank.tokens / tokens - 1)} "
            "more tokens."
        )
    elif comparison.steps:
        *earlier, last = comparison.steps
        before = f", against {earlier[-1].rows_per_percent:,.0f} a step earlier" if earlier else ""
        yield (
            f"The step up from {last.start.name} costs {counted(last.rows, 'embedding row')}: "
            f"{last.rows_per_percent:,.0f} for each 1% of tokens saved{before}."
        )


def _fairness(comparison: Comparison, pick: Standing) -> Iterator[str]:
    if not comparison.reference:
        return
    worst = max(pick.scores, key=lambda score: score.number("premium"))
    if worst.corpus != comparison.reference:
        yield (
            f"With {pick.tokenizer}, the most expensive language is {worst.corpus}, at "
            f"{worst.number('premium'):.2f} times the tokens of {comparison.reference}."
        )
    usable = [standing.tokenizer for standing in comparison.standings if standing.rank.usable]
    if len(usable) > 1:
        gini, fairest = min((comparison.overall(name, "gini") or 0, name) for name in usable)
        yield f"{fairest} treats the languages most evenly (Gini {gini:.3f})."


def _changed_ids(
    summary: Summary, comparison: Comparison, pick: Standing
) -> Iterator[tuple[str, bool]]:
    """Say where the pick's ids differ from the baseline's, and whether that is a harm."""
    name, stage = pick.tokenizer, summary.stages.get(pick.tokenizer)
    baseline = comparison.stage.input("baseline") if comparison.stage else None
    if not baseline and stage and (base := stage.input("base")):
        remedy = f"Evaluate both with `baseline: {base}`."
        yield f"{name} extends {base}, and may change the ids of old text. {remedy}", True
    if not baseline or baseline == name:
        return
    changed = [score for score in pick.scores if score.number("changed_documents")]
    if kept := [score.corpus for score in pick.scores if not score.number("changed_documents")]:
        yield f"Every document of {listed(kept)} keeps the ids that {baseline} gives it.", False
    if harmed := [
        f"{show_share(score.number('changed_documents'))} of the documents of {score.corpus}"
        for score in changed
        if score.rank.tokens > _INTENDED * comparison.scores[baseline, score.corpus].rank.tokens
    ]:
        harm = f"A model that was trained with {baseline} has not seen that text in this form."
        yield f"{name} changes the ids of {listed(harmed)}, and saves little there. {harm}", True
    elif changed:
        yield f"Ids change only on {listed(s.corpus for s in changed)}, which gains by it.", False


def _ranked_last(who: Sequence[Standing], standings: Sequence[Standing]) -> str:
    names = listed(standing.tokenizer for standing in who)
    verb = "is" if len(who) == 1 else "are"
    return f"{names}, which {verb} ranked last" if standings[0].rank.usable else names


def _failed_checks(standings: Sequence[Standing]) -> Iterator[str]:
    if failing := [standing for standing in standings if standing.failed_checks]:
        first = failing[0].failed_checks[0]
        yield f"A check rules out {_ranked_last(failing, standings)}: {first}."


def _lost_text(standings: Sequence[Standing]) -> Iterator[str]:
    for key, loss in (
        ("unknown_tokens", "of the tokens on a corpus are the unknown token"),
        ("lost_bytes", "of a corpus's bytes have no token and are dropped"),
    ):
        if lossy := [standing for standing in standings if standing.worst(key) > MAX_LOSS]:
            worst = show_share(max(standing.worst(key) for standing in lossy))
            yield f"Text is lost with {_ranked_last(lossy, standings)}: up to {worst} {loss}."


def _seen_text(summary: Summary, standings: Sequence[Standing]) -> Iterator[str]:
    scores = [score for standing in standings for score in standing.scores]
    for has_seen, text, effect in (
        (trained_on, "training text", "flatters the figures. Measure on the holdout of a split"),
        (
            balanced_on,
            "`balance_on` text",
            "flatters its evenness. Measure on other lines",
        ),
    ):
        if seen := [score for score in scores if has_seen(summary, score.tokenizer, score.corpus)]:
            who, corpora = listed(s.tokenizer for s in seen), listed(s.corpus for s in seen)
            yield f"The {text} of {who} overlaps {corpora}, which {effect}."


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
