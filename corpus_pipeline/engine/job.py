"""What the engine offers a running stage; `stages.base.Job` says what each method promises."""

from __future__ import annotations

import logging
import shutil
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from corpus_pipeline.config.loader import Config
from corpus_pipeline.engine.cache.digests import join_digests
from corpus_pipeline.engine.cache.store import Cache
from corpus_pipeline.engine.display import progress_bar
from corpus_pipeline.engine.executors.local import Executor
from corpus_pipeline.engine.executors.tasks import KeptTask, run_kept
from corpus_pipeline.names import stage_of
from corpus_pipeline.progress import advance, listening
from corpus_pipeline.stages.base import CheckResult, Kind, Part, Result, Stage, Task, Value
from corpus_pipeline.stages.outputs import CorpusOutput, Output, Storage

if TYPE_CHECKING:
    from corpus_pipeline.corpus.shards import Corpus

log = logging.getLogger(__name__)


class Stopped(BaseException):
    """Ends work that nobody waits for any more."""


class RunState(ABC):
    """What a job needs of the run that it belongs to."""

    def __init__(self, config: Config, cache: Cache, executor: Executor) -> None:
        self.config, self.cache, self.executor = config, cache, executor
        self.results: dict[str, Result] = {}
        self.found: dict[str, Any] = {}
        self.checks: list[CheckResult] = []
        self.interrupted = threading.Event()

    @abstractmethod
    def derive(self, name: str, stage: Stage) -> Result: ...


class StageJob:
    def __init__(
        self, name: str, work: Path, found: Any, runner: RunState, frees_parts: bool = False
    ) -> None:
        self.run_name, self.found = runner.config.name, found
        self.workers = runner.executor.workers
        self.checks: Sequence[CheckResult] = runner.checks
        self.entry = work / "entry"
        self.storage = Storage(self.entry, runner.cache.entries, runner.found)
        self.folder, self.data = self.storage.folder, self.storage.data
        self.warnings: list[str] = []
        self.kept_files: dict[str, str] = {}  # digests, by name within the entry
        self._name, self._work, self._runner = name, work, runner
        self._cache, self._executor = runner.cache, runner.executor
        self._maps: list[Generator[Any]] = []
        self._kept_maps = 0
        self._kept_folders: set[Path] = set()
        self._frees_parts = frees_parts
        # Of an earlier attempt, only finished tasks stay, and artifacts that hold their data.
        for folder in (self.folder, self.data, work / "temporary"):
            if not (frees_parts and folder == self.folder):
                self._cache.discard(folder)
            folder.mkdir(parents=True, exist_ok=True)

    def input(self, reference: str) -> Result:
        return self._runner.results[stage_of(reference)]

    def open(self, reference: str, kind: type[Kind]) -> Kind:
        return _checked(self.input(reference).output, kind)

    def corpus(self, reference: str) -> Corpus:
        return self.open(reference, CorpusOutput).parts[reference.partition(".")[2]]

    def map(
        self,
        work: Callable[[Task, Path], Any],
        tasks: Sequence[Task],
        sizes: Sequence[int],
        *,
        keep: bool = False,
    ) -> Generator[Part]:
        parent = (self.entry if keep else self._work) / "parts" / str(self._kept_maps)
        parent.mkdir(parents=True, exist_ok=True)
        self._kept_maps += 1
        kept = [
            KeptTask(
                work, task, parent / f"{index:06}", self._work / "temporary", self._frees_parts
            )
            for index, task in enumerate(tasks)
        ]
        self._maps.append(self._parts(kept, sizes, keep))
        return self._maps[-1]

    def _parts(self, tasks: list[KeptTask], sizes: Sequence[int], keep: bool) -> Generator[Part]:
        resumed = 0
        with closing(self._watched(run_kept, tasks, sizes)) as results:
            for (value, files, done_before), task in zip(results, tasks, strict=True):
                resumed += done_before
                if keep:
                    self._kept_folders.add(task.folder)
                    prefix = task.folder.relative_to(self.entry).as_posix()
                    self.kept_files |= {f"{prefix}/{name}": files[name] for name in files}
                yield Part(value, task.folder)
        if resumed:
            log.info("%s: resumed, with %d of %d shards done", self._name, resumed, len(tasks))

    def each(
        self, work: Callable[[Task], Value], tasks: Sequence[Task], sizes: Sequence[int]
    ) -> Generator[Value]:
        self._maps.append(self._watched(work, tasks, sizes))
        return self._maps[-1]

    def _watched(
        self, work: Callable[[Task], Value], tasks: Sequence[Task], sizes: Sequence[int]
    ) -> Generator[Value]:
        """The tasks' values in order, under a bar that tasks in this process move as they go."""
        left, stopped = list(map(int, sizes)), False

        def step(index: int, amount: int) -> None:
            if stopped or self._runner.interrupted.is_set():
                raise Stopped
            amount = min(amount, left[index])
            left[index] -= amount
            bar(amount)

        def watched(index: int) -> Value:
            step(index, 0)
            with listening(lambda amount: step(index, amount)):
                return work(tasks[index])

        with progress_bar(self._name, sum(left)) as bar:
            if self._executor.in_process:
                values = self._executor.map(watched, range(len(tasks)))
            else:
                values = self._executor.map(work, tasks)
            try:
                for index, value in enumerate(values):
                    step(index, left[index])
                    yield value
            finally:
                stopped = True
                values.close()

    def record_digest(self, artifact: Path, blocks: Sequence[bytes]) -> None:
        name = artifact.relative_to(self.entry).as_posix()
        self.kept_files[name] = join_digests(blocks)

    def derive(self, stage: Stage, kind: type[Kind]) -> Kind:
        read = next((f" of {reference}" for _, reference in stage.references()), "")
        result = self._runner.derive(f"{self._name} ({stage.kind}{read})", stage)
        self.warnings += result.warnings
        return _checked(result.output, kind)

    @contextmanager
    def progress(self, total: int, unit: str) -> Iterator[None]:
        with progress_bar(self._name, total, unit) as bar, listening(bar):
            advance(0)
            yield

    def warn(self, message: str) -> None:
        log.warning("%s: %s", self._name, message)
        self.warnings.append(message)

    def recall(self, topic: Any) -> Any:
        return self._cache.recall(["stage", topic])

    def remember(self, topic: Any, value: Any) -> None:
        self._cache.remember(["stage", topic], value)

    def stop_tasks(self) -> None:
        for results in self._maps:
            results.close()

    def drop_unused_parts(self) -> None:
        """Tasks that ran ahead of a stage that stopped early are no part of its result."""
        for folder in self.entry.glob("parts/*/*"):
            if folder not in self._kept_folders:
                shutil.rmtree(folder)


def _checked(output: Output, kind: type[Kind]) -> Kind:
    if not isinstance(output, kind):
        raise TypeError(f"expected {kind.label}, but the stage returned {output.label}")
    return output
