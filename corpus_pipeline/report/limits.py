"""Which tokenizers the run's checks rule out, and by which limit.

A check names one tokenizer's metric, such as `large.vocab_size`. If it fails, its limit also holds
for the same metric of the others, unless they have a check of their own. Otherwise the tokenizer
that is recommended in its place could be further beyond that limit.

This holds across the run, whichever tokenizers are compared. The exception is the tokenizer whose
metric the limit is a multiple of. A check that fails for want of a figure, as a misspelt one does,
says nothing about any tokenizer.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from corpus_pipeline.report.summary import StageSummary, Summary

_TEXT_METRICS = ("documents", "bytes", "characters", "words")  # no tokenizer can change these
_SIDES = ("min", "max")

_Measure = tuple[str, ...]  # a metric without its tokenizer


class Breach(NamedTuple):
    """A metric that is beyond the limit of a check, which may be on another tokenizer."""

    check: Mapping[str, Any]
    metric: str
    value: float | None
    side: str = ""  # `min` or `max`, and the limit, for a check on another tokenizer
    limit: float = 0

    @property
    def is_own(self) -> bool:
        return bool(self.metric == self.check["metric"])

    @property
    def rules_out(self) -> bool:
        return not self.check["passed"]


def breaches(summary: Summary, tokenizers: Collection[str]) -> dict[str, list[Breach]]:
    """Return each tokenizer's breaches, those of its own checks first."""
    found: dict[str, list[Breach]] = {name: [] for name in tokenizers}
    known = {*tokenizers, *summary.returning("tokenizer")}
    checks = [
        (check, *subject)
        for check in summary.checks
        if _is_answered(check) and (subject := _subject(summary, known, check["metric"]))
    ]
    for check, name, _ in checks:
        if name in found and not check["passed"]:
            found[name].append(Breach(check, check["metric"], check["value"]))
    bounds = [(*each, side) for each in checks for side in _SIDES if each[0][side] is not None]
    checked = {bound[1:] for bound in bounds}
    values = dict(_values(summary, known)) if bounds else {}
    for check, owner, measure, side in bounds:
        relative_to = check["relative_to"].get(side, "")
        yardstick, base = _subject(summary, known, relative_to) or (None, ())
        for name in tokenizers:
            if (name, measure, side) in checked or (name, measure) not in values:
                continue
            (metric, value), limit = values[name, measure], check[side]
            if yardstick == owner:  # a multiple of its own metric, so each has a limit of its own
                if (name, base) not in values or not values[owner, base][1]:
                    continue
                limit *= values[name, base][1] / values[owner, base][1]
            elif yardstick == name:
                continue
            if _is_beyond(value, side, limit):
                found[name].append(Breach(check, metric, value, side, limit))
    return found


def encoded_by(summary: Summary, name: str) -> str | None:
    """Return the tokenizer behind a stage's counts or token files."""
    stage = _encoding_stage(summary, name)
    return stage.input("tokenizer") if stage else None


def _encoding_stage(summary: Summary, name: str) -> StageSummary | None:
    stage = summary.stages.get(name)
    if stage is None or stage.returns not in ("counts", "tokens"):
        return None
    return (
        stage if stage.input("tokenizer") else _encoding_stage(summary, stage.input("input") or "")
    )


def _is_answered(check: Mapping[str, Any]) -> bool:
    """Whether it passed, or failed because its value is beyond a limit."""
    value, sides = check["value"], [side for side in _SIDES if check[side] is not None]
    is_beyond = value is not None and any(_is_beyond(value, side, check[side]) for side in sides)
    return check["passed"] or is_beyond


def _is_beyond(value: float, side: str, limit: float) -> bool:
    return value < limit if side == "min" else value > limit


def _subject(
    summary: Summary, tokenizers: Collection[str], metric: str
) -> tuple[str, _Measure] | None:
    """Return the tokenizer that a metric measures, and what it measures."""
    stage, _, key = metric.partition(".")
    if stage in tokenizers:
        return stage, (key,)
    if key.rpartition(".")[2] in _TEXT_METRICS:
        return None
    name, _, rest = key.partition(".")
    if rest and name in tokenizers:
        return name, (stage, rest)
    encoding = _encoding_stage(summary, stage)
    if encoding and (name := encoding.input("tokenizer") or "") in tokenizers:
        return name, (summary.stages[stage].returns, encoding.input("input") or "", key)
    return None


def _values(
    summary: Summary, tokenizers: Collection[str]
) -> Iterator[tuple[tuple[str, _Measure], tuple[str, float]]]:
    """Yield the name and the value of each metric that measures a tokenizer, by its subject."""
    for stage in summary.stages.values():
        for key, value in stage.metrics.items():
            metric = f"{stage.name}.{key}"
            if value is not None and (subject := _subject(summary, tokenizers, metric)):
                yield subject, (metric, value)
