"""What a report knows about a run: plain values that are the same on every rerun."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from corpus_pipeline.metrics.ranking import Figures, Model
from corpus_pipeline.names import stage_of
from corpus_pipeline.units import counted

FORMAT_VERSION = 1


@dataclass(frozen=True)
class StageSummary:
    name: str
    kind: str
    returns: str  # the label of its output's type
    parts: Sequence[str]
    origin: str | None  # the public name of what it loads
    inputs: Mapping[str, Sequence[str]]  # references, by the setting that holds them
    settings: Mapping[str, Any]
    metrics: Figures
    headline_globs: Sequence[str]
    warnings: Sequence[str]
    artifacts: Mapping[str, str]  # digests, by file name
    source_digests: Sequence[str]
    profile: dict[str, Any]  # what is drawn: its reported files by stem, and see metrics.profiles

    @property
    def references(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.inputs.values() for name in names))

    @property
    def document_inputs(self) -> list[str]:
        """The references that its content comes from. The others only measure or compare text."""
        return [
            name
            for setting, names in self.inputs.items()
            if setting not in ("tokenizer", "balance_on", "against")
            for name in names
        ]

    @property
    def outputs(self) -> list[str]:
        return [f"{self.name}.{part}" for part in self.parts] or [self.name]

    def input(self, setting: str) -> str | None:
        return next(iter(self.inputs.get(setting, ())), None)

    def groups(self, having: str) -> dict[str, Figures]:
        """Group metrics such as `NAME.share` by NAME, keeping the groups that have one metric."""
        groups: dict[str, dict[str, float | None]] = {}
        for key, value in self.metrics.items():
            name, _, metric = key.rpartition(".")
            groups.setdefault(name, {})[metric] = value
        return {name: group for name, group in groups.items() if name and having in group}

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
    def shown_metrics(self) -> Figures:
        """Its metrics, unless they are in a comparison, where they can number thousands."""
        return {} if "pairs" in self.profile else self.metrics

    @property
    def source_digest(self) -> str:
        """One file's own digest, or the SHA-256 of many, sorted and joined by line feeds."""
        joined = "\n".join(sorted(self.source_digests))
        return hashlib.sha256(joined.encode()).hexdigest() if "\n" in joined else joined

    @property
    def digests(self) -> dict[str, str]:
        files = len(self.source_digests)
        label = "input file" if files == 1 else f"{files:,} input files"
        return ({label: self.source_digest} if files else {}) | dict(self.artifacts)

    def to_json(self) -> dict[str, Any]:
        sources = {"files": len(self.source_digests), "digest": self.source_digest}
        return {
            "kind": self.kind,
            "origin": self.origin,
            "inputs": self.inputs,
            "settings": self.settings,
            "metrics": self.metrics,
            "warnings": self.warnings,
            "sources": sources if self.source_digests else None,
            "artifacts": self.artifacts,
        }


@dataclass(frozen=True)
class Summary:
    name: str
    checks: Sequence[Mapping[str, Any]]  # metric, value, min, max, passed, message
    stages: Mapping[str, StageSummary]  # each after its inputs
    model: Model | None = None  # with one, tokenizers are ranked by compute

    @classmethod
    def of(
        cls,
        name: str,
        checks: Sequence[Mapping[str, Any]],
        stages: Iterable[StageSummary],
        model: Model | None = None,
    ) -> "Summary":
        by_name = {stage.name: stage for stage in stages}
        graph = {name: list(map(stage_of, stage.references)) for name, stage in by_name.items()}
        return cls(name, checks, {name: by_name[name] for name in inputs_first(graph)}, model)

    def returning(self, label: str) -> dict[str, StageSummary]:
        """Return the stages whose output has this type, such as `corpus`."""
        return {name: stage for name, stage in self.stages.items() if stage.returns == label}

    def offering(self, key: str) -> list[StageSummary]:
        """Return the stages whose profile holds this data, such as `curve`."""
        return [stage for stage in self.stages.values() if key in stage.profile]

    def merged(self, key: str) -> dict[str, Any]:
        """Join the mappings that stages offer under one key."""
        return {k: v for stage in self.offering(key) for k, v in stage.profile[key].items()}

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
        """The stages behind each distinct warning. The members of a sweep often share one."""
        stages: dict[str, list[str]] = {}
        for stage in self.stages.values():
            for warning in stage.warnings:
                stages.setdefault(warning, []).append(stage.name)
        return stages

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            "passed": not self.failed,
            "checks": self.checks,
            "model": self.model._asdict() if self.model else None,
            "stages": {name: stage.to_json() for name, stage in self.stages.items()},
        }


def inputs_first(graph: Mapping[str, Sequence[str]]) -> list[str]:
    """Return the nodes in their given order, but with inputs ahead of what reads them."""
    done: dict[str, None] = {}
    stack = list(reversed(list(graph)))
    while stack:
        waiting = [name for name in graph[stack[-1]] if name in graph and name not in done]
        if waiting:
            stack.extend(reversed(waiting))
        else:
            done[stack.pop()] = None
    return list(done)
