"""Which tokenizer to use, and the findings for and against it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from corpus_pipeline.metrics.ranking import LOSSES, MAX_LOSS
from corpus_pipeline.report.comparison import Comparison, Standing
from corpus_pipeline.report.findings import cautions, reasons
from corpus_pipeline.report.findings.finding import Finding
from corpus_pipeline.report.lineage import balanced_on, describe, trained_on, unconfigured
from corpus_pipeline.report.summary import Summary

_TIED = 1.005
_CLOSE = 1.03  # a smaller vocabulary is offered if its tokens are within this factor
_INTENDED = 0.75  # an extension is meant for the corpora whose tokens it cuts to this share
_EXPLAINED = 3  # of the tokenizers that are ruled out; the others are only named


class Recommendation(NamedTuple):
    comparison: Comparison
    pick: Standing | None  # None if there were several, and all are ruled out
    findings: Sequence[Finding]
    origin: str  # how the pick was made, if the report describes its stage

    @property
    def is_choice(self) -> bool:
        return len(self.comparison.standings) > 1

    @property
    def heading(self) -> str:
        name = self.pick.tokenizer if self.pick else "none of these"
        return f"Use {name}" if self.is_choice else name

    @property
    def reasons(self) -> list[str]:
        return [f.sentence() for f in self.findings if not isinstance(f, cautions.Caution)]

    @property
    def cautions(self) -> list[str]:
        return [f.sentence() for f in self.findings if isinstance(f, cautions.Caution)]


def recommendations(summary: Summary, found: Sequence[Comparison]) -> list[Recommendation]:
    """Return one for each evaluation or, if there is none, one from the token counts."""
    used = [comparison for comparison in found if comparison.stage] or found
    return [_recommend(summary, comparison) for comparison in used if comparison.standings]


def _recommend(summary: Summary, comparison: Comparison) -> Recommendation:
    pick, *others = standings = comparison.standings
    rivals = [standing for standing in others if standing.rank.usable]
    doubts = [*_ruled_out(standings), *_lost_text(standings), *_seen_text(summary, standings)]
    if others and not pick.rank.usable:
        return Recommendation(comparison, None, [reasons.NoneUsable(), *doubts], "")
    findings = [
        *(_lead(pick, rivals[0]) if rivals else _alone(pick, others)),
        *_against_loaded(summary, pick, rivals),
        *_other_winners(pick, others),
        *(_price_in_compute(pick, rivals) if pick.model else _price_in_rows(comparison, rivals)),
        *_fairness(comparison, pick),
        *doubts,
        *(cautions.BeyondAnothersLimit(pick.tokenizer, b) for b in pick.beyond_others[:1]),
        *_changed_ids(summary, comparison, pick),
        *_changed_text(pick, rivals),
    ]
    origin = ""
    if pick.tokenizer in summary.returning("tokenizer"):
        origin = f"The tokenizer `{pick.tokenizer}` was {describe(summary, pick.tokenizer)}."
    return Recommendation(comparison, pick, findings, origin)


def _alone(pick: Standing, ruled_out: Sequence[Standing]) -> Iterator[Finding]:
    if ruled_out:
        yield reasons.OnlyUsable(pick.tokenizer)
    first, *rest = sorted(pick.scores, key=lambda score: score.number("bytes_per_token"))
    yield reasons.CompressionRange(first, rest[-1]) if rest else reasons.Encodes(first)


def _lead(pick: Standing, second: Standing) -> Iterator[Finding]:
    yield reasons.Lead(pick.scores, second.scores, pick.cost / second.cost, bool(pick.model))
    if pick.cost == second.cost:
        return
    if len(pick.scores) == 1 and (ends := pick.scores[0].ratio_interval(second.scores[0])):
        low, high = (end * pick.token_cost / second.token_cost for end in ends)
        yield reasons.LeadInterval(1 - high, 1 - low)
    if second.cost < _TIED * pick.cost:
        yield reasons.Tie()


def _against_loaded(
    summary: Summary, pick: Standing, rivals: Sequence[Standing]
) -> Iterator[Finding]:
    """Say what a new tokenizer gains over existing ones, unless the runner-up is one."""
    made_by = {name: unconfigured(summary, name) for name in summary.returning("tokenizer")}
    loaded = [name for name, stage in made_by.items() if stage and not stage.inputs]
    best = next((rival for rival in rivals if rival.tokenizer in loaded), None)
    if best and best is not rivals[0] and pick.tokenizer not in loaded:
        ratio = pick.cost / best.cost
        yield reasons.BeatsExisting(pick.tokenizer, best.tokenizer, ratio, bool(pick.model))


def _other_winners(pick: Standing, others: Sequence[Standing]) -> Iterator[Finding]:
    usable = [pick, *(other for other in others if other.rank.usable)]
    savings: dict[str, dict[str, float]] = {}
    for corpus, cost in pick.costs.items():
        best = min(usable, key=lambda standing: standing.costs[corpus])
        if best is not pick:
            savings.setdefault(best.tokenizer, {})[corpus] = 1 - best.costs[corpus] / cost
    if savings:
        yield reasons.BetterInPlaces(savings, bool(pick.model))
    elif others and len(pick.scores) > 1 and not any(other.wins_over(pick) for other in others):
        yield reasons.BestEverywhere(bool(pick.model))


def _price_in_compute(pick: Standing, rivals: Sequence[Standing]) -> Iterator[Finding]:
    fewest = min([pick, *rivals], key=lambda standing: standing.rank.tokens)
    if fewest is not pick:
        ratios = fewest.rank.tokens / pick.rank.tokens, fewest.cost / pick.cost
        yield reasons.FewerTokensMoreCompute(fewest.tokenizer, pick.tokenizer, *ratios)


def _price_in_rows(comparison: Comparison, rivals: Sequence[Standing]) -> Iterator[Finding]:
    _, _, tokens, size = comparison.standings[0].rank
    close = [r for r in rivals if r.rank.vocab_size < size and r.rank.tokens <= _CLOSE * tokens]
    if small := min(close, key=lambda rival: rival.rank.vocab_size, default=None):
        ratio = small.rank.tokens / tokens
        yield reasons.SmallerOption(small.tokenizer, small.rank.vocab_size, size, ratio)
    elif comparison.steps:
        *earlier, last = comparison.steps
        yield reasons.LastStep(last, earlier[-1] if earlier else None)


def _fairness(comparison: Comparison, pick: Standing) -> Iterator[Finding]:
    if not comparison.reference:
        return
    worst = max(pick.scores, key=lambda score: score.number("premium"))
    if worst.number("premium") > 1:
        yield reasons.WorstLanguage(worst, comparison.reference)
    usable = [standing.tokenizer for standing in comparison.standings if standing.rank.usable]
    if len(usable) > 1:
        gini, fairest = min((comparison.overall(name, "gini") or 0, name) for name in usable)
        yield reasons.Fairest(fairest, gini, len(usable) < len(comparison.standings))


def _changed_ids(summary: Summary, comparison: Comparison, pick: Standing) -> Iterator[Finding]:
    name, baseline = pick.tokenizer, comparison.baseline
    stage = unconfigured(summary, name)
    if not baseline and stage and (base := stage.input("base")):
        yield cautions.NoBaseline(name, base)
    if not baseline or baseline == name:
        return
    changed = [score for score in pick.scores if score.number("changed_documents")]
    if kept := [score.corpus for score in pick.scores if not score.number("changed_documents")]:
        yield reasons.KeepsIds(kept, baseline)
    shares, ratios = {}, {}
    for score in changed:
        ratio = score.rank.tokens / (comparison.scores[baseline, score.corpus].rank.tokens or 1)
        if ratio > _INTENDED:
            shares[score.corpus], ratios[score.corpus] = score.number("changed_documents"), ratio
    if shares:
        yield cautions.ChangesIds(name, shares, ratios, baseline)
    elif changed:
        yield reasons.ChangesIdsForGain([score.corpus for score in changed])


def _ruled_out(standings: Sequence[Standing]) -> Iterator[Finding]:
    """Explain the best first, since those are the ones that a reader will miss."""
    pick = standings[0]
    failing = [standing for standing in standings if standing.rank.fails_checks]
    for place, standing in enumerate(failing[:_EXPLAINED]):
        forgone, wins = None, standing.wins_over(pick)
        if wins and pick.rank.usable and not standing.rank.loses_text:
            ratio = standing.cost / pick.cost
            is_best = place == 0 and ratio < 1
            forgone = cautions.Forgone(pick.tokenizer, ratio, wins, is_best, bool(pick.model))
        yield cautions.RuledOut(standing.tokenizer, standing.failed, forgone)
    if rest := [standing.tokenizer for standing in failing[_EXPLAINED:]]:
        yield cautions.MoreRuledOut(rest)


def _lost_text(standings: Sequence[Standing]) -> Iterator[Finding]:
    for key in LOSSES:
        if lossy := {s.tokenizer: s.worst(key) for s in standings if s.worst(key) > MAX_LOSS}:
            yield cautions.LosesText(list(lossy), key, max(lossy.values()))


def _seen_text(summary: Summary, standings: Sequence[Standing]) -> Iterator[Finding]:
    """Group the tokenizers by what they saw, so that none is said to overlap another's corpus."""
    for has_seen in (trained_on, balanced_on):
        by_corpora: dict[tuple[str, ...], list[str]] = {}
        for standing in standings:
            if seen := tuple(c for c in standing.costs if has_seen(summary, standing.tokenizer, c)):
                by_corpora.setdefault(seen, []).append(standing.tokenizer)
        for corpora, tokenizers in by_corpora.items():
            yield cautions.SeenText(tokenizers, corpora, has_seen is balanced_on)


def _changed_text(pick: Standing, rivals: Sequence[Standing]) -> Iterator[Finding]:
    documents = pick.total("documents")
    if normalized := pick.total("round_trip_normalized"):
        yield reasons.Normalizes(pick.tokenizer, normalized, documents)
    if corrupted := pick.total("round_trip_corrupted"):
        exact = next((rival for rival in rivals if not rival.total("round_trip_corrupted")), None)
        other = (exact.tokenizer, exact.cost / pick.cost) if exact else None
        yield cautions.Corrupts(pick.tokenizer, corrupted, documents, other, bool(pick.model))
