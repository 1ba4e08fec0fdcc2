"""What the engine offers a running stage; `stages.base.Job` says what each method promises."""

from __future__ import annotations

import logging
import threading
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import count, repeat, tee
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from corpus_pipeline.config.loader import Config
from corpus_pipeline.engine.cache.digests import join_digests
from corpus_pipeline.engine.cache.shard_store import ShardStore
from corpus_pipeline.engine.cache.store import Cache
from corpus_pipeline.engine.cache.tasks import KeptTask, run_kept
from corpus_pipeline.engine.display import progress_bar
from corpus_pipeline.engine.executors import Executor
from corpus_pipeline.engine.in_passing import InPassing
from corpus_pipeline.engine.plan.planner import Step
from corpus_pipeline.engine.watching import Watcher
from corpus_pipeline.errors import InputError
from corpus_pipeline.names import stage_of
from corpus_pipeline.progress import advance, listening
from corpus_pipeline.stages.base import CheckResult, Kind, Part, Result, Stage, Task, Value
from corpus_pipeline.stages.outputs import CorpusOutput, Output, Storage

if TYPE_CHECKING:
    from corpus_pipeline.corpus.shards import Corpus

log = logging.getLogger(__name__)


@dataclass
class Reuse:
    """The bytes of input that a stage's keyed tasks had, and how many of them needed no work."""

    total: int = 0
    reused: int = 0

    @property
    def share(self) -> float:
        return self.reused / self.total if self.total else 0


class _Planned(NamedTuple):
    number: int
    task: KeptTask
    record: Path  # where the shard store notes it


class RunState(ABC):
    """What a job needs of the run that it belongs to."""

    def __init__(self, config: Config, cache: Cache, executor: Executor) -> None:
        self.config, self.cache, self.executor = config, cache, executor
        self.run_id = uuid.uuid4().hex
        self.cores = executor.workers if executor.in_process else 1
        self.results: dict[str, Result] = {}
        self.checks: list[CheckResult] = []
        self.done_in_passing: dict[str, Path] = {}  # the folder with each follower's tasks
        self.interrupted = threading.Event()

    @abstractmethod
    def derive(self, name: str, stage: Stage, forced: bool, reuse: Reuse) -> Result: ...

    @abstractmethod
    def in_passing(self, loader: str) -> InPassing | None: ...

    def open(self, reference: str, kind: type[Kind]) -> Kind:
        return _checked(self.results[stage_of(reference)].output, kind)

    def storage(self, step: Step, entry: Path) -> Storage:
        def corpora() -> Iterator[Corpus]:
            for reference in step.stage.document_inputs():
                yield self.open(reference, CorpusOutput).parts[reference.partition(".")[2]]

        return Storage(entry, self.cache.shards, corpora, step.identity.found)


class StageJob:
    def __init__(self, step: Step, work: Path, runner: RunState, reuse: Reuse) -> None:
        self.run_name, self.found = runner.config.name, step.identity.found
        self.run_id = runner.run_id
        self.workers = runner.executor.workers
        self.cores, self.text = runner.cores, step.identity.text
        self.checks: Sequence[CheckResult] = runner.checks
        self.entry = work / "entry"
        self.storage = runner.storage(step, self.entry)
        self.folder, self.data = self.storage.folder, self.storage.data
        self.warnings: list[str] = []
        self.digests: dict[str, str] = {}  # of files, by name within the entry
        self.shards: set[str] = set()  # the folders of the shard store that the result uses
        self._step, self._name, self._work, self._runner = step, step.name, work, runner
        self._cache, self._executor, self._reuse = runner.cache, runner.executor, reuse
        self._store = ShardStore(runner.cache, runner.executor, work)
        self._maps: list[Generator[Any]] = []
        self._kept_maps = 0
        self._taken_over: set[Path] = set()
        # Of an earlier attempt, only finished tasks stay, and artifacts that hold their data.
        for folder in (self.folder, self.data, work / "temporary"):
            if not (step.stage.frees_parts and folder == self.folder):
                self._cache.discard(folder)
            folder.mkdir(parents=True, exist_ok=True)

    def input(self, reference: str) -> Result:
        return self._runner.results[stage_of(reference)]

    def open(self, reference: str, kind: type[Kind]) -> Kind:
        return self._runner.open(reference, kind)

    def in_passing(self) -> InPassing | None:
        return self._runner.in_passing(self._name)

    def corpus(self, reference: str) -> Corpus:
        return self.open(reference, CorpusOutput).parts[reference.partition(".")[2]]

    def map(
        self,
        work: Callable[[Task, Path], Any],
        tasks: Sequence[Task],
        sizes: Sequence[int],
        keys: Iterable[Any] | None = None,
        *,
        keep: bool = True,
    ) -> Generator[Part]:
        parent = self._work / "parts"
        parent.mkdir(exist_ok=True)
        self._kept_maps += 1
        number, frees_parts = self._kept_maps, self._step.stage.frees_parts

        def planned(index: int, task: Task, key: Any) -> _Planned:
            name = None if key is None else self._step.recipe.task_key(key)
            folder = parent / (name if name and keep else f"{number}-{index:06}")
            if name:
                self._take_over(name, folder)
            record = self._cache.tasks / name if name else folder.with_suffix(".task")
            kept = KeptTask(work, task, folder, self._work / "temporary", frees_parts)
            return _Planned(index, kept, record)

        plan = map(planned, count(), tasks, repeat(None) if keys is None else keys)
        is_shared = keys is not None and keep
        self._maps.append(self._shared(plan, sizes) if is_shared else self._own(list(plan), sizes))
        return self._maps[-1]

    def _take_over(self, name: str, folder: Path) -> None:
        """Move in a task that was done in passing. It then counts as already finished."""
        if (done := self._runner.done_in_passing.get(self._name)) and not self._step.forced:
            with suppress(OSError):
                (done / name).rename(folder)
                self._taken_over.add(folder)

    def _own(self, plan: list[_Planned], sizes: Sequence[int]) -> Generator[Part]:
        """Run tasks whose folders go when the stage ends."""
        resumed, tasks = 0, [planned.task for planned in plan]
        with closing(self._all(run_kept, tasks, sizes)) as results:
            for (value, _, done_before), task in zip(results, tasks, strict=True):
                resumed += done_before and task.folder not in self._taken_over
                yield Part(value, task.folder)
        if resumed:
            log.info("%s: resumed, with %d of %d shards done", self._name, resumed, len(tasks))

    def _shared(self, plan: Iterable[_Planned], sizes: Sequence[int]) -> Generator[Part]:
        with progress_bar(self._name, sum(map(int, sizes))) as bar:
            yield from self._through_store(
                plan, sizes, Watcher(bar, sizes, self._runner.interrupted)
            )

    def _through_store(
        self, plan: Iterable[_Planned], sizes: Sequence[int], watcher: Watcher
    ) -> Generator[Part]:
        """Run each task that the shard store lacks, once, and put its folder there."""
        found: dict[Path, Part] = {}
        due: dict[Path, int] = {}  # the first task with each record that was not found

        def looked_up() -> Iterator[_Planned]:
            for planned in plan:
                if (record := planned.record) in found or record in due:
                    watcher.finish(planned.number)
                elif not self._step.forced and (part := self._store.find(record)):
                    found[record] = part
                    watcher.finish(planned.number)
                else:
                    due[record] = planned.number
                yield planned
            if reused := found.keys() - due.keys():
                log.info("%s: reusing %d of %d shards", self._name, len(reused), len(found | due))

        in_order, ahead = tee(looked_up())
        tasks = ((index, task) for index, task, record in ahead if due.get(record) == index)
        with closing(watcher.map(self._executor, run_kept, tasks)) as results:
            for index, task, record in in_order:
                self._reuse.total += int(sizes[index])
                self._reuse.reused += 0 if record in due else int(sizes[index])
                if is_new := record not in found:
                    value, files, _ = next(results)
                    found[record] = self._store.add(task.folder, files, value)
                self.shards.add(found[record].folder.name)
                yield found[record]
                if is_new:  # only now, since the stage may have found that its value is an error
                    if self._step.recipe.inputs:  # a loader's tasks check their own files
                        self.check_inputs()
                    self._store.note(record, found[record])

    def each(
        self, work: Callable[[Task], Value], tasks: Sequence[Task], sizes: Sequence[int]
    ) -> Generator[Value]:
        self._maps.append(self._all(work, tasks, sizes))
        return self._maps[-1]

    def _all(
        self, work: Callable[[Task], Value], tasks: Sequence[Task], sizes: Sequence[int]
    ) -> Generator[Value]:
        with progress_bar(self._name, sum(map(int, sizes))) as bar:
            watcher = Watcher(bar, sizes, self._runner.interrupted)
            yield from watcher.map(self._executor, work, enumerate(tasks))

    def record_digest(self, artifact: Path, blocks: Sequence[bytes]) -> None:
        name = artifact.relative_to(self.entry).as_posix()
        self.digests[name] = join_digests(blocks)

    def derive(self, stage: Stage, kind: type[Kind]) -> Kind:
        read = next((f" of {reference}" for _, reference in stage.references()), "")
        name = f"{self._name} ({stage.kind}{read})"
        result = self._runner.derive(name, stage, self._step.forced, self._reuse)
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
        self._step.probe.stop_reading()

    def check_inputs(self) -> None:
        """Raise if a file has changed under the stage, since its work would have the wrong key."""
        try:
            self._step.probe.check_unchanged()
        except InputError:
            self._cache.discard(self._work)
            raise


def _checked(output: Output, kind: type[Kind]) -> Kind:
    if not isinstance(output, kind):
        raise TypeError(f"expected {kind.label}, but the stage returned {output.label}")
    return output
