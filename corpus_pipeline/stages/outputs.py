"""What stages return. Each type alone knows the names of its files.

A stage's `run` returns one of these and the engine calls `save`. Later stages get an equal value
from `job.open`, whether it was computed just now or found in the cache.
"""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from corpus_pipeline.files import load_array
from corpus_pipeline.metrics.accounts import account
from corpus_pipeline.token_files.paths import find_datasets
from corpus_pipeline.tokenizer.files import SENTENCEPIECE_COPY

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from corpus_pipeline.corpus.shards import Corpus, TextStore
    from corpus_pipeline.token_files.formats.id_types import BareType, TokenFormat
    from corpus_pipeline.tokenizer.vocabulary import Vocabulary

Metrics = dict[str, float | None]  # a metric that is undefined is None, never NaN
DROPPED = "dropped"  # the part of a corpus that holds the documents which its stage dropped


@dataclass(frozen=True)
class Storage:
    """Where one stage's files lie in the cache."""

    entry: Path
    shards: Path  # the parent of the folders that keyed tasks fill
    corpora: Callable[[], Iterable[Corpus]]  # those that its own corpus takes documents from
    found: Any  # where a loader found its files in this run

    @property
    def folder(self) -> Path:
        """For artifacts, which the run directory shows."""
        return self.entry / "artifacts"

    @property
    def data(self) -> Path:
        """For files that only later stages read."""
        return self.entry / "data"


@dataclass(frozen=True)
class Output:
    """Metrics, and whatever artifacts the stage wrote into `job.folder`."""

    label: ClassVar[str] = "metrics"  # its name in messages and docs
    self_contained: ClassVar[bool] = False  # whether later stages go by its files alone
    metrics: Metrics

    def save(self, storage: Storage) -> None:
        """Write whatever `open` needs."""

    def corpus_digests(self) -> dict[str, str]:
        return {}

    @classmethod
    def read_with(cls, files: Iterable[str]) -> list[str]:
        """The libraries that later stages need only because the output has these files."""
        return []

    @classmethod
    def open(cls, storage: Storage, metrics: Metrics) -> Self:
        return cls(metrics)


class FilesOutput(Output):
    """Files for people or other tools, which no later stage reads."""

    label = "files"


@dataclass(frozen=True)
class CorpusOutput(Output):
    """One corpus under the name "", or several named parts such as `train` and `holdout`.

    A stage that drops documents also has the part `DROPPED`, which does not count as its output.
    """

    label = "corpus"
    parts: Mapping[str, Corpus]

    @classmethod
    def of(cls, corpus: Corpus, metrics: Metrics) -> Self:
        return cls(size_metrics(corpus) | metrics, {"": corpus})

    def save(self, storage: Storage) -> None:
        """Refuses a corpus whose documents are not all accounted for."""
        from corpus_pipeline.corpus.index import Places, write_index

        documents = sum(part.documents for name, part in self.parts.items() if name != DROPPED)
        account(self.metrics | {"documents": documents})
        write_index(self.parts, Places(storage.data, storage.shards, storage.corpora()))

    def corpus_digests(self) -> dict[str, str]:
        return {name: corpus.digest for name, corpus in self.parts.items()}

    @classmethod
    def open(cls, storage: Storage, metrics: Metrics) -> Self:
        from corpus_pipeline.corpus.index import Places, read_index

        def open_store(value: Any) -> TextStore:
            from corpus_pipeline.reading.loading.rereading import SourceRange

            return SourceRange.from_json(value, storage.found.files)

        places = Places(storage.data, storage.shards, storage.corpora())
        return cls(metrics, read_index(places, open_store))


def size_metrics(corpus: Corpus) -> Metrics:
    """The metrics that every corpus has."""
    return {"documents": corpus.documents, "bytes": corpus.bytes, "dropped": 0}


@dataclass(frozen=True)
class WordCountsOutput(Output):
    """How often each pre-token occurs. The stage writes `file` into `job.data`."""

    label = "word counts"
    data: Path

    @property
    def file(self) -> Path:
        from corpus_pipeline.pretokenize.shard_words import WORDS_FILE

        return self.data / WORDS_FILE

    @classmethod
    def open(cls, storage: Storage, metrics: Metrics) -> Self:
        return cls(metrics, storage.data)


@dataclass(frozen=True)
class TokenizerOutput(Output):
    """A folder that transformers can open. The stage writes it as `job.folder`."""

    label = "tokenizer"
    self_contained = True
    folder: Path

    @property
    def file(self) -> Path:
        return self.folder / "tokenizer.json"

    @classmethod
    def read_with(cls, files: Iterable[str]) -> list[str]:
        return ["sentencepiece"] if f"artifacts/{SENTENCEPIECE_COPY}" in files else []

    def vocabulary(self) -> Vocabulary:
        from corpus_pipeline.tokenizer.vocabulary import Vocabulary

        return Vocabulary.read(self.file)

    @classmethod
    def open(cls, storage: Storage, metrics: Metrics) -> Self:
        return cls(metrics, storage.folder)


@dataclass(frozen=True)
class _Ids(Output):
    """An output that holds ids, with a copy of their tokenizer's file where that is known."""

    tokenizer: TokenizerOutput | None

    def save(self, storage: Storage) -> None:
        if self.tokenizer:
            shutil.copyfile(self.tokenizer.file, TokenizerOutput({}, storage.data).file)

    @staticmethod
    def _tokenizer_in(storage: Storage) -> TokenizerOutput | None:
        copy = TokenizerOutput({}, storage.data)
        return copy if copy.file.exists() else None


@dataclass(frozen=True)
class TokensOutput(_Ids):
    """Token files. With `format` None, each file's header tells."""

    label = "tokens"
    datasets: Sequence[Path]
    format: TokenFormat | None = None
    dtype: BareType = "uint16"  # of the files that have no header

    @classmethod
    def open(cls, storage: Storage, metrics: Metrics) -> Self:
        return cls(metrics, cls._tokenizer_in(storage), find_datasets(storage.folder))


@dataclass(frozen=True)
class CountsOutput(_Ids):
    """How often each id occurs."""

    label = "counts"
    file_name: ClassVar[str] = "token_counts.npy"
    counts: NDArray[np.int64]

    def save(self, storage: Storage) -> None:
        import numpy as np

        super().save(storage)
        np.save(storage.folder / self.file_name, self.counts)

    @classmethod
    def open(cls, storage: Storage, metrics: Metrics) -> Self:
        return cls(metrics, cls._tokenizer_in(storage), load_array(storage.folder / cls.file_name))
