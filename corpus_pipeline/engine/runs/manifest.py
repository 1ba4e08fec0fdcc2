"""`manifest.json`: what a run was, how it ended, and the digests that prove it."""

import platform
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from corpus_pipeline.config.loader import Config
from corpus_pipeline.engine.cache.records import replace_file
from corpus_pipeline.engine.plan.keys import version_of
from corpus_pipeline.engine.runner import Outcome
from corpus_pipeline.errors import InputError
from corpus_pipeline.files import json_text, read_json
from corpus_pipeline.stages.base import CheckResult
from corpus_pipeline.stages.fields import Ref
from corpus_pipeline.stages.outputs import Metrics

FORMAT_VERSION = 1

Manifest = dict[str, Any]

_LIBRARIES = ("corpus-pipeline", "tokenizers", "numba", "numpy", "pyarrow", "regex", "unicodedata")
_SPARE_BYTES = 16_384


def versions() -> dict[str, str | None]:
    return {"python": platform.python_version()} | {name: version_of(name) for name in _LIBRARIES}


def read_manifest(folder: Path) -> Manifest:
    path = folder / "manifest.json"
    if not path.is_file():
        latest = folder / "latest"
        hint = f" Did you mean {latest}?" if latest.exists() else ""
        raise InputError(f"{folder} is not a run directory: it has no manifest.json.{hint}")
    try:
        manifest: Manifest = read_json(path)
        newer = manifest["format_version"] > FORMAT_VERSION
        if not newer and not manifest.keys() >= {"name", "status", "versions", "stages", "checks"}:
            raise ValueError("it lacks some of its fields")
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is damaged, or is not a corpus-pipeline manifest: {error}."
        ) from None
    if newer:
        raise InputError(f"{path} is from a later release. Upgrade corpus-pipeline to read it.")
    return manifest


def read_metrics(folder: Path, manifest: Manifest) -> dict[str, Metrics]:
    metrics = {}
    for name in manifest["stages"]:
        path = folder / name / "metrics.json"
        try:
            metrics[name] = read_json(path)
        except ValueError as error:
            raise InputError(f"{path} is damaged: {error}. rerun makes it again.") from None
    return metrics


def artifact_digests(manifest: Manifest) -> dict[str, str]:
    """Each artifact's digest, by its path within the run directory."""
    return {
        f"{name}/{file}": digest
        for name, stage in manifest["stages"].items()
        for file, digest in stage["artifacts"].items()
    }


class ManifestWriter:
    def __init__(self, folder: Path, config: Config, config_digest: str) -> None:
        self._path, self._order = folder / "manifest.json", list(config.stages)
        self.manifest: Manifest = {
            "format_version": FORMAT_VERSION,
            "name": config.name,
            "status": "running",
            "error": None,
            "started": _now(),
            "ended": None,
            "versions": versions(),
            "config_digest": config_digest,
            "checks": [],
            "stages": {},
        }
        # The spaces reserve room for saying that the run failed, should the disk fill up.
        replace_file(self._path, self._content() + b" " * _SPARE_BYTES)

    def add(self, outcome: Outcome) -> None:
        step, stage = outcome.step, outcome.step.stage
        self.manifest["versions"] |= step.recipe.libraries
        self.manifest["stages"][step.name] = {
            "kind": stage.kind,
            **({"plugin": step.identity.plugin} if step.identity.plugin else {}),
            "revision": step.recipe.revision,
            "key": step.recipe.key,
            "cached": outcome.cached,
            "reused_share": round(outcome.reused_share, 4),
            "seconds": round(outcome.seconds, 3),
            "settings": step.recipe.settings,
            "reads": {k: getattr(stage, k) for k in stage.marked(Ref) if getattr(stage, k)},
            "pins": dict(step.identity.pins),
            "warnings": [*outcome.input_warnings, *outcome.entry.warnings],
            "inputs": [source._asdict() for source in step.identity.sources],
            "artifacts": outcome.entry.artifacts,
            **({"documents": outcome.entry.corpora} if outcome.entry.corpora else {}),
        }

    def finish(self, checks: Sequence[CheckResult]) -> None:
        status = "complete" if all(check.passed for check in checks) else "checks_failed"
        self.manifest["stages"] = {name: self.manifest["stages"][name] for name in self._order}
        self.manifest |= {"status": status, "ended": _now(), "checks": list(map(asdict, checks))}
        replace_file(self._path, self._content())

    def fail(self, status: str, stage: str | None, message: str) -> None:
        error = {"stage": stage, "message": message[:2000]}
        # A copy, since after Ctrl-C the stage's thread may still be adding to it.
        stages = dict(self.manifest["stages"])
        self.manifest |= {"status": status, "ended": _now(), "error": error, "stages": stages}
        try:
            replace_file(self._path, self._content())
        except OSError:
            if len(self._content()) > _SPARE_BYTES:
                self.manifest["stages"] = {}
            with suppress(OSError), self._path.open("r+b") as file:
                file.write(self._content())
                file.truncate()

    def _content(self) -> bytes:
        return json_text(self.manifest).encode(errors="backslashreplace")


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
