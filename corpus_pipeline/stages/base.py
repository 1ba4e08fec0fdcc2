"""What a stage is, and what the engine offers it. The engine owns paths, caching and progress.

`validate` and cached runs import every stage, so a stage's module imports numpy, numba, pyarrow
and the libraries built on them only inside the functions that work on data.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from corpus_pipeline.stages.fields import Integer, Product, Ref, Unkeyed

if TYPE_CHECKING:
    from corpus_pipeline.corpus.shards import Corpus

Task = TypeVar("Task")
Value = TypeVar("Value")
Metrics = dict[str, float | None]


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
    found: Any = None  # handed to `run` as `job.found`
    # A loader that stops at a budget learns which bytes matter only by reading them. It gives
    # its best guess as `sources`, and here a token that changes when any candidate file might
    # have. Unless the guess is in the cache, it runs and is then asked again.
    provisional: str | None = None


@dataclass(frozen=True)
class Result:
    """A finished stage."""

    name: str
    stage: Stage
    folder: Path  # its artifacts, as a run directory shows them
    data: Path  # what only the cache keeps
    metrics: Metrics
    settings: Mapping[str, Any]  # those that affect its output; no locations
    sources: Sequence[Source]
    digests: Mapping[str, str]  # of its artifacts
    warnings: Sequence[str]


@dataclass(frozen=True)
class CheckResult:
    metric: str
    value: float | None
    min: float | None
    max: float | None
    passed: bool
    message: str  # one line with the value and the bound


class Part(NamedTuple):
    """One finished task of a map: what it returned, through JSON, and the folder that it filled."""

    value: Any
    folder: Path


class Probe(Protocol):
    """What a loader may use to identify its input."""

    def digest_files(self, files: Sequence[tuple[str, int | None]]) -> list[str]:
        """Digest local files: each whole, or its first so many bytes. Unchanged ones are quick."""

    def recall(self, topic: Any) -> Any:
        """What `Job.remember` stored for this JSON value, or None."""


class Job(Protocol):
    """One stage's view of the run."""

    run_name: str
    folder: Path  # for artifacts; starts empty
    data: Path  # for files that later stages need and a run directory does not; starts empty
    workers: int
    found: Any
    checks: Sequence[CheckResult]  # filled for stages that run after the checks

    def input(self, reference: str) -> Result: ...

    def corpus(self, reference: str) -> Corpus: ...

    def save_corpus(self, corpus: Corpus, part: str = "") -> Metrics:
        """Make `corpus` this stage's output. Gives `documents`, `bytes` and a `dropped` of 0."""

    def map(
        self,
        work: Callable[[Task, Path], Any],
        tasks: Sequence[Task],
        sizes: Sequence[int],
        *,
        keep: bool = False,
    ) -> Generator[Part]:
        """Run `work(task, folder)` on every core or on a cluster, and yield in order.

        `work` and the tasks must pickle. It writes only into `folder`, which is renamed when it
        returns, and returns a small JSON value. A finished task is not done again after a crash,
        so a stage must call `map` in the same order and with the same tasks every time.
        Few tasks run ahead of the consumer, which may stop early. `sizes` are bytes, for progress.
        The folders go when the stage ends, unless `keep` is set and they were yielded.
        """

    def each(
        self, work: Callable[[Task], Value], tasks: Sequence[Task], sizes: Sequence[int]
    ) -> Generator[Value]:
        """Like `map`, for work that is cheap to redo and harmless to run twice: nothing is kept."""

    def derive(self, stage: Stage) -> Result:
        """The result of a stage that the config does not list, cached as if it did."""

    def progress(self, total: int, unit: str) -> AbstractContextManager[None]:
        """Show a bar for this thread's calls of `progress.advance`."""

    def warn(self, message: str) -> None:
        """Warn now, and whenever this result is reused. The message names no stage and no path."""

    def remember(self, topic: Any, value: Any) -> None: ...


class Stage(BaseModel):
    """Settings as pydantic fields, whose descriptions become the docs, and a `run` method."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)

    gives: ClassVar[Product]
    output_revision: ClassVar[int] = 1  # raise it whenever the same input gives other bytes
    parts: ClassVar[tuple[str, ...]] = ()  # outputs that are named STAGE.PART
    prints_names: ClassVar[bool] = False  # whether its inputs' names appear in its output
    after_checks: ClassVar[bool] = False  # runs last; with no inputs given, it takes all others
    headline: ClassVar[tuple[str, ...]] = ()  # metrics for the closing summary; globs match

    kind: str
    seed: Integer = Field(0, description="Overrides the config's seed.")

    @abstractmethod
    def run(self, job: Job) -> Metrics:
        """Do the work, and give the metrics. One that is undefined is None, never NaN."""

    def identify(self, probe: Probe) -> Identity:
        """Find and digest the files that this stage reads."""
        return Identity()

    def conflicts(self, inputs: Mapping[str, Stage]) -> Iterator[tuple[str, str]]:
        """(setting, message) for each clash with an input, by reference. Reads no data."""
        return iter(())

    def uses_seed(self) -> bool:
        return False

    def libraries(self) -> tuple[str, ...]:
        """The distributions (or `unicodedata`) whose version can change the output."""
        return ()

    def keyed_settings(self) -> dict[str, Any]:
        """The settings that affect the output, other than which stages it reads."""
        skipped = set(self.marked(Ref)) | set(self.marked(Unkeyed)) | {"kind"}
        if not self.uses_seed():
            skipped.add("seed")
        return self.model_dump(mode="json", exclude=skipped)

    def references(self) -> Iterator[tuple[str, str]]:
        """(setting, reference) for each input, in order."""
        for setting in self.marked(Ref):
            value = getattr(self, setting)
            for reference in [value] if isinstance(value, str) else value or ():
                yield setting, reference

    @classmethod
    def marked(cls, marker: type[Value]) -> dict[str, Value]:
        """The settings whose annotation carries such a marker."""
        return {
            name: item
            for name, info in cls.model_fields.items()
            for item in info.metadata
            if isinstance(item, marker)
        }
