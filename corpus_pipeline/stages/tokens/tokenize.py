"""The `tokenize` stage."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import count, islice
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from corpus_pipeline.errors import ConfigError, InputError
from corpus_pipeline.files import write_json
from corpus_pipeline.stages.base import (
    Estimate,
    Identity,
    Inputs,
    Job,
    SettingError,
    ShardWork,
    Stage,
)
from corpus_pipeline.stages.fields import (
    CorpusRef,
    Count,
    SpecialTokensInText,
    Text,
    TokenizerRef,
)
from corpus_pipeline.stages.outputs import Metrics, Storage, TokenizerOutput, TokensOutput
from corpus_pipeline.stages.tokenizer.train_bpe import TrainBpe
from corpus_pipeline.token_files.formats.id_types import (
    MAX_FILES,
    MAX_INT32,
    IdType,
    TokenFormat,
    id_type,
)
from corpus_pipeline.token_files.paths import find_datasets
from corpus_pipeline.token_files.write.bos_eod import check_before_training, token_id
from corpus_pipeline.tokenizer.lost_text import LostText

if TYPE_CHECKING:
    from corpus_pipeline.corpus.shards import Corpus
    from corpus_pipeline.token_files.write.encoding import EncodingSettings
    from corpus_pipeline.token_files.write.layout import FilePlan
    from corpus_pipeline.token_files.write.segments import Segment
    from corpus_pipeline.token_files.write.tables import TableSettings

_BYTES_PER_TOKEN = 3
_PARQUET_FILE_TOKENS = 1 << 26  # about 100 MB


class Tokenize(Stage):
    """Encode a corpus into token files for training.

    Writes `tokens.bin` (with `tokens.idx` for Megatron) or `tokens-00000.parquet` and on, and
    `document_lengths.json`. The tokenizer's own template adds nothing: only `bos` and `eod` do. A
    document with no tokens gets neither. For a mix, it reports `sources.NAME.tokens` and
    `sources.NAME.share`.
    """

    output_type = TokensOutput
    output_revision = 3
    frees_parts = True
    metric_globs = """documents empty_documents bytes tokens sequences files vocab_size
        longest_document_tokens unknown_tokens lost_bytes cut_documents cut_tokens remainder_tokens
        special_token_strings sources.*.tokens sources.*.share"""
    headline = ("documents", "tokens", "files", "cut_tokens", "remainder_tokens", "sources.*.share")
    main_files = ("tokens*.bin", "*.parquet")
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
        description="Write numbered files of at most this many tokens. Packed sequences stay "
        "whole, and so do documents in `megatron` and `parquet`.",
    )
    shuffle: bool = Field(False, description="Put the documents in a seeded random order.")
    document_index: bool = Field(
        False,
        description="Write `documents.parquet`, which has each document's place in the token "
        "files, its file and line, and its kept fields.",
    )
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
        if not isinstance(trainer, TrainBpe):
            return
        try:
            id_type(self.format, self.dtype, trainer.vocab_size)
        except ValueError as error:
            yield "format" if self.dtype == "auto" else "dtype", str(error)
        specials = list(trainer.settings().first_tokens)
        tokens = {} if trainer.base else {"bos": self.bos, "eod": self.eod}
        for setting, token in tokens.items():
            if token and (problem := check_before_training(token, specials, self.tokenizer)):
                yield setting, problem

    def uses_seed(self) -> bool:
        return self.shuffle

    def libraries(self) -> tuple[str, ...]:
        tables = self.format == "parquet" or self.document_index
        return ("tokenizers", "pyarrow") if tables else ("tokenizers",)

    def estimate(self, text_bytes: float, found: Identity) -> Estimate:
        id_bytes = text_bytes / _BYTES_PER_TOKEN * (4 if self.dtype == "int32" else 2)
        return Estimate(disk=id_bytes * (2 if self.shuffle else 1))

    def goes_shard_by_shard(self) -> bool:
        """A shuffle needs each document's position, and a table the fields of the whole corpus."""
        return not (self.shuffle or self.document_index or self.format == "parquet")

    def shard_work(self, inputs: Inputs) -> ShardWork:
        from corpus_pipeline.token_files.write.encoding import encode_shard

        return ShardWork.on_text(partial(encode_shard, self._encoding_settings(inputs)[0]))

    def run(self, job: Job) -> TokensOutput:
        from corpus_pipeline.stages.tokens import writing
        from corpus_pipeline.token_files.write import encoding
        from corpus_pipeline.token_files.write.segments import Segment

        corpus = job.corpus(self.input)
        settings, vocab_size = self._encoding_settings(job)
        settings = replace(settings, sources=[*corpus.sources], table=self._table(job, corpus))
        if not (self.bos or self.eod) and not self._keeps_documents:
            job.warn("nothing in these files shows where a document ends. Set eod or bos.")
        elif self.format == "llmc" and not self.bos:
            job.warn("eod follows each document. For llm.c's own layout, give that token as bos.")
        singly = self.goes_shard_by_shard() and not settings.sources
        tasks = list(encoding.plan_encoding(settings, corpus.shards, singly))
        sizes = [task.bytes for task in tasks]
        keys = [shard.text_digest for shard in corpus.shards] if singly else None
        parts = list(job.map(encoding.encode_shards, tasks, sizes, keys, keep=False))
        segments = [Segment.of(part.folder, part.value) for part in parts]
        if self.shuffle:
            segments = writing.shuffled(job, segments)
        files = self._plan(job, segments)
        if self.format == "parquet":
            writing.write_parquet(job, files, settings, self.pack_to)
        else:
            writing.write_binary(job, files, self.format, settings.dtype, self.pack_to)
        if settings.table and self.document_index:
            writing.write_index(job, files, segments, settings.table)

        bins = zip(*(part.value["length_bins"] for part in parts), strict=True)
        histogram = encoding.length_histogram(list(map(sum, bins)))
        write_json(job.folder / "document_lengths.json", histogram)
        totals = sum((Counter(part.value["totals"]) for part in parts), Counter[str]())
        tokens = sum(file.size.tokens for file in files.values())
        sequences = sum(file.size.sequences for file in files.values())
        metrics: Metrics = {
            "documents": corpus.documents,
            "empty_documents": corpus.documents - sum(each.size.sequences for each in segments),
            "bytes": corpus.bytes,
            "tokens": tokens,
            "sequences": sequences if self._keeps_documents or self.pack_to else None,
            "files": len(files),
            "vocab_size": vocab_size,
            "longest_document_tokens": max((part.value["longest"] for part in parts), default=0),
            **self._losses(job, totals, sum(each.size.tokens for each in segments), tokens),
        }
        for name, own in writing.count_sources(job, segments, tokens, settings.sources).items():
            metrics[f"sources.{name}.tokens"] = own
            metrics[f"sources.{name}.share"] = own / tokens if tokens else None
        tokenizer = job.open(self.tokenizer, TokenizerOutput)
        return TokensOutput(metrics, tokenizer, find_datasets(job.folder), self.format)

    def open(self, storage: Storage, metrics: Metrics) -> TokensOutput:
        return replace(TokensOutput.open(storage, metrics), format=self.format)

    @property
    def _keeps_documents(self) -> bool:
        """Whether each document is a sequence of its own in the files."""
        return self.format in ("megatron", "parquet") and not self.pack_to

    def _encoding_settings(self, inputs: Inputs) -> tuple[EncodingSettings, int]:
        """Check the settings against the tokenizer, before any text is encoded."""
        from corpus_pipeline.token_files.write.encoding import EncodingSettings
        from corpus_pipeline.tokenizer.encoders.encoder import open_encoder

        file = inputs.open(self.tokenizer, TokenizerOutput).file
        match = self.special_tokens_in_text == "match"
        vocabulary = open_encoder(file, match_special_tokens=match).vocabulary
        try:
            dtype = id_type(self.format, self.dtype, vocabulary.size)
        except ValueError as error:
            raise ConfigError(str(error)) from None
        bos, eod = token_id("bos", self.bos, vocabulary), token_id("eod", self.eod, vocabulary)
        seed = self.seed if self.shuffle else None
        settings = EncodingSettings(file, match, dtype, bos, eod, self.max_document_tokens, seed)
        return settings, vocabulary.size

    def _table(self, job: Job, corpus: Corpus) -> TableSettings | None:
        in_rows = self.format == "parquet" and not self.pack_to and corpus.has_fields
        if not (in_rows or self.document_index):
            return None
        from corpus_pipeline.token_files.write.tables import TableSettings

        with_source = self.document_index and bool(corpus.sources)
        table = TableSettings(corpus.field_schema(), self.document_index, with_source)
        for name, new in table.renamed.items():
            job.warn(f"the kept field {name!r} is written as {new!r}, since its name is taken.")
        return table

    def _plan(self, job: Job, segments: list[Segment]) -> dict[str, FilePlan]:
        """Decide what goes into each file, by the file's name."""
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
        if self.format == "parquet" and not limit:
            limit = max(_PARQUET_FILE_TOKENS, self.pack_to or 0)
        if self._keeps_documents:
            plans = plan_documents(segments, limit)
        else:
            plans = plan_stream(segments, limit, self.pack_to)
        files = list(islice(plans, MAX_FILES + 1))
        if len(files) > MAX_FILES:
            raise ConfigError(
                f"tokens_per_file: {limit:,} cuts {encoded:,} tokens into more than "
                f"{MAX_FILES:,} files. Raise it."
            )
        asked = self.tokens_per_file
        if asked and (over := sum(file.size.tokens > asked for file in files)):
            job.warn(
                f"tokens_per_file is exceeded in {over:,} of {len(files):,} files, each by a "
                "single document. Set max_document_tokens or pack_to to prevent that."
            )
        suffix = ".parquet" if self.format == "parquet" else ".bin"
        names = (f"tokens-{number:05}{suffix}" for number in count()) if limit else ["tokens.bin"]
        return dict(zip(names, files, strict=False))

    def _losses(self, job: Job, totals: Counter[str], encoded: int, written: int) -> Metrics:
        """Report what the files do not hold."""
        from corpus_pipeline.tokenizer.special_strings import reported

        lost = LostText(*(totals[name] for name in LostText._fields))
        for warning in lost.warnings():
            job.warn(warning)
        losses = lost.metrics() | reported(totals["special_strings"], job.warn)
        if self.max_document_tokens:
            cut, documents = totals["cut_tokens"], totals["cut_documents"]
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
