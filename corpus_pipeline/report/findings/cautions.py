"""The findings that speak against a recommendation, or against the figures behind it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from corpus_pipeline.report.findings.finding import Finding, compared
from corpus_pipeline.report.formats import named, show_share
from corpus_pipeline.report.limits import Breach
from corpus_pipeline.units import abridged, counted, show_number

_LOSSES = {
    "unknown_tokens": "of the tokens on a corpus are the unknown token",
    "lost_bytes": "of a corpus's bytes have no token and are dropped",
}


class Caution(Finding):
    """A finding that the report sets apart."""


@dataclass(frozen=True)
class Forgone:
    """What a tokenizer that is ruled out would save."""

    pick: str
    ratio: float  # its cost over the pick's
    wins: Sequence[str]  # the corpora on which it costs less than the pick
    is_best: bool  # whether it would be the pick, if no check ruled any out
    compute: bool

    def sentence(self) -> str:
        if self.ratio >= 1:
            less = "less compute" if self.compute else "fewer tokens"
            return f"It needs {less} than `{self.pick}` only on {named(self.wins)}."
        start = "It would be the best choice: it" if self.is_best else "It"
        return f"{start} needs {compared(self.ratio, self.pick, compute=self.compute)}."


@dataclass(frozen=True)
class RuledOut(Caution):
    tokenizer: str
    breaches: Sequence[Breach]
    forgone: Forgone | None  # None if it is no better than the pick anywhere, or loses text

    def sentence(self) -> str:
        why = "; ".join(abridged(map(_breach, self.breaches), 2))
        cost = f" {self.forgone.sentence()}" if self.forgone else ""
        return f"The tokenizer `{self.tokenizer}` is ruled out by a check: {why}.{cost}"


@dataclass(frozen=True)
class MoreRuledOut(Caution):
    tokenizers: Sequence[str]

    def sentence(self) -> str:
        return f"Checks also rule out {named(self.tokenizers)}."


@dataclass(frozen=True)
class BeyondAnothersLimit(Caution):
    pick: str
    breach: Breach

    def sentence(self) -> str:
        why = _breach(self.breach)
        return f"The tokenizer `{self.pick}` would fail a check that another passes: {why}."


@dataclass(frozen=True)
class LosesText(Caution):
    tokenizers: Sequence[str]
    metric: str
    worst: float

    def sentence(self) -> str:
        loss = f"at worst, {show_share(self.worst)} {_LOSSES[self.metric]}"
        return f"Text is lost with {named(self.tokenizers)}: {loss}."


@dataclass(frozen=True)
class SeenText(Caution):
    tokenizers: Sequence[str]
    corpora: Sequence[str]
    in_balancing: bool

    def sentence(self) -> str:
        """The graph shows a common source. Filters may still have kept the two apart."""
        shared = (
            f"text of {named(self.tokenizers)} comes from the same files as {named(self.corpora)}, "
            "with no `split` between them. Any overlap flatters"
        )
        if self.in_balancing:
            return f"The `balance_on` {shared} the evenness, so measure on other lines."
        return f"The training {shared} the figures, so measure on held-out text."


@dataclass(frozen=True)
class NoBaseline(Caution):
    pick: str
    base: str

    def sentence(self) -> str:
        return (
            f"The tokenizer `{self.pick}` extends `{self.base}`, and may change the ids of old "
            f"text. Evaluate both with `baseline: {self.base}`."
        )


@dataclass(frozen=True)
class ChangesIds(Caution):
    pick: str
    shares: Mapping[str, float]  # of each corpus's documents
    ratios: Mapping[str, float]  # of its tokens to the baseline's, on each of those corpora
    baseline: str

    def sentence(self) -> str:
        changes = (
            f"{show_share(share)} of the documents of `{corpus}`, where it needs "
            f"{compared(self.ratios[corpus], self.baseline)}"
            for corpus, share in self.shares.items()
        )
        return (
            f"The tokenizer `{self.pick}` changes the ids of {'; '.join(abridged(changes, 3))}. "
            f"A model that was trained with `{self.baseline}` has not seen that text in this form."
        )


@dataclass(frozen=True)
class Corrupts(Caution):
    pick: str
    documents: float
    total: float
    alternative: tuple[str, float] | None  # the best that corrupts none, and its ratio to the pick
    compute: bool

    def sentence(self) -> str:
        claim = (
            f"The tokenizer `{self.pick}` corrupts {self.documents:,.0f} of "
            f"{counted(self.total, 'document')}: decoding changes more than normalisation would."
        )
        if not self.alternative:
            return claim
        name, ratio = self.alternative
        cost = compared(ratio, self.pick, compute=self.compute)
        return f"{claim} The best choice that corrupts none is `{name}`, with {cost}."


def _breach(breach: Breach) -> str:
    if breach.is_own:
        return f"`{breach.metric}`{breach.check['message'].removeprefix(breach.metric)}"
    beyond = "below the min" if breach.side == "min" else "above the max"
    return (
        f"`{breach.metric}` is {show_number(breach.value)}, {beyond} of "
        f"{show_number(breach.limit)} that follows from the check on `{breach.check['metric']}`"
    )
