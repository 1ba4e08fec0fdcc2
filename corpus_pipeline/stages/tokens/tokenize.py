"""The `tokenize` stage."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import accumulate, islice
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, model_validator

from corpus_pipeline.errors import ConfigError, InputError
from corpus_pipeline.files import write_json
from corpus_pipeline.stages.base import Estimate, Identity, Job, SettingError, Stage
from corpus_pipeline.stages.fields import (
    CorpusRef,
    Count,
    SpecialTokensInText,
    Text,
    TokenizerRef,
)
from corpus_pipeline.stages.outputs import Metrics, Storage, TokenizerOutput, TokensOutput
from corpus_pipeline.token_files.formats.id_types import (
    MAX_FILES,
    MAX_INT32,
    IdType,
    TokenFormat,
    id_type,
)
from corpus_pipeline.token_files.paths import find_datasets
from corpus_pipeline.token_files.write.bos_eod import check_before_training, token_id

if TYPE_CHECKING:
    from corpus_pipeline.token_files.write.encoding import EncodingSettings
    from corpus_pipeline.token_files.write.layout import FilePlan
    from corpus_pipeline.token_files.write.segments import Segment
    from corpus_pipeline.token_files.write.shuffle import Collect

_BYTES_PER_TOKEN = 3


class Tokenize(Stage):
    """Encode a corpus into token files for training.

    Writes `tokens.bin`, with `tokens.idx` for Megatron, and `document_lengths.json`. The
    tokenizer's own template adds nothing: only `bos` and `eod` do. A document with no tokens gets
    neither.
    """

    output_type = TokensOutput
    headline = ("documents", "tokens", "files", "cut_tokens", "remainder_tokens")
    main_files = ("tokens*.bin",)
    reported_files = ("document_lengths.json",)

    kind: Literal["tokenize"]
    input: CorpusRef
    tokenizer: TokenizerRef
    format: TokenFormat = Field("megatron", description="The kind of file to write.")
    dtype: Literal["auto", IdType] = Field(
        "auto", description="How ids are stored. `auto` follows the format's own rule."
    )
    bos: Text | None = Field(None, description="The token to put before each document.")
    eod: Text | None = Field(None, description="The token to put after each document.")
    max_document_tokens: Count | None = Field(
        None, description="Cut longer documents to this many tokens, `bos` and `eod` included."
    )
    pack_to: Count | None = Field(
        None,
        le=MAX_INT32,
        description="Join all documents and cut them into sequences of exactly this many tokens. "
        "What is too short for a last one is left out, and reported as `remainder_tokens`.",
    )
    tokens_per_file: Count | None = Field(
        None,
        description="Write numbered files of at most this many tokens. Megatron documents and "
        "packed sequences stay whole.",
    )
    shuffle: bool = Field(False, description="Put the documents in a seeded random order.")
    special_tokens_in_text: SpecialTokensInText = "plain"

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        extra_tokens = bool(self.bos) + bool(self.eod)
        if self.max_document_tokens and self.max_document_tokens <= extra_tokens:
            raise SettingError(
                "max_document_tokens",
                f"{self.max_document_tokens} leaves no room for text, since bos and eod count "
                f"towards it. Set at least {extra_tokens + 1}.",
            )
        if self.tokens_per_file and self.tokens_per_file < (self.pack_to or 1):
            raise SettingError(
                "tokens_per_file",
                f"{self.tokens_per_file:,} is less than one packed sequence. "
                f"Set at least {self.pack_to}.",
            )
        if self.format == "llmc" and (self.tokens_per_file or 0) > MAX_INT32:
            raise SettingError(
                "tokens_per_file", f"an llm.c header counts at most {MAX_INT32:,} tokens."
            )
        if self.format == "nanogpt" and self.dtype == "int32":
            raise SettingError(
                "dtype", "nanoGPT reads only uint16. For int32, set format: megatron or llmc."
            )
        return self

    def conflicts(self, inputs: Mapping[str, Stage]) -> Iterator[tuple[str, str]]:
        """Check the settings against a tokenizer that is yet to be trained."""
        trainer = inputs[self.tokenizer]
        if trainer.kind != "train_bpe":
            return
        settings = dict(trainer)
        try:
            id_type(self.format, self.dtype, settings["vocab_size"])
        except ValueError as error:
            yield "format" if self.dtype == "auto" else "dtype", str(error)
        specials = settings["special_tokens"] or []
        tokens = {} if settings.get("base") else {"bos": self.bos, "eod": self.eod}
        for setting, token in tokens.items():
            if token and (problem := check_before_training(token, specials, self.tokenizer)):
                yield setting, problem

    def uses_seed(self) -> bool:
        return self.shuffle

    def libraries(self) -> tuple[str, ...]:
        return ("tokenizers",)

    def estimate(self, text_bytes: float, found: Identity) -> Estimate:
        # The shards' ids and the final file are both on disk for a time; a shuffle adds a copy.
        id_bytes = text_bytes / _BYTES_PER_TOKEN * (4 if self.dtype == "int32" else 2)
        return Estimate(disk=id_bytes * (3 if self.shuffle else 2))

    def run(self, job: Job) -> TokensOutput:
        from corpus_pipeline.token_files.write.encoding import encode_shard, length_histogram
        from corpus_pipeline.token_files.write.segments import Segment, Size

        settings, vocab_size = self._encoding_settings(job)
        corpus = job.corpus(self.input)
        firsts = accumulate((shard.documents for shard in corpus.shards), initial=0)
        tasks = [(settings, *task) for task in zip(corpus.shards, firsts, strict=False)]
        parts = list(job.map(encode_shard, tasks, corpus.shard_bytes))
        segments = [Segment(part.folder, Size(*part.value["size"])) for part in parts]
        encoded = sum(segment.size.tokens for segment in segments)
        files = self._plan(job, _shuffled(job, segments, settings) if self.shuffle else segments)
        self._write(job, files, settings)

        bins = zip(*(part.value["length_bins"] for part in parts), strict=True)
        write_json(job.folder / "document_lengths.json", length_histogram(list(map(sum, bins))))
        tokens = sum(file.size.tokens for file in files)
        indexed = self.format == "megatron" or self.pack_to
        metrics: Metrics = {
            "documents": corpus.documents,
            "empty_documents": corpus.documents - sum(each.size.sequences for each in segments),
            "bytes": corpus.bytes,
            "tokens": tokens,
            "sequences": sum(file.size.sequences for file in files) if indexed else None,
            "files": len(files),
            "vocab_size": vocab_size,
            "longest_document_tokens": max((part.value["longest"] for part in parts), default=0),
            **self._losses(job, [part.value for part in parts], encoded, tokens),
        }
        tokenizer = job.open(self.tokenizer, TokenizerOutput)
        return TokensOutput(metrics, tokenizer, find_datasets(job.folder), self.format)

    def open(self, storage: Storage, metrics: Metrics) -> TokensOutput:
        return replace(TokensOutput.open(storage, metrics), format=self.format)

    def _encoding_settings(self, job: Job) -> tuple[EncodingSettings, int]:
        """Check the settings against the tokenizer, before any text is encoded."""
        from corpus_pipeline.token_files.write.encoding import EncodingSettings
        from corpus_pipeline.tokenizer.encoders.encoder import open_encoder

        file = job.open(self.tokenizer, TokenizerOutput).file
        match = self.special_tokens_in_text == "match"
        vocabulary = open_encoder(file, match_special_tokens=match).vocabulary
        try:
            dtype = id_type(self.format, self.dtype, vocabulary.size)
        except ValueError as error:
            raise ConfigError(str(error)) from None
        bos, eod = token_id("bos", self.bos, vocabulary), token_id("eod", self.eod, vocabulary)
        if not (self.bos or self.eod) and (self.format != "megatron" or self.pack_to):
            job.warn("nothing in these files shows where a document ends. Set eod or bos.")
        elif self.format == "llmc" and not self.bos:
            job.warn("eod follows each document. For llm.c's own layout, give that token as bos.")
        seed = self.seed if self.shuffle else None
        limit = self.max_document_tokens
        return EncodingSettings(file, match, dtype, bos, eod, limit, seed), vocabulary.size

    def _plan(self, job: Job, segments: list[Segment]) -> list[FilePlan]:
        from corpus_pipeline.token_files.write.layout import plan_documents, plan_stream

        encoded = sum(segment.size.tokens for segment in segments)
        if self.pack_to and encoded < self.pack_to:
            raise InputError(
                f"the corpus has {encoded:,} tokens, too few for one sequence of "
                f"{self.pack_to:,}. Lower pack_to, or use more text."
            )
        limit = self.tokens_per_file
        if self.format == "llmc" and not limit and encoded > MAX_INT32:
            limit = MAX_INT32
            job.warn(f"an llm.c file holds {limit:,} tokens at most, so there are several.")
        if self.format == "megatron" and not self.pack_to:
            plans = plan_documents(segments, limit)
        else:
            plans = plan_stream(segments, limit, self.pack_to)
        files = list(islice(plans, MAX_FILES + 1))
        if len(files) > MAX_FILES:
            raise ConfigError(
                f"tokens_per_file: {limit:,} cuts {encoded:,} tokens into more than "
                f"{MAX_FILES:,} files. Raise it."
            )
        if limit and (over := sum(file.size.tokens > limit for file in files)):
            job.warn(
                f"tokens_per_file is exceeded in {over:,} of {len(files):,} files, each by a "
                "single document. Set max_document_tokens or pack_to to prevent that."
            )
        return files

    def _write(self, job: Job, files: list[FilePlan], settings: EncodingSettings) -> None:
        from corpus_pipeline.token_files.write.writer import Target, create_files, write_span

        numbered = self.tokens_per_file or len(files) > 1
        tasks = []
        for number, plan in enumerate(files):
            path = job.folder / (f"tokens-{number:05}.bin" if numbered else "tokens.bin")
            target = Target(path, self.format, settings.dtype, plan.size, self.pack_to)
            create_files(target)
            tasks += [(target, span) for span in plan.spans]
        sizes = [len(span.tokens) * target.id_bytes for target, span in tasks]
        list(job.each(write_span, tasks, sizes))

    def _losses(self, job: Job, values: list[Any], encoded: int, written: int) -> Metrics:
        """Report what the files do not hold."""
        losses: Metrics = {}
        if self.max_document_tokens:
            cut = sum(value["cut_tokens"] for value in values)
            documents = sum(value["cut_documents"] for value in values)
            losses |= {"cut_documents": documents, "cut_tokens": cut}
            if cut > (encoded + cut) / 10:
                job.warn(
                    f"max_document_tokens cut {cut:,} tokens ({cut / (encoded + cut):.0%} of all) "
                    f"from {documents:,} documents. pack_to keeps long documents' ends."
                )
        if self.pack_to:
            losses["remainder_tokens"] = encoded - written
            if encoded > written:
                job.warn(
                    f"pack_to left out a remainder of {encoded - written:,} tokens, too few for "
                    f"a sequence of {self.pack_to:,}."
                )
        return losses


def _shuffled(job: Job, segments: list[Segment], settings: EncodingSettings) -> list[Segment]:
    from corpus_pipeline.token_files.write.segments import Segment, Size
    from corpus_pipeline.token_files.write.shuffle import collect, shuffle

    size = sum(each.size.tokens for each in segments) * (2 if settings.dtype == "uint16" else 4)

    def run(tasks: list[Collect]) -> list[Segment]:
        parts = job.map(collect, tasks, [size // len(tasks)] * len(tasks))
        return [Segment(part.folder, Size(*part.value)) for part in parts]

    return shuffle(segments, settings.dtype, run)
