"""What a stage is, and what the engine offers it. The engine owns paths, caching and progress.

`validate` and cached runs import every stage, so a stage's module imports numpy, numba, pyarrow
and the libraries built on them only inside the functions that work on data.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property, partial
from operator import call
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from corpus_pipeline.stages.fields import Integer, Ref, Unkeyed
from corpus_pipeline.stages.outputs import CorpusOutput, Metrics, Output, Storage

if TYPE_CHECKING:
    from corpus_pipeline.corpus.shards import Corpus, Shard
    from corpus_pipeline.corpus.texts import Texts

Task = TypeVar("Task")
Value = TypeVar("Value")
Kind = TypeVar("Kind", bound=Output)
# Whether a loader stores its text. With `auto`, the engine decides: see `Job.in_passing`.
TextStorage = Literal["stored", "unstored", "auto"]
UNREAD = "unread"  # stands for a digest that is yet to be taken: see `Probe.digest_files`


class SettingError(ValueError):
    """Raised by a model validator to put its message at the line of one setting."""

    def __init__(self, setting: str, message: str) -> None:
        super().__init__(message)
        self.setting = setting


class Source(NamedTuple):
    """A file that a loader reads. `name` and `digest` enter the key; `location` does not."""

    name: str
    digest: str
    location: str  # without credentials


@dataclass(frozen=True)
class Identity:
    """What a loader found outside the config."""

    sources: Sequence[Source] = ()
    bytes: int = 0  # the sources' size on disk
    unused: Sequence[str] = ()  # settings that cannot affect these files, and so stay unkeyed
    pins: Mapping[str, str] = field(default_factory=dict)  # settings that a rerun must fix
    libraries: Sequence[str] = ()  # those that these files need, beside `Stage.libraries`
    plugin: Mapping[str, str | None] | None = None  # where its code came from, for the manifest
    found: Any = None  # handed to `run` as `job.found`
    # A loader that stops at a budget learns which bytes matter only by reading them. It reports
    # its best guess as `sources`, and here a token that changes when any candidate file might
    # have. Unless the guess is in the cache, it runs and is then asked again.
    provisional: str | None = None
    notes: Any = None  # a JSON value that the output repeats, such as skipped files; it is keyed
    text: TextStorage = "stored"
    # For `plan`: the key and size of each task that a loader will pass to `Job.map`.
    tasks: Callable[[TextStorage], Iterable[tuple[Any, int]]] | None = None


@dataclass(frozen=True)
class Result:
    """A finished stage."""

    name: str
    stage: Stage
    storage: Storage
    metrics: Metrics
    settings: Mapping[str, Any]  # those that affect its output; no locations
    sources: Sequence[Source]
    digests: Mapping[str, str]  # of its artifacts
    contents: Mapping[str, str]  # a digest of what later stages read, by part; "" is the whole
    warnings: Sequence[str]

    @cached_property
    def output(self) -> Output:
        return self.stage.open(self.storage, self.metrics)


@dataclass(frozen=True)
class Estimate:
    """What `plan` expects of a stage that has not run, in bytes."""

    disk: float = 0
    memory: float = 0  # only what grows with the input
    disk_saved: float = 0  # by not storing text
    text: Mapping[str, float] = field(default_factory=dict)  # of each corpus part; "" is the whole


@dataclass(frozen=True)
class CheckResult:
    metric: str
    value: float | None
    min: float | None
    max: float | None
    passed: bool
    message: str  # one line with the value and the bound
    # Under min or max, the metric that the bound is a multiple of.
    relative_to: Mapping[str, str] = field(default_factory=dict)


class Part(NamedTuple):
    """One finished task of a map: what it returned, through JSON, and the folder that it filled."""

    value: Any
    folder: Path


ShardTask = tuple[Callable[["Shard", Path], Any], Any]  # a function for one shard, and its key


class ShardWork(NamedTuple):
    """What a stage does to one shard of its input, whatever the other shards hold. It pickles."""

    # Neither a task's key nor its result may depend on `lines_before`, which a loader learns later.
    task_for: Callable[[Shard], ShardTask]
    # For a corpus stage: the shard of each part, from the task's value and folder.
    outputs: Callable[[Shard, Any, Path], Iterable[tuple[str, Shard]]] | None = None

    @classmethod
    def on_text(cls, work: Callable[[Shard, Path], Any]) -> ShardWork:
        """For work whose result depends on the text alone, so that its key is `text_digest`."""
        return cls(partial(_text_task, work))

    def run(self, job: Job, corpus: Corpus) -> Generator[Part]:
        return map_shards(job, corpus, list(map(self.task_for, corpus.shards)))


def map_shards(job: Job, corpus: Corpus, tasks: Sequence[ShardTask]) -> Generator[Part]:
    calls = [partial(work, shard) for (work, _), shard in zip(tasks, corpus.shards, strict=True)]
    return job.map(call, calls, corpus.shard_bytes, [key for _, key in tasks])


def _text_task(work: Callable[[Shard, Path], Any], shard: Shard) -> ShardTask:
    return work, shard.text_digest


class Probe(Protocol):
    """What a loader may use to identify its input."""

    def digest_files(
        self, files: Sequence[tuple[str, int | None]], may_wait: bool = False
    ) -> list[str]:
        """Digest local files: each whole, or its first so many bytes. Unchanged ones are quick.

        With `may_wait`, large new files may get UNREAD, which the engine replaces in the stage's
        sources. They are digested as `block_digests` asks for them, so a loader that reads each
        block soon afterwards finds it in memory, and the disk is read once.
        """

    def block_digests(self, path: str, which: slice) -> list[str]:
        """The digests of some blocks (see `hashes`) of a file in the last `digest_files`."""

    def recall(self, topic: Any) -> Any:
        """What `Job.remember` stored for this JSON value, or None."""


class Inputs(Protocol):
    """What a stage can know of the run before the corpus that it reads is loaded."""

    run_id: str  # unique to this run, so it must reach no output
    cores: int  # that one task may spread its work over: 1 on a cluster

    def open(self, reference: str, kind: type[Kind]) -> Kind:
        """What an earlier stage returned. The setting's `Ref` has already checked its type."""


class Job(Inputs, Protocol):
    """One stage's view of the run."""

    run_name: str
    folder: Path  # for artifacts; starts empty
    data: Path  # for files that later stages need and a run directory does not; starts empty
    workers: int
    text: TextStorage
    found: Any
    checks: Sequence[CheckResult]  # filled for stages that run after the checks

    def input(self, reference: str) -> Result:
        """An earlier stage's settings, metrics and warnings."""

    def in_passing(self) -> Callable[[Shard, Texts], None] | None:
        """For a loader: a function that does later stages' work on a shard that is in memory.

        If `text` is `auto`, those stages are all that reads the text, so a loader that calls the
        function for each shard need not store it.
        """

    def corpus(self, reference: str) -> Corpus:
        """The corpus, or the part of one, that a reference names."""

    def map(
        self,
        work: Callable[[Task, Path], Any],
        tasks: Sequence[Task],
        sizes: Sequence[int],
        keys: Iterable[Any] | None = None,
        *,
        keep: bool = True,
    ) -> Generator[Part]:
        """Run `work(task, folder)` on every core or on a cluster, and yield in order.

        `work` and the tasks must pickle. It writes only into `folder`, which is renamed when it
        returns, and returns a small JSON value. A finished task is not done again after a crash,
        so a stage must call `map` in the same order and with the same tasks every time.
        Few tasks run ahead of the consumer, which may stop early. `sizes` are bytes, for progress.

        Without `keys`, the folders go when the stage ends. With them, they stay as long as the
        result does, and any later run reuses a task whose key it has seen. A key is a JSON value
        that covers all that the task takes from a corpus, such as `["count", shard.digest]`. The
        engine adds the stage's revision, settings and files, and its other inputs. A task whose
        key is None is kept, but not reused. A kept folder is shared, so nothing may change it.
        Each key is taken shortly before its task is handed out.
        Without `keep`, the keys only serve to find tasks that were done in passing.
        """

    def each(
        self, work: Callable[[Task], Value], tasks: Sequence[Task], sizes: Sequence[int]
    ) -> Generator[Value]:
        """Like `map`, for work that is cheap to redo and harmless to run twice: nothing is kept."""

    def record_digest(self, artifact: Path, blocks: Sequence[bytes]) -> None:
        """Hand over the digests of a file's blocks (see `hashes`), so it is not read again."""

    def derive(self, stage: Stage, kind: type[Kind]) -> Kind:
        """The output of a stage that the config does not list, cached as if it did."""

    def progress(self, total: int, unit: str) -> AbstractContextManager[None]:
        """Show a bar for this thread's calls of `progress.advance`."""

    def warn(self, message: str) -> None:
        """Warn now, and whenever this result is reused. The message names no stage and no path."""

    def remember(self, topic: Any, value: Any) -> None:
        """Keep a JSON value in the cache for later runs. It may be lost at any time."""

    def recall(self, topic: Any) -> Any: ...


class Upstream(Protocol):
    """The stages that a corpus's documents have been through."""

    def __call__(self, reference: str) -> Mapping[str, Stage]:
        """The corpus's own stage and all those before it, by the references that read them."""


class Stage(BaseModel):
    """Settings as pydantic fields, whose descriptions become the docs, and a `run` method."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)

    output_type: ClassVar[type[Output]]
    random: ClassVar[bool] = True  # False if the seed cannot matter, so that seeds share results
    output_revision: ClassVar[int] = 1  # raise it whenever the same input yields other bytes
    parts: ClassVar[tuple[str, ...]] = ()  # outputs that are named STAGE.PART
    prints_names: ClassVar[bool] = False  # whether its inputs' names appear in its output
    after_checks: ClassVar[bool] = False  # runs last; with no inputs given, it takes all others
    metric_globs: ClassVar[str] = "*"  # separated by spaces; see `metric_names`
    # Whether it deletes tasks' files as their data reaches `job.folder`. A resume then keeps that
    # folder, and such tasks still count as finished. If data is missing, it raises WorkLost.
    frees_parts: ClassVar[bool] = False
    headline: ClassVar[tuple[str, ...]] = ()  # metrics for the closing summary; globs match
    main_files: ClassVar[tuple[str, ...]] = ()  # artifacts for the closing summary; globs match
    reported_files: ClassVar[
        tuple[str, ...]
    ] = ()  # .json and .jsonl artifacts that the report draws

    kind: str
    seed: Integer = Field(0, description="Overrides the config's seed.")

    @abstractmethod
    def run(self, job: Job) -> Output:
        """Do the work, and return an `output_type`."""

    def open(self, storage: Storage, metrics: Metrics) -> Output:
        """Read back what `run` returned."""
        return self.output_type.open(storage, metrics)

    def estimate(self, text_bytes: float, found: Identity) -> Estimate:
        """Predict the cost from the size of the input corpora. By default, text is selected."""
        return Estimate(text={"": text_bytes} if self.output_type is CorpusOutput else {})

    def identify(self, probe: Probe) -> Identity:
        """Find and digest the files that this stage reads."""
        return Identity()

    def metric_names(self) -> Iterable[str]:
        """Every metric that this stage can return, so that checks are validated. Globs match."""
        return self.metric_globs.split()

    def goes_shard_by_shard(self) -> bool:
        """Whether `shard_work` is all that the stage does with the text of `input`."""
        return False

    def reads_fields_alone(self) -> bool:
        """Whether it reads no text of `input`, and returns no corpus."""
        return False

    def rewrites_text(self) -> bool:
        """Whether its corpus has text of its own, so that later stages never read its input's."""
        return False

    def shard_work(self, inputs: Inputs) -> ShardWork:
        raise NotImplementedError

    def secret_settings(self) -> list[str]:
        """The settings that hold a secret, which no file of a run may show."""
        return []

    def salt_draws(self, upstream: Upstream) -> None:
        """Make its random choices independent of those that its documents have been through."""

    def origin(self) -> str | None:
        """The public name of what this stage loads, such as a Hub repository, for the report."""
        return None

    def conflicts(self, inputs: Mapping[str, Stage]) -> Iterator[tuple[str, str]]:
        """(setting, message) for each clash with an input, by reference. Reads no data."""
        return iter(())

    def upstream_conflicts(self, upstream: Upstream) -> Iterator[tuple[str, str]]:
        """Like `conflicts`, for a clash with any stage that its documents have been through."""
        return iter(())

    def uses_seed(self) -> bool:
        """Whether the seed enters the cache key. If not, the stage runs with seed 0."""
        return self.random

    def libraries(self) -> tuple[str, ...]:
        """The distributions (or `unicodedata`) whose version can change the output."""
        return ()

    def keyed_settings(self) -> dict[str, Any]:
        """The settings that affect the output, other than which stages it reads."""
        skipped = set(self.marked(Ref)) | set(self.marked(Unkeyed)) | {"kind"}
        if not self.uses_seed():
            skipped.add("seed")
        return {key: value for key, value in self.json_settings().items() if key not in skipped}

    def json_settings(self) -> dict[str, Any]:
        """Every setting as a JSON value."""
        return self.model_dump(mode="json")

    def references(self) -> Iterator[tuple[str, str]]:
        """(setting, reference) for each input, in order."""
        for setting, ref in self.marked(Ref).items():
            value = getattr(self, setting)
            value = value.values() if ref.in_values and isinstance(value, dict) else value
            for reference in [value] if isinstance(value, str) else value or ():
                yield setting, reference

    def document_inputs(self) -> list[str]:
        """The references whose documents go on into this stage's own corpus."""
        return [reference for setting, reference in self.references() if setting == "input"]

    @classmethod
    def marked(cls, marker: type[Value]) -> dict[str, Value]:
        """The settings whose annotation carries such a marker."""
        return {
            name: item
            for name, info in cls.model_fields.items()
            for item in info.metadata
            if isinstance(item, marker)
        }
