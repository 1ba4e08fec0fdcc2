"""The `export` stage."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from corpus_pipeline.batching import batched
from corpus_pipeline.corpus import writers
from corpus_pipeline.errors import InputError
from corpus_pipeline.stages.base import Estimate, Identity, Job, Stage
from corpus_pipeline.stages.fields import Ref
from corpus_pipeline.stages.outputs import CorpusOutput, FilesOutput, Output, TokenizerOutput

if TYPE_CHECKING:
    import pyarrow as pa

    from corpus_pipeline.corpus.shards import Corpus, Shard

_Format = Literal["jsonl", "parquet", "text", "tiktoken", "gpt2", "pairs", "sentencepiece"]
_FORMATS: dict[type[Output], tuple[str, ...]] = {
    CorpusOutput: ("jsonl", "parquet", "text"),
    TokenizerOutput: ("tiktoken", "gpt2", "pairs", "sentencepiece"),
}
_TOKENIZER_BYTES = 10_000_000
_SEPARATOR = "<|endoftext|>"


class Export(Stage):
    """Write a corpus or a tokenizer in a format that other tools read.

    A corpus becomes `corpus.jsonl` or `corpus-00000.parquet` and so on, with its kept fields, or
    `corpus.txt`. A tokenizer becomes `tokenizer.tiktoken`, `vocab.json` with `merges.txt`,
    `pairs.json` or `tokenizer.model`. An export that renumbers ids says so and writes
    `id_map.json`; one that the format cannot express is refused.
    """

    output_type = FilesOutput
    random = False
    output_revision = 2
    metric_globs = "documents bytes vocab_size renumbered"
    headline = ("documents", "bytes", "vocab_size", "renumbered")
    main_files = ("corpus*", "*.tiktoken", "vocab.json", "pairs.json", "tokenizer.model")

    kind: Literal["export"]
    input: Annotated[str, Ref(*_FORMATS)] = Field(description="A corpus or a tokenizer.")
    format: _Format = Field(
        description="`jsonl`, `parquet` or `text` for a corpus; `tiktoken`, `gpt2` or `pairs` for "
        "a byte-level tokenizer; `sentencepiece` for a tokenizer of that style."
    )

    def conflicts(self, inputs: Mapping[str, Stage]) -> Iterator[tuple[str, str]]:
        output = inputs[self.input].output_type
        if self.format not in _FORMATS[output]:
            *others, last = _FORMATS[output]
            choices = f"{', '.join(others)} or {last}"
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
        if self.format == "parquet":
            _write_parquet(job, corpus)
        elif self.format == "jsonl":
            _write_jsonl(job, corpus)
        else:
            if corpus.has_fields:
                job.warn("plain text leaves out the kept fields. To keep them, use format: jsonl.")
            _join(job, corpus, partial(writers.write_plain, _ending(job, corpus)), "corpus.txt")
        return FilesOutput({"documents": corpus.documents, "bytes": corpus.bytes})


def _fields(corpus: Corpus) -> pa.Schema | None:
    if "text" in corpus.field_names:
        raise InputError(
            "a kept field is called 'text', which is the name that the document gets in this "
            "export. Remove it from keep_fields."
        )
    return corpus.field_schema() if corpus.has_fields else None


def _join(job: Job, corpus: Corpus, write: Callable[[Shard, Path], None], name: str) -> None:
    (job.folder / name).touch()
    for part in job.map(write, corpus.shards, corpus.shard_bytes):
        writers.append(part.folder / writers.PART, job.folder / name)


def _write_jsonl(job: Job, corpus: Corpus) -> None:
    if schema := _fields(corpus):
        search = partial(writers.first_not_finite, schema)
        if place := next(filter(None, job.each(search, corpus.shards, corpus.shard_bytes)), None):
            job.warn(
                f"JSON has no NaN or Infinity, so such fields are null (as at {place}). "
                "To keep them, use format: parquet."
            )
    _join(job, corpus, partial(writers.write_jsonl, schema), "corpus.jsonl")


def _write_parquet(job: Job, corpus: Corpus) -> None:
    groups = list(batched(corpus.shards, lambda s: s.bytes, writers.PARQUET_FILE_BYTES)) or [[]]
    sizes = [sum(shard.bytes for shard in group) for group in groups]
    write = partial(writers.write_parquet, _fields(corpus))
    for index, part in enumerate(job.map(write, groups, sizes)):
        # A copy, since a part that is recorded as finished must still be there after a crash.
        writers.append(part.folder / writers.PART, job.folder / f"corpus-{index:05}.parquet")


def _ending(job: Job, corpus: Corpus) -> bytes:
    """What follows each document in plain text: a line end, or a separator if that is ambiguous."""

    def find(*needles: bytes) -> str | None:
        search = partial(writers.first_holding, needles)
        return next(filter(None, job.each(search, corpus.shards, corpus.shard_bytes)), None)

    if not find(b"\n", b"\r"):
        return b"\n"
    if place := find(_SEPARATOR.encode()):
        raise InputError(
            f"{place}: this document holds {_SEPARATOR}, and documents hold line breaks, so "
            "plain text has no way left to keep them apart. Use format: jsonl."
        )
    job.warn(
        f"documents hold line breaks, so in corpus.txt the line {_SEPARATOR} follows each "
        f'one. To read them back, set separator: "\\n{_SEPARATOR}\\n".'
    )
    return f"\n{_SEPARATOR}\n".encode()
