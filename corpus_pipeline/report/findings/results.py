"""The one sentence that gives the result of a balancing, extension, inference or curation.

Counts that cannot rank their tokenizers get one too.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from corpus_pipeline.metrics.mixture import MIN_EXPLAINED
from corpus_pipeline.report.comparison import Comparison
from corpus_pipeline.report.findings.finding import Finding, compared
from corpus_pipeline.report.formats import named, show_share
from corpus_pipeline.report.lineage import unconfigured
from corpus_pipeline.report.summary import StageSummary, Summary
from corpus_pipeline.units import counted, listed

_NAMED_SHARE = 0.01  # a candidate with less is left to the table


class Result(Finding):
    question: ClassVar[str]


@dataclass(frozen=True)
class Balanced(Result):
    """The gaps between the languages with the user's own mix, and with the weights found."""

    question = "Did balancing work?"

    tokenizer: str
    before: float
    after: float

    def sentence(self) -> str:
        before, after = show_share(self.before), show_share(self.after)
        verb = "narrows" if self.after < self.before else "widens"
        change = f"from {before} with your own mix to {after}"
        if before == after:
            verb, change = "leaves", f"at {after}"
        return (
            f"Balancing the tokenizer `{self.tokenizer}` {verb} the gap between the most and the "
            f"least expensive language {change}, on the text that it was balanced on."
        )


def gap(tokens: Sequence[int]) -> float:
    """Return how many more tokens the most expensive language needs than the least, as a share."""
    return max(tokens) / min(tokens) - 1


def balanced(summary: Summary) -> Iterator[Balanced]:
    for stage in summary.offering("balance"):
        balance = stage.profile["balance"]
        before, after = balance["unweighted"], balance["rounds"][balance["chosen"]]
        yield Balanced(stage.name, gap(before["tokens"]), gap(after["tokens"]))


@dataclass(frozen=True)
class Extended(Result):
    question = "What did the extension gain?"

    tokenizer: str
    base: str
    added: float
    ratio: float  # of its tokens to the base's
    corpus: str | None  # the one that gains most; None if only the training text was measured
    kept: Sequence[str]  # the corpora whose ids are all the base's

    def sentence(self) -> str:
        claim = f"The tokenizer `{self.tokenizer}` adds {counted(self.added, 'token')}"
        if not self.corpus:
            saved = f"its new merges save {show_share(1 - self.ratio)} of the tokens"
            return f"{claim} to `{self.base}`, and {saved} on its training text."
        gain = f"needs {compared(self.ratio, self.base)} on the corpus `{self.corpus}`"
        kept = f", while every document of {named(self.kept)} keeps its ids" if self.kept else ""
        return f"{claim} to its base and {gain}{kept}."


def extended(summary: Summary, found: Sequence[Comparison]) -> Iterator[Extended]:
    """Describe each extension or, if only a configured form of it was measured, that form."""
    for stage in summary.offering("curve"):
        if not (base := summary.stages.get(stage.input("base") or "")):
            continue
        forms = (s for name, s in summary.stages.items() if unconfigured(summary, name) is stage)
        gains = [_extended(form, base, stage.profile["curve"]["tokens"], found) for form in forms]
        yield next((gain for gain in gains if gain.corpus), gains[0])


def _extended(
    stage: StageSummary, base: StageSummary, curve: Sequence[int], found: Sequence[Comparison]
) -> Extended:
    added = (stage.metrics["vocab_size"] or 0) - (base.metrics["vocab_size"] or 0)
    ratios, kept = {}, []
    for comparison in found:
        for (name, corpus), score in comparison.scores.items():
            before = comparison.scores.get((base.name, corpus))
            if name == stage.name and before and before.rank.tokens:
                ratios[corpus] = score.rank.tokens / before.rank.tokens
                if comparison.baseline == base.name and not score.number("changed_documents"):
                    kept.append(corpus)
    best = min(ratios, key=ratios.__getitem__, default=None)
    ratio = ratios[best] if best else curve[-1] / (curve[0] or 1)
    return Extended(stage.name, base.name, added, ratio, best, kept)


class Inferred(Result):
    question = "What was it trained on?"


@dataclass(frozen=True)
class MissingSource(Inferred):
    stage: str
    tokenizer: str
    unexplained: float  # a share of the fitted merges

    def sentence(self) -> str:
        return (
            f"A large source seems to be missing from the candidates of `{self.stage}`: "
            f"{show_share(self.unexplained)} of the fitted merges of `{self.tokenizer}` are too "
            "rare in all of them, so their shares are not those of its whole training text."
        )


def missing_source(stage: StageSummary) -> MissingSource | None:
    explained, tokenizer = stage.metrics["explained_merges"] or 0, stage.input("tokenizer") or ""
    return (
        MissingSource(stage.name, tokenizer, 1 - explained) if explained < MIN_EXPLAINED else None
    )


@dataclass(frozen=True)
class Extension(Finding):
    merge: float

    def sentence(self) -> str:
        return (
            f"The vocabulary seems to have been extended after merge {self.merge:,.0f}, and the "
            "shares leave the extension's text out."
        )


def extension(stage: StageSummary) -> Extension | None:
    merge = stage.metrics.get("extended_after_merge")
    return Extension(merge) if merge else None


@dataclass(frozen=True)
class Mixture(Inferred):
    stage: str
    tokenizer: str
    shares: Mapping[str, float]  # the largest first
    margin: float  # the furthest that an interval reaches from its share; 0 if there are none
    extension: Extension | None

    def sentence(self) -> str:
        shares = listed((f"{show_share(n)} `{name}`" for name, n in self.shares.items()), 4)
        margin = f", give or take {100 * self.margin:.1f} percentage points" if self.margin else ""
        which = "first training" if self.extension else "training"
        text = f"the {which} text of the tokenizer `{self.tokenizer}`"
        claim = f"Among the candidates of `{self.stage}`, {text} is about {shares}{margin}."
        return f"{claim} {self.extension.sentence()}" if self.extension else claim


def mixtures(summary: Summary) -> Iterator[Inferred]:
    for stage in summary.offering("unexplained_merges"):
        yield missing_source(stage) or _mixture(stage)


def _mixture(stage: StageSummary) -> Mixture:
    groups = stage.groups("share_low")
    shares = {name: group["share"] or 0 for name, group in groups.items()}
    first, *rest = sorted(shares, key=lambda name: -shares[name])
    names = [first, *(name for name in rest if shares[name] >= _NAMED_SHARE)]
    ends = ((name, groups[name][key]) for name in names for key in ("share_low", "share_high"))
    margin = max((abs(end - shares[name]) for name, end in ends if end is not None), default=0)
    shown = {name: shares[name] for name in names}
    return Mixture(stage.name, stage.input("tokenizer") or "", shown, margin, extension(stage))


@dataclass(frozen=True)
class Curated(Result):
    """A chain of stages, each of which reads all that the one before it kept."""

    question = "What did curation keep?"

    source: str
    result: str
    documents_in: float
    documents_out: float
    bytes_ratio: float
    dropped: Mapping[str, float]  # by stage

    def sentence(self) -> str:
        claim = (
            f"From the corpus `{self.source}` to `{self.result}`, curation keeps "
            f"{self.documents_out:,.0f} of {counted(self.documents_in, 'document')} "
            f"({show_share(self.documents_out / self.documents_in)}), with "
            f"{show_share(self.bytes_ratio)} of the bytes"
        )
        if sum(map(bool, self.dropped.values())) < 2:
            return f"{claim}."
        most = max(self.dropped, key=self.dropped.__getitem__)
        count = f"{self.dropped[most]:,.0f}"
        return f"{claim}, and no stage drops more than the {count} that `{most}` drops."


def curated(summary: Summary) -> Iterator[Curated]:
    steps = {name: s for name, s in summary.returning("corpus").items() if _curates(s)}
    read = {_source(summary, stage) for stage in steps.values()}
    for last in (stage for name, stage in steps.items() if name not in read):
        chain = [last]
        while (source := _source(summary, chain[0])) in steps:
            chain.insert(0, steps[source])
        documents, size = (chain[0].metrics.get(f"input_{key}") for key in ("documents", "bytes"))
        # A stage that only adds fields has no list of dropped documents.
        if documents and size and any("dropped.jsonl" in stage.artifacts for stage in chain):
            kept, ratio = last.metrics["documents"] or 0, (last.metrics["bytes"] or 0) / size
            dropped = {stage.name: stage.metrics.get("dropped") or 0 for stage in chain}
            yield Curated(source, last.name, documents, kept, ratio, dropped)


def _source(summary: Summary, stage: StageSummary) -> str:
    """Return the corpus that it reads, looking past budgets that passed all their input on."""
    name = stage.input("input") or ""
    budget = summary.stages.get(name)
    if budget and budget.metrics.get("left_out") == 0 and not budget.metrics.get("repeated"):
        before = summary.stages.get(budget.input("input") or "")
        if before and before.metrics.get("bytes") == budget.metrics.get("bytes"):
            return _source(summary, budget)
    return name


def _curates(stage: StageSummary) -> bool:
    """Whether it judges each document of one corpus, where others divide it or fill a budget."""
    return bool(stage.input("input")) and not stage.parts and "left_out" not in stage.metrics


@dataclass(frozen=True)
class Unranked(Result):
    question = "Which tokenizer should I use?"

    tokenizers: Sequence[str]

    def sentence(self) -> str:
        return (
            "None is recommended, because no corpus was counted alike with every one of "
            f"{named(self.tokenizers)}. Give each a `count` stage with the same `input` and "
            "settings, or compare them in an `evaluate` stage."
        )


def unranked(summary: Summary, found: Sequence[Comparison]) -> Iterator[Unranked]:
    """Explain why there is no recommendation, if several tokenizers were only counted."""
    if any(comparison.stage or comparison.standings[1:] for comparison in found):
        return
    counted_with = {name for comparison in found for name in comparison.ranking}
    names = [name for name in summary.returning("tokenizer") if name in counted_with]
    if len(names) > 1:
        yield Unranked(names)
