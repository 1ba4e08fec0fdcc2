"""Takes a config's stages in order, and reuses or computes each."""

import logging
import os
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from corpus_pipeline.config.loader import Config
from corpus_pipeline.engine.cache.digests import digest_value
from corpus_pipeline.engine.cache.locks import Lock
from corpus_pipeline.engine.cache.store import Cache, Entry
from corpus_pipeline.engine.executors import Executor
from corpus_pipeline.engine.failed_checks import failed_check_warnings
from corpus_pipeline.engine.in_passing import FollowerWork, InPassing
from corpus_pipeline.engine.job import Reuse, RunState, StageJob
from corpus_pipeline.engine.plan.passes import Follower
from corpus_pipeline.engine.plan.planner import Planner, Step
from corpus_pipeline.engine.watching import Stopped
from corpus_pipeline.errors import InputError, WorkLost
from corpus_pipeline.files import read_json, write_json
from corpus_pipeline.progress import listening
from corpus_pipeline.stages.base import Result, Stage
from corpus_pipeline.stages.outputs import Output
from corpus_pipeline.units import listed

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    step: Step
    entry: Entry
    result: Result
    cached: bool
    reused_share: float  # of the work that goes shard by shard
    seconds: float
    input_warnings: list[str]  # about where its files are, so no part of the cached result


class Runner(RunState):
    def __init__(
        self, config: Config, cache: Cache, executor: Executor, force: Collection[str] = ()
    ) -> None:
        super().__init__(config, cache, executor)
        self.current: str | None = None
        self._planner = Planner(config, cache, executor, force)
        self._claim: Callable[[str], None]

    def run(self, on_finished: Callable[[Outcome], None]) -> None:
        with self.cache.lease() as self._claim, listening(self._stop_if_interrupted):
            stages = [(name, self.config.stages[name]) for name in self._planner.passes.order()]
            # A missing file should stop the run at once, and not after hours of other work.
            steps = {}
            for self.current, stage in stages:
                if any(stage.references()):
                    self._planner.identify(self.current, stage)
                else:
                    steps[self.current] = self._planner.step(self.current, stage)
            for late in (False, True):
                for name, stage in ((n, s) for n, s in stages if s.after_checks == late):
                    self.current = name
                    step = steps.get(name) or self._planner.step(name, stage)
                    self._prepare_pass(step)
                    outcome = self._obtain(step, Reuse())
                    self.results[name] = outcome.result
                    self._stop_if_interrupted(0)
                    on_finished(outcome)
                self.current = None
                if not late:
                    self._run_checks()
            for folder in set(self.done_in_passing.values()):
                self.cache.discard(folder)

    def _prepare_pass(self, step: Step) -> None:
        """Name the folder for the work of a loader's followers. A resume finds the same one."""
        if not any(step.stage.references()) and self._planner.passes.of(step.name).names:
            self._claim(key := digest_value(["in passing", step.stamp])[:32])
            for name in self._planner.passes.of(step.name).names:
                self.done_in_passing[name] = self.cache.work / key

    def in_passing(self, loader: str) -> InPassing | None:
        if not (followers := self._work_of(self._planner.passes.of(loader).followers)):
            return None
        (folder := self.done_in_passing[followers[0].name]).mkdir(exist_ok=True)
        names = listed(self._planner.passes.of(loader).names)
        log.info("%s: in the same pass, working for %s", loader, names)
        return InPassing(self.cache, folder, followers)

    def _work_of(self, followers: list[Follower]) -> list[FollowerWork]:
        found, loader = [], self.current
        for name, part, later in followers:
            self.current = name  # a mistake in its settings shows now, before the text is read
            if recipe := self._planner.follower_recipe(name):
                work = _as_keyed(self.config.stages[name]).shard_work(self)
                found.append(FollowerWork(name, part, recipe, work, self._work_of(later)))
        self.current = loader
        return found

    def derive(self, name: str, stage: Stage, forced: bool, reuse: Reuse) -> Result:
        return self._obtain(self._planner.step(name, stage, forced), reuse).result

    def _stop_if_interrupted(self, amount: int) -> None:
        if self.interrupted.is_set():
            raise Stopped

    def _run_checks(self) -> None:
        metrics = {name: result.metrics for name, result in self.results.items()}
        for check in self.config.checks:
            self.checks.append(result := check.evaluate(metrics))
            log.debug("check %s: %s", "passed" if result.passed else "FAILED", result.message)

    def _holding(self, key: str, name: str) -> Lock:
        self._claim(key)
        return self.cache.lock(key, name)

    def _obtain(self, step: Step, reuse: Reuse) -> Outcome:
        started = time.perf_counter()
        warnings = failed_check_warnings(source.location for source in step.identity.sources)
        for warning in warnings:
            log.warning("%s: %s", step.name, warning)
        if step.is_provisional:
            step, entry, found = self._obtain_provisional(step, reuse)
        else:
            with self._holding(step.recipe.key, step.name) as lock:
                found = self._planner.reusable(step)
                entry = found or self._commit(
                    step, *self._compute(step, step.work_key, reuse), lock
                )
            if step.identity.tasks and not found and (self.cache.work / step.stamp).exists():
                with self._holding(step.stamp, step.name):  # of an attempt that had no digests yet
                    self.cache.discard(self.cache.work / step.stamp)
        if found:
            os.utime(entry.folder)  # `gc` goes by the time of last use
            log.debug("%s: reused %s", step.name, step.recipe.key)
            for warning in entry.warnings:
                log.warning("%s: %s", step.name, warning)
        self._claim("\n".join(entry.shards))  # `--force` in another run may replace the entry
        self._planner.note_found(step, entry)
        self._planner.note_done(step)
        seconds = time.perf_counter() - started
        log.debug("%s: done in %.3f s", step.name, seconds)
        result = self._result(step, entry)
        share = 1 if found else reuse.share
        return Outcome(step, entry, result, bool(found), share, seconds, warnings)

    def _obtain_provisional(self, step: Step, reuse: Reuse) -> tuple[Step, Entry, Entry | None]:
        """For a loader that stops at a budget, or that digests its files as it reads them."""
        work_key, token = step.work_key, step.identity.provisional
        with self._holding(work_key, step.name) as lock:
            # Another run may have just found the key.
            step = self._planner.step(step.name, step.stage)
            with self._holding(step.recipe.key, step.name):
                if found := self._planner.reusable(step):
                    return step, found, found
            job, output = self._compute(step, work_key, reuse)
            step = self._planner.final(step)
            if step.identity.provisional != token:
                self.cache.discard(job.entry.parent)
                raise InputError(
                    "the input changed while it was read. Run again when nothing is writing to it."
                )
            with self._holding(step.recipe.key, step.name):
                if entry := self._planner.reusable(step):  # another run may be reading it
                    self.cache.discard(job.entry.parent)
                return step, entry or self._commit(step, job, output, lock), None

    def _compute(self, step: Step, work_key: str, reuse: Reuse) -> tuple[StageJob, Output]:
        log.info("%s: running (%s)", step.name, self._planner.why_run(step))
        work = self.cache.work / work_key
        if step.forced:
            self.cache.discard(work)
        try:
            return self._attempt(step, work, reuse)
        except WorkLost as error:
            log.info("%s: starting again, because %s", step.name, error)
            self.cache.discard(work)
            return self._attempt(step, work, reuse)

    def _attempt(self, step: Step, work: Path, reuse: Reuse) -> tuple[StageJob, Output]:
        job = StageJob(step, work, self, reuse)
        try:
            output = _as_keyed(step.stage).run(job)
        finally:
            job.stop_tasks()
        job.check_inputs()
        output.save(job.storage)
        write_json(job.folder / "metrics.json", output.metrics)
        return job, output

    def _commit(self, step: Step, job: StageJob, output: Output, lock: Lock) -> Entry:
        lock.confirm()
        notes = {
            "kind": step.stage.kind,
            "own_key": step.recipe.own_key,
            "warnings": job.warnings,
            "corpora": output.corpus_digests(),
            "shards": sorted(job.shards),
        }
        entry = self.cache.commit(step.recipe.key, job.entry, job.digests, notes, self.executor)
        self.cache.discard(job.entry.parent)
        return entry

    def _result(self, step: Step, entry: Entry) -> Result:
        storage = self.storage(step, entry.folder)
        return Result(
            name=step.name,
            stage=step.stage,
            storage=storage,
            metrics=read_json(storage.folder / "metrics.json"),
            settings=step.recipe.settings,
            sources=step.identity.sources,
            digests=entry.artifacts,
            contents=self._planner.made[step.name].contents,
            warnings=entry.warnings,
        )


def _as_keyed(stage: Stage) -> Stage:
    """Return a copy to run. A seed that is not in the key must not reach the output."""
    return stage.model_copy(update={} if stage.uses_seed() else {"seed": 0})
