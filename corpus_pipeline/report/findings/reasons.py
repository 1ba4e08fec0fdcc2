"""The findings that explain a recommendation.

A `ratio` is the first tokenizer's cost over the second's. The cost is compute where `compute` is
true, and otherwise tokens.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from corpus_pipeline.metrics.size_steps import Step
from corpus_pipeline.report.comparison import Score
from corpus_pipeline.report.findings.finding import Finding, compared
from corpus_pipeline.report.formats import named, show_share
from corpus_pipeline.units import abridged, counted, listed


@dataclass(frozen=True)
class NoneUsable(Finding):
    def sentence(self) -> str:
        return "Each one is ruled out by a check or loses text."


@dataclass(frozen=True)
class OnlyUsable(Finding):
    pick: str

    def sentence(self) -> str:
        return f"The tokenizer `{self.pick}` is the only one that is not ruled out."


@dataclass(frozen=True)
class Encodes(Finding):
    score: Score

    def sentence(self) -> str:
        score = self.score
        return (
            f"The tokenizer `{score.tokenizer}` encodes the corpus `{score.corpus}` in "
            f"{counted(score.rank.tokens, 'token')}: {_rate(score)}."
        )


@dataclass(frozen=True)
class CompressionRange(Finding):
    lowest: Score
    highest: Score

    def sentence(self) -> str:
        low, high = (
            f"{score.number('bytes_per_token'):.3f} on `{score.corpus}`"
            for score in (self.lowest, self.highest)
        )
        return f"Bytes per token with `{self.lowest.tokenizer}` run from {low} to {high}."


@dataclass(frozen=True)
class Lead(Finding):
    """The pick against the best of the others that are not ruled out."""

    ours: Sequence[Score]
    theirs: Sequence[Score]
    ratio: float
    compute: bool

    def sentence(self) -> str:
        ours, theirs = self.ours[0], self.theirs[0]
        lead = compared(self.ratio, theirs.tokenizer, compute=self.compute)
        claim = f"The tokenizer `{ours.tokenizer}` needs {lead}"
        if len(self.ours) > 1:
            return f"{claim}, averaged over {len(self.ours)} corpora with equal weight."
        rates = f"{_rate(ours)} against {theirs.show(ours.measure)}"
        if self.compute:
            rates += f", with {ours.vocab_size:,} embedding rows against {theirs.vocab_size:,}"
        return f"{claim} on the corpus `{ours.corpus}`: {rates}."


@dataclass(frozen=True)
class LeadInterval(Finding):
    """The 95% interval of the share of the runner-up's cost that the pick saves."""

    low: float
    high: float

    def sentence(self) -> str:
        if self.low <= 0:
            return "A lead that small may be chance."
        low, high = show_share(self.low), show_share(self.high)
        if low == high:
            return f"Both ends of the saving's 95% interval round to {low}."
        return f"The saving's 95% interval is {low} to {high}."


@dataclass(frozen=True)
class Tie(Finding):
    def sentence(self) -> str:
        return "In practice that is a tie."


@dataclass(frozen=True)
class BeatsExisting(Finding):
    """The pick against the best loaded tokenizer that is not ruled out."""

    pick: str
    existing: str
    ratio: float
    compute: bool

    def sentence(self) -> str:
        lead = compared(self.ratio, self.existing, compute=self.compute)
        return f"The tokenizer `{self.pick}` needs {lead}, the best existing one that can be used."


@dataclass(frozen=True)
class BetterInPlaces(Finding):
    """For each tokenizer that is not ruled out, the corpora that it wins, and its savings."""

    savings: Mapping[str, Mapping[str, float]]
    compute: bool

    def sentence(self) -> str:
        wins = [
            f"`{name}` on {listed(f'`{c}` (by {show_share(saved)})' for c, saved in own.items())}"
            for name, own in sorted(self.savings.items(), key=lambda win: -len(win[1]))
        ]
        less = "less compute" if self.compute else "fewer tokens"
        return f"Others need {less} in places: {'; '.join(abridged(wins, 3))}."


@dataclass(frozen=True)
class BestEverywhere(Finding):
    """No tokenizer of the comparison, ruled out or not, costs less on any corpus."""

    compute: bool

    def sentence(self) -> str:
        return f"No other needs {'less compute' if self.compute else 'fewer tokens'} on any corpus."


@dataclass(frozen=True)
class FewerTokensMoreCompute(Finding):
    other: str
    pick: str
    token_ratio: float
    compute_ratio: float

    def sentence(self) -> str:
        return (
            f"The tokenizer `{self.other}` needs {compared(self.token_ratio, self.pick)}, but its "
            f"larger vocabulary makes that {show_share(self.compute_ratio - 1)} more compute."
        )


@dataclass(frozen=True)
class SmallerOption(Finding):
    other: str
    rows: float
    pick_rows: float
    ratio: float

    def sentence(self) -> str:
        return (
            f"For a smaller embedding table, take `{self.other}`: {self.rows:,.0f} rows in place "
            f"of {self.pick_rows:,.0f}, at {show_share(self.ratio - 1)} more tokens."
        )


@dataclass(frozen=True)
class LastStep(Finding):
    step: Step
    earlier: Step | None

    def sentence(self) -> str:
        step, earlier = self.step, self.earlier
        before = f", against {earlier.rows_per_percent:,.0f} a step earlier" if earlier else ""
        return (
            f"The step up from `{step.start.name}` costs {counted(step.rows, 'embedding row')}: "
            f"{step.rows_per_percent:,.0f} for each 1% of tokens saved{before}."
        )


@dataclass(frozen=True)
class WorstLanguage(Finding):
    score: Score
    reference: str

    def sentence(self) -> str:
        return (
            f"With `{self.score.tokenizer}`, the most expensive language is `{self.score.corpus}`, "
            f"at {self.score.number('premium'):.2f} times the tokens of `{self.reference}`."
        )


@dataclass(frozen=True)
class Fairest(Finding):
    tokenizer: str
    gini: float
    some_ruled_out: bool

    def sentence(self) -> str:
        start = "Of those that are not ruled out," if self.some_ruled_out else "The tokenizer"
        return (
            f"{start} `{self.tokenizer}` treats the languages most evenly (Gini {self.gini:.3f})."
        )


@dataclass(frozen=True)
class KeepsIds(Finding):
    corpora: Sequence[str]
    baseline: str

    def sentence(self) -> str:
        corpora = named(self.corpora)
        return f"Every document of {corpora} keeps the ids that `{self.baseline}` gives it."


@dataclass(frozen=True)
class ChangesIdsForGain(Finding):
    corpora: Sequence[str]

    def sentence(self) -> str:
        return f"Ids change only on {named(self.corpora)}, where that saves many tokens."


@dataclass(frozen=True)
class Normalizes(Finding):
    pick: str
    documents: float
    total: float

    def sentence(self) -> str:
        return (
            f"With `{self.pick}`, {self.documents:,.0f} of {counted(self.total, 'document')} come "
            "back normalised: in another Unicode form or letter case, or with other white space."
        )


def _rate(score: Score) -> str:
    return f"{score.show(score.measure)} {score.measure.label.lower()}"
