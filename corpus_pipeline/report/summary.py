"""What a report knows about a run: plain values that are the same on every rerun."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from corpus_pipeline.names import stage_of
from corpus_pipeline.report.formats import Figures
from corpus_pipeline.units import counted

FORMAT_VERSION = 1


def fold_digests(digests: Iterable[str]) -> str:
    """One file's own digest, or the SHA-256 of many, sorted and joined by line feeds."""
    ordered = sorted(digests)
    if len(ordered) == 1:
        return ordered[0]
    return hashlib.sha256("\n".join(ordered).encode()).hexdigest()


@dataclass(frozen=True)
class StageSummary:
    name: str
    kind: str
    gives: str
    inputs: Mapping[str, Sequence[str]]  # references, by the setting that holds them
    settings: Mapping[str, Any]
    metrics: Figures
    headline_globs: Sequence[str]
    warnings: Sequence[str]
    artifacts: Mapping[str, str]  # digests, by file name
    source_files: int
    source_digest: str | None
    profile: Mapping[str, Any] = field(default_factory=dict)  # what is drawn: see profiles.py

    @property
    def references(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.inputs.values() for name in names))

    @property
    def outputs(self) -> list[str]:
        parts = (".train", ".holdout") if self.kind == "split" else ("",)
        return [self.name + part for part in parts]

    def input(self, setting: str) -> str | None:
        return next(iter(self.inputs.get(setting, ())), None)

    @property
    def headline(self) -> Figures:
        return {
            key: value
            for pattern in self.headline_globs
            for key, value in self.metrics.items()
            if fnmatchcase(key, pattern)
        }

    @property
    def shown_settings(self) -> dict[str, str]:
        """The inputs and every setting that is in use, as text."""
        return {setting: ", ".join(names) for setting, names in self.inputs.items()} | {
            key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for key, value in self.settings.items()
            if value not in (None, [], {})
        }

    @property
    def digests(self) -> dict[str, str]:
        if self.source_digest is None:
            return dict(self.artifacts)
        label = "input file" if self.source_files == 1 else f"{self.source_files:,} input files"
        return {label: self.source_digest, **self.artifacts}

    def to_json(self) -> dict[str, Any]:
        sources = {"files": self.source_files, "digest": self.source_digest}
        return {
            "kind": self.kind,
            "inputs": self.inputs,
            "settings": self.settings,
            "metrics": self.metrics,
            "warnings": self.warnings,
            "sources": sources if self.source_files else None,
            "artifacts": self.artifacts,
        }


@dataclass(frozen=True)
class Flow:
    """A corpus in the funnel, and how much of its inputs' text it holds."""

    name: str
    kind: str
    documents: float
    bytes: float
    dropped: float
    inputs: Sequence[str]
    share: float | None


@dataclass(frozen=True)
class Summary:
    name: str
    checks: Sequence[Mapping[str, Any]]  # metric, value, min, max, passed, message
    stages: Mapping[str, StageSummary]  # each after its inputs

    @classmethod
    def of(
        cls, name: str, checks: Sequence[Mapping[str, Any]], stages: Iterable[StageSummary]
    ) -> "Summary":
        by_name = {stage.name: stage for stage in stages}
        graph = {name: list(map(stage_of, stage.references)) for name, stage in by_name.items()}
        return cls(name, checks, {name: by_name[name] for name in inputs_first(graph)})

    def of_kind(self, *kinds: str) -> list[StageSummary]:
        return [stage for stage in self.stages.values() if stage.kind in kinds]

    @property
    def failed(self) -> list[Mapping[str, Any]]:
        return [check for check in self.checks if not check["passed"]]

    @property
    def verdict(self) -> str:
        if self.failed:
            return f"{len(self.failed)} of {counted(len(self.checks), 'check')} failed"
        return f"{counted(len(self.checks), 'check')} passed"

    @property
    def warnings(self) -> dict[str, list[str]]:
        """The stages that gave each warning; the members of a sweep tend to give the same."""
        stages: dict[str, list[str]] = {}
        for stage in self.stages.values():
            for warning in stage.warnings:
                stages.setdefault(warning, []).append(stage.name)
        return stages

    @property
    def funnel(self) -> list[Flow]:
        flows: dict[str, Flow] = {}
        for stage in filter(lambda stage: stage.gives == "corpus", self.stages.values()):
            known = all(name in flows for name in stage.references)
            before = sum(flows[name].bytes for name in stage.references) if known else 0
            for name in stage.outputs:
                part = f"{name}.".partition(".")[2]
                documents, size, dropped = (
                    stage.metrics.get(part + key) or 0 for key in ("documents", "bytes", "dropped")
                )
                share = size / before if before else None
                flows[name] = Flow(
                    name, stage.kind, documents, size, dropped, stage.references, share
                )
        return list(flows.values())

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            "passed": not self.failed,
            "checks": self.checks,
            "stages": {name: stage.to_json() for name, stage in self.stages.items()},
        }


def inputs_first(graph: Mapping[str, Sequence[str]]) -> list[str]:
    """The nodes in their given order, except that inputs move ahead of what reads them."""
    done: dict[str, None] = {}
    stack = list(reversed(list(graph)))
    while stack:
        waiting = [name for name in graph[stack[-1]] if name in graph and name not in done]
        if waiting:
            stack.extend(reversed(waiting))
        else:
            done[stack.pop()] = None
    return list(done)
