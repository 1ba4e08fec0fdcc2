"""Which filters come after a profile, and the thresholds that they put on its numeric fields."""

from collections.abc import Iterator
from contextlib import suppress
from math import isfinite
from typing import Any, NamedTuple

from corpus_pipeline.report.summary import StageSummary, Summary


class Threshold(NamedTuple):
    field: str
    bound: float
    is_min: bool  # whether it drops the values below the bound


def later_filters(summary: Summary, profile: StageSummary) -> list[StageSummary]:
    """Return the stages with `where` whose documents come from the corpus that a profile read."""
    reached, found = {profile.input("input")}, []
    for stage in summary.returning("corpus").values():
        if reached.intersection(stage.document_inputs):
            reached.update([*stage.outputs, f"{stage.name}.dropped"])
            if stage.kind == "filter" and stage.settings["where"]:
                found.append(stage)
    return found


def thresholds_of(profile: StageSummary, stage: StageSummary) -> list[Threshold]:
    numeric = profile.profile["histograms"]
    tests = (test for test in stage.settings["where"] if test[0] in numeric)
    return [threshold for field, test in tests for threshold in _bounds(field, test)]


def drawn_thresholds(summary: Summary) -> dict[str, list[Threshold]]:
    """Return each filter's thresholds that lie on some profile's histogram."""
    found: dict[str, dict[Threshold, None]] = {}
    for profile in summary.offering("histograms"):
        for stage in later_filters(summary, profile):
            found.setdefault(stage.name, {}).update(dict.fromkeys(thresholds_of(profile, stage)))
    return {name: list(thresholds) for name, thresholds in found.items() if thresholds}


def _bounds(field: str, test: Any) -> Iterator[Threshold]:
    for key in ("min", "max") if isinstance(test, dict) else ():
        with suppress(ValueError):
            if test.get(key) and isfinite(bound := float(test[key])):
                yield Threshold(field, bound, key == "min")
