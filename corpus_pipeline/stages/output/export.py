"""The `export` stage."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from corpus_pipeline.batching import batched
from corpus_pipeline.errors import InputError
from corpus_pipeline.stages.base import Estimate, Identity, Job, Stage
from corpus_pipeline.stages.fields import Ref
from corpus_pipeline.stages.outputs import CorpusOutput, FilesOutput, Output, TokenizerOutput

if TYPE_CHECKING:
    from corpus_pipeline.corpus.shards import Corpus, Shard

_FORMATS: dict[type[Output], tuple[str, ...]] = {
    CorpusOutput: ("jsonl", "parquet", "text"),
    TokenizerOutput: ("tiktoken", "gpt2", "pairs"),
}
_TOKENIZER_BYTES = 10_000_000
_SEPARATOR = "<|endoftext|>"


class Export(Stage):
    """Write a corpus or a tokenizer in a format that other tools read.

    A corpus becomes `corpus.jsonl`, `corpus-00000.parquet` and so on, or `corpus.txt`. A tokenizer
    becomes `tokenizer.tiktoken`, `vocab.json` with `merges.txt`, or `pairs.json`. An export that
    renumbers ids says so and writes `id_map.json`; one that the format cannot express is refused.
    """

    output_type = FilesOutput
    random = False
    headline = ("documents", "bytes", "vocab_size", "renumbered")
    main_files = ("corpus*", "*.tiktoken", "vocab.json", "pairs.json")

    kind: Literal["export"]
    input: Annotated[str, Ref(*_FORMATS)] = Field(description="A corpus or a tokenizer.")
    format: Literal["jsonl", "parquet", "text", "tiktoken", "gpt2", "pairs"] = Field(
        description="`jsonl`, `parquet` or `text` for a corpus; `tiktoken`, `gpt2` or `pairs` for "
        "a tokenizer."
    )

    def conflicts(self, inputs: Mapping[str, Stage]) -> Iterator[tuple[str, str]]:
        output = inputs[self.input].output_type
        if self.format not in _FORMATS[output]:
            choices = "{}, {} or {}".format(*_FORMATS[output])
            yield "format", f"'{self.input}' is a {output.label}, which exports as {choices}."

    def libraries(self) -> tuple[str, ...]:
        return ("pyarrow",) if self.format == "parquet" else ()

    def estimate(self, text_bytes: float, found: Identity) -> Estimate:
        return Estimate(disk=2 * text_bytes or _TOKENIZER_BYTES)

    def run(self, job: Job) -> FilesOutput:
        if self.format in _FORMATS[TokenizerOutput]:
            from corpus_pipeline.tokenizer.formats.exporting import export_tokenizer

            file = job.open(self.input, TokenizerOutput).file
            done = export_tokenizer(file, self.format, job.folder, job.warn)
            return FilesOutput({"vocab_size": done.vocab_size, "renumbered": done.renumbered})
        corpus = job.corpus(self.input)
        {"jsonl": _as_jsonl, "parquet": _as_parquet, "text": _as_text}[self.format](job, corpus)
        return FilesOutput({"documents": corpus.documents, "bytes": corpus.bytes})


def _join(job: Job, corpus: Corpus, write: Callable[[Shard, Path], None], name: str) -> None:
    from corpus_pipeline.corpus.writers import PART

    with (job.folder / name).open("wb") as whole:
        for part in job.map(write, corpus.shards, corpus.shard_bytes):
            with (part.folder / PART).open("rb") as file:
                shutil.copyfileobj(file, whole, 2**20)


def _as_jsonl(job: Job, corpus: Corpus) -> None:
    from corpus_pipeline.corpus.writers import write_jsonl

    _join(job, corpus, write_jsonl, "corpus.jsonl")


def _as_parquet(job: Job, corpus: Corpus) -> None:
    from corpus_pipeline.corpus.writers import PARQUET_FILE_BYTES, PART, write_parquet

    groups = list(batched(corpus.shards, lambda shard: shard.bytes, PARQUET_FILE_BYTES)) or [[]]
    sizes = [sum(shard.bytes for shard in group) for group in groups]
    for index, part in enumerate(job.map(write_parquet, groups, sizes)):
        # A copy, since a part that is recorded as finished must still be there after a crash.
        shutil.copyfile(part.folder / PART, job.folder / f"corpus-{index:05}.parquet")


def _as_text(job: Job, corpus: Corpus) -> None:
    """One document a line where that keeps them apart, and otherwise a separator after each."""
    from corpus_pipeline.corpus.writers import first_holding, write_plain

    def find(*needles: bytes) -> str | None:
        search = partial(first_holding, needles=needles)
        return next(filter(None, job.each(search, corpus.shards, corpus.shard_bytes)), None)

    ending = "\n"
    if find(b"\n", b"\r"):
        if place := find(_SEPARATOR.encode()):
            raise InputError(
                f"{place}: this document holds {_SEPARATOR}, and documents hold line breaks, so "
                "plain text has no way left to keep them apart. Use format: jsonl."
            )
        ending = f"\n{_SEPARATOR}\n"
        job.warn(
            f"documents hold line breaks, so in corpus.txt the line {_SEPARATOR} follows each "
            f'one. To read them back, set separator: "\\n{_SEPARATOR}\\n".'
        )
    _join(job, corpus, partial(write_plain, ending=ending.encode()), "corpus.txt")
