"""One run from start to end: its directory, its log, its manifest, and how it stops."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corpus_pipeline.config.loader import Config
from corpus_pipeline.config.recording import recorded_text
from corpus_pipeline.engine import RUNS
from corpus_pipeline.engine.cache.digests import digest_named
from corpus_pipeline.engine.cache.store import Cache
from corpus_pipeline.engine.display import messages_in_file
from corpus_pipeline.engine.executors import Executor, call_in_thread
from corpus_pipeline.engine.failures import explained
from corpus_pipeline.engine.runner import Outcome, Runner
from corpus_pipeline.engine.runs.directory import create_run_directory, point_latest_at, publish
from corpus_pipeline.engine.runs.manifest import ManifestWriter
from corpus_pipeline.errors import ConfigError, PipelineError
from corpus_pipeline.files import write_text
from corpus_pipeline.reading.sources.urls import scrubbed

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    """A finished run."""

    path: Path  # the run directory
    metrics: dict[str, dict[str, Any]]  # each stage's metrics.json
    manifest: dict[str, Any]

    @property
    def passed(self) -> bool:
        """Whether every check passed."""
        return all(check["passed"] for check in self.manifest["checks"])

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r}, passed={self.passed})"


def _check_room(out: Path, cache: Cache, stages: Collection[str]) -> None:
    """Raise if the cache is in the way of a run directory, which must start empty."""
    needed = [out] if any(map(Path.exists, cache.folders)) else [out / name for name in stages]
    if any(
        used.resolve().is_relative_to(own.resolve()) for used in cache.folders for own in needed
    ):
        raise ConfigError(
            f"--cache-dir: {cache.root} is inside the run directory {out}. Name one outside it."
        )


def execute(
    config: Config,
    cache: Cache,
    executor: Executor,
    out: Path | None = None,
    force: Collection[str] = (),
    *,
    is_rerun: bool = False,
) -> Run:
    runner = Runner(config, cache, executor, force)
    with explained(out or RUNS):
        if out:
            _check_room(out, cache, config.stages)
        folder = create_run_directory(config.name, out)
        write_text(folder / "config.yml", recorded_text(config))
        writer = ManifestWriter(folder, config, digest_named(folder, ["config.yml"])["config.yml"])

    def on_finished(outcome: Outcome) -> None:
        publish(outcome.entry, folder / outcome.step.name)
        writer.add(outcome)

    with explained(folder), messages_in_file(folder / "run.log"):
        log.debug("%s: %d workers, cache in %s", config.name, executor.workers, cache.root)
        try:
            for warning in config.warnings:
                log.warning("%s", warning)
            with explained(cache.root, folder):
                cache.create()
                call_in_thread(lambda: runner.run(on_finished))
                writer.finish(runner.checks)
        except KeyboardInterrupt:
            runner.interrupted.set()
            log.debug("interrupted")
            writer.fail("interrupted", runner.current, "the run was interrupted")
            raise
        except BaseException as error:
            log.debug("failed: %s", error, exc_info=not isinstance(error, PipelineError))
            writer.fail("failed", runner.current, scrubbed(str(error) or repr(error)))
            if isinstance(error, PipelineError):
                error.stage, error.run_path = runner.current, folder
            raise
        if out is None and not is_rerun:
            point_latest_at(folder)
    metrics = {name: result.metrics for name, result in runner.results.items()}
    return Run(folder, metrics, writer.manifest)
