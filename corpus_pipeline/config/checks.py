"""A config's `checks`: reading them, and testing metrics against them."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import product

from corpus_pipeline.config.families import MAX_STAGES, Drafts
from corpus_pipeline.config.nodes import Node, Problems
from corpus_pipeline.config.variables import Unresolved, Variables
from corpus_pipeline.errors import ConfigError, did_you_mean
from corpus_pipeline.names import stage_of
from corpus_pipeline.stages.base import CheckResult, Stage
from corpus_pipeline.stages.outputs import Metrics
from corpus_pipeline.units import listed, parse_amount, parse_bytes

MAX_CHECKS = 10 * MAX_STAGES
_PHRASES = {"min": ("at least", "below the min of"), "max": ("at most", "above the max of")}


@dataclass(frozen=True)
class Bound:
    """A number, or that many times a metric."""

    number: float
    metric: str | None = None


@dataclass(frozen=True)
class Check:
    metric: str
    bounds: Mapping[str, Bound]  # under `min` and `max`
    counts: tuple[str, ...] = ()  # those of its metrics that a stage leaves out when they are 0

    @property
    def metrics(self) -> list[str]:
        return [self.metric, *(bound.metric for bound in self.bounds.values() if bound.metric)]

    @property
    def stages(self) -> list[str]:
        return [stage_of(metric) for metric in self.metrics]

    def evaluate(self, metrics: Mapping[str, Metrics]) -> CheckResult:
        def value_of(metric: str) -> float | None:
            stage, _, key = metric.partition(".")
            return metrics[stage].get(key, 0 if metric in self.counts else None)

        def limit_of(bound: Bound) -> float | None:
            base = value_of(bound.metric) if bound.metric else 1
            return None if base is None or math.isinf(base * bound.number) else base * bound.number

        value = value_of(self.metric)
        limits = {side: limit_of(bound) for side, bound in self.bounds.items()}
        low, high = limits.get("min", -math.inf), limits.get("max", math.inf)
        if value is None or low is None or high is None:
            missing = next((m for m in self.metrics if value_of(m) is None), self.metric)
            passed, message = False, _why_missing(missing, metrics)
        else:
            passed = low <= value <= high
            message = self._describe(value, {"min": low, "max": high})
        relative_to = {side: bound.metric for side, bound in self.bounds.items() if bound.metric}
        return CheckResult(
            self.metric, value, limits.get("min"), limits.get("max"), passed, message, relative_to
        )

    def _describe(self, value: float, limits: Mapping[str, float]) -> str:
        # As many digits as it takes to tell the value from its bounds.
        numbers = {value, *limits.values()}
        digits = next(
            d for d in range(4, 18) if len({_show(n, d) for n in numbers}) == len(numbers)
        )
        broken = {"min": value < limits["min"], "max": value > limits["max"]}
        phrases = []
        for side, bound in self.bounds.items():
            source = f" ({bound.number:g} × {bound.metric})" if bound.metric else ""
            phrases.append(f"{_PHRASES[side][broken[side]]} {_show(limits[side], digits)}{source}")
        return f"{self.metric} is {_show(value, digits)}, {' and '.join(phrases)}"


def _show(number: float, digits: int) -> str:
    return f"{number:,.0f}" if float(number).is_integer() else f"{number:,.{digits}g}"


def _why_missing(metric: str, metrics: Mapping[str, Metrics]) -> str:
    stage, _, key = metric.partition(".")
    if key in metrics[stage]:
        return f"{metric} is undefined for this input"
    hint = did_you_mean(key, metrics[stage]) or f" It has: {', '.join(list(metrics[stage])[:20])}."
    return f"{metric} is unknown: {stage} has no metric {key!r}.{hint}"


class CheckReader:
    def __init__(self, drafts: Drafts, stages: Mapping[str, Stage], problems: Problems) -> None:
        self._drafts, self._stages, self._problems = drafts, stages, problems
        self._metric_names: dict[str, dict[str, None]] = {}  # a sweep has thousands

    def read(self, node: Node, variables: Variables) -> list[Check]:
        checks: list[Check] = []
        for index, item in enumerate(node.items):
            try:
                for entry in variables.fill(item, f"checks.{index}").items:
                    for check in self._for_members(self._check(entry, f"checks.{index}")):
                        checks.append(replace(check, counts=self._counts_in(check)))
                        self._warn_of_unknown(check, entry, f"checks.{index}")
                        if len(checks) > MAX_CHECKS:
                            raise ConfigError(f"{item.place}: the limit is {MAX_CHECKS:,} checks.")
            except Unresolved:
                continue
        return checks

    def _known_metrics(self, name: str) -> dict[str, None]:
        if name in self._stages and name not in self._metric_names:
            self._metric_names[name] = dict.fromkeys(self._stages[name].metric_names())
        return self._metric_names.get(name, {"*": None})

    def _counts_in(self, check: Check) -> tuple[str, ...]:
        """Only a reason that the stage names in full, so that a misspelt one cannot pass as 0."""
        parts = (metric.partition(".") for metric in check.metrics)
        return tuple(
            f"{name}.{key}"
            for name, _, key in parts
            if key.startswith("dropped.") and "*" not in key and key in self._known_metrics(name)
        )

    def _warn_of_unknown(self, check: Check, node: Node, where: str) -> None:
        for name, _, key in (metric.partition(".") for metric in check.metrics):
            known = self._known_metrics(name)
            if key not in known and not any(fnmatchcase(key, glob) for glob in known):
                hint = did_you_mean(key, known) or f" It has {listed(known, 20)}."
                message = f"{name} has no metric {key!r}, so this check will fail.{hint}"
                self._problems.warn(node.place, where, message)

    def _refuse(self, node: Node, where: str, message: str) -> Unresolved:
        self._problems.add(node.place, where, message)
        return Unresolved()

    def _check(self, node: Node, where: str) -> Check:
        if not self._problems.expect_mapping(node, where, "a 'metric' with a 'min' or a 'max'"):
            raise Unresolved
        given = dict(self._problems.known_entries(node, where, ("metric", "min", "max")))
        metric = self._metric(node, where)
        sides: list[str] = [side for side in ("min", "max") if side in given]
        if not sides:
            raise self._refuse(node, where, "a check needs 'min' or 'max'.")
        bounds = {side: self._bound(given[side], f"{where}.{side}", metric) for side in sides}
        fixed = [bound.number for bound in bounds.values() if bound.metric is None]
        if fixed != sorted(fixed):
            raise self._refuse(node, where, "min is above max, so the check could never pass.")
        return Check(metric, bounds)

    def _metric(self, parent: Node, where: str) -> str:
        node = parent.entries.get("metric")
        if node is None:
            raise self._refuse(parent, where, "'metric' is missing. Write it as STAGE.KEY.")
        name, _, key = str(node.plain()).partition(".")
        known = [*self._drafts.stages, *self._drafts.families]
        if not key or not isinstance(node.value, str):
            message = f"expected STAGE.KEY, such as counts.tokens, but found {node.described}."
        elif name not in known and not self._drafts.is_broken(name):
            message = f"no stage is called {name!r}.{did_you_mean(name, known)}"
        elif (stage := self._first_member(name)) and stage.after_checks:
            message = f"{name!r} runs after the checks, so they cannot read it."
        else:
            return node.value
        raise self._refuse(node, f"{where}.metric", message)

    def _bound(self, node: Node, where: str, metric: str) -> Bound:
        if not isinstance(node.value, dict):
            return Bound(self._number(node, where, is_size=metric.endswith("bytes")))
        given = dict(self._problems.known_entries(node, where, ("metric", "times")))
        times = self._number(given["times"], f"{where}.times") if "times" in given else 1
        return Bound(times, self._metric(node, where))

    def _number(self, node: Node, where: str, is_size: bool = False) -> float:
        """`2B` is two bytes of a size, and two billion of anything else."""
        if is_size:
            self._problems.warn_of_billions(node, where)
        units = (parse_bytes, parse_amount) if is_size else (parse_amount, parse_bytes)
        for parse in (int, float, *units):
            try:
                if math.isfinite(number := parse(str(node.plain()))):
                    return number
            except (ValueError, OverflowError):
                continue
        message = f"expected a number such as 2.5, 18M or 500MB, but found {node.described}."
        raise self._refuse(node, where, message)

    def _first_member(self, name: str) -> Stage | None:
        return self._stages.get(self._drafts.families.get(name, [name])[0])

    def _family_steps(self, metric: str) -> dict[int, str]:
        """The families in a metric, by position. A key may name the stage's inputs."""
        steps, families = metric.split("."), self._drafts.families
        stage = self._first_member(steps[0])
        read = {stage_of(r) for _, r in stage.references()} if stage and stage.prints_names else ()
        return {
            index: step
            for index, step in enumerate(steps[:-1])
            if step in families and (index == 0 or families[step][0] in read)
        }

    def _for_members(self, check: Check) -> Iterator[Check]:
        """One check for each choice of members. A family named twice is the same member twice."""
        found = {metric: self._family_steps(metric) for metric in check.metrics}
        families = list(dict.fromkeys(name for at in found.values() for name in at.values()))
        for members in product(*(self._drafts.families[name] for name in families)):
            chosen = dict(zip(families, members, strict=True))
            renamed = {
                metric: ".".join(
                    chosen[step] if index in at else step
                    for index, step in enumerate(metric.split("."))
                )
                for metric, at in found.items()
            }
            bounds = {
                side: replace(bound, metric=renamed.get(bound.metric or ""))
                for side, bound in check.bounds.items()
            }
            yield Check(renamed[check.metric], bounds)
