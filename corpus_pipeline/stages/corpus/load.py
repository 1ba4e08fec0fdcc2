"""The `load` stage."""

from __future__ import annotations

import codecs
import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from corpus_pipeline.corpus.formats.options import ReadOptions
from corpus_pipeline.corpus.sources.files import COLUMNAR, Format, SourceFile
from corpus_pipeline.corpus.sources.listing import list_files
from corpus_pipeline.corpus.sources.urls import without_credentials
from corpus_pipeline.errors import InputError
from corpus_pipeline.stages.base import Estimate, Identity, Job, Probe, SettingError, Source, Stage
from corpus_pipeline.stages.fields import ByteCount, Location, Text, TextList, Unkeyed
from corpus_pipeline.stages.outputs import CorpusOutput

if TYPE_CHECKING:
    from corpus_pipeline.corpus.loading.storing import CorpusBuilder
    from corpus_pipeline.corpus.loading.units import ReadUnit

_COMPRESSED = (".gz", ".zst", ".bz2", ".xz", ".parquet")
_COMPRESSION_RATIO = 4


class Load(Stage):
    """Read documents from files: text, source code, JSON Lines, JSON, Parquet, Arrow, CSV or TSV.

    Files may be compressed (gz, zst, bz2, xz) or remote (https, hf, s3). Every record that is read
    is kept, or is counted under `dropped` and listed in `dropped.jsonl`.
    """

    output_type = CorpusOutput
    headline = ("documents", "bytes", "dropped")

    kind: Literal["load"]
    path: Annotated[TextList, Location()] = Field(
        min_length=1, description="A file, folder, glob or URL, or a list of them."
    )
    exclude: Annotated[TextList, Unkeyed()] = Field(
        [], description="Globs for files and folders to leave out, matched at any depth."
    )
    format: Format | None = Field(None, description="By default, each file's suffix decides.")
    encoding: Text = Field("utf-8", description="The files' character encoding.")
    text_field: Text = Field(
        "text", description="The field or column that holds the text; `a.b` looks inside `a`."
    )
    on_bad_record: Literal["error", "skip"] = Field(
        "error", description="Stop at a record that has no usable text, or drop and list it."
    )
    max_bytes: ByteCount | None = Field(
        None, description="Stop reading at this much text, and cut the last document to fit."
    )
    shuffle_files: bool = Field(False, description="Read the files in a seeded random order.")
    document_per: Literal["file", "line", "paragraph"] = Field(
        "file", description="What makes one document in plain text."
    )
    separator: Text | None = Field(
        None, description="A string that stands between documents in plain text."
    )
    newlines: Literal["lf", "keep"] = Field(
        "lf", description="Whether CRLF and CR become LF in plain text."
    )

    @field_validator("encoding")
    @classmethod
    def _canonical_encoding(cls, name: str) -> str:
        try:
            "a".encode(name).decode(name, "replace")
        except (LookupError, ValueError):
            raise ValueError(
                f"{name!r} is not a text encoding. Write it like utf-8, utf-16 or cp1252."
            ) from None
        return codecs.lookup(name).name.removesuffix("-sig")

    @model_validator(mode="after")
    def _one_way_to_split(self) -> Self:
        if self.separator and self.document_per != "file":
            raise SettingError(
                "separator",
                f"separator and document_per: {self.document_per} both say where documents end. "
                "Remove one, or set document_per: file.",
            )
        return self

    def uses_seed(self) -> bool:
        return self.shuffle_files

    def identify(self, probe: Probe) -> Identity:
        files = list_files(self.path, self.exclude, self.format)
        if self.shuffle_files:
            files.sort(key=lambda file: _digest(self.seed, file.name))
        size, unused = sum(file.size for file in files), self._unused(files)
        if self.max_bytes is None or size <= self.max_bytes:
            return Identity(_sources(probe, files, None), size, unused, found=files)
        count, extent, full = probe.recall(self._topic(files)) or (0, None, False)
        sources = _sources(probe, files[:count], extent)
        if full:  # not to be mistaken for a run that had only these files
            sources[-1] = sources[-1]._replace(digest=_digest("head", sources[-1].digest))
        stamps = _digest([(file.name, file.stamp) for file in files])
        return Identity(sources, self.max_bytes, unused, found=files, provisional=stamps)

    def _unused(self, files: list[SourceFile]) -> list[str]:
        formats = {file.format for file in files}
        unused = [] if "text" in formats else ["document_per", "separator", "newlines"]
        unused += ["text_field"] if formats == {"text"} else []
        unused += ["encoding"] if formats <= set(COLUMNAR) else []
        return unused + (["shuffle_files", "seed"] if len(files) == 1 else [])

    def _topic(self, files: list[SourceFile]) -> str:
        """The key under which a run remembers how far it had to read to fill `max_bytes`."""
        unused = self._unused(files)
        settings = {key: value for key, value in self.keyed_settings().items() if key not in unused}
        return _digest(settings, [(file.name, file.size) for file in files])

    def estimate(self, text_bytes: float, found: Identity) -> Estimate:
        packed = any(source.name.lower().endswith(_COMPRESSED) for source in found.sources)
        size = min(found.bytes * (_COMPRESSION_RATIO if packed else 1), self.max_bytes or 2**63)
        return Estimate(disk=size, text={"": size})

    def run(self, job: Job) -> CorpusOutput:
        from corpus_pipeline.corpus.loading.storing import CorpusBuilder
        from corpus_pipeline.corpus.shards import Corpus

        listing = job.folder / "dropped.jsonl"
        with listing.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            read = CorpusBuilder(file, self.max_bytes)
            self._read(job, read)
        totals = read.totals
        if self.max_bytes:
            job.remember(self._topic(job.found), (len(totals.files), totals.extent, read.full))
        self._check(job, read)
        return CorpusOutput.of(
            Corpus(read.shards), {"files": len(totals.files), **totals.metrics()}
        )

    def _read(self, job: Job, read: CorpusBuilder) -> None:
        """With a budget, read in rounds that are just large enough to fill what is left of it."""
        from corpus_pipeline.corpus.loading.driver import UnitResult
        from corpus_pipeline.corpus.loading.reading import ReadTask
        from corpus_pipeline.corpus.loading.storing import store_unit
        from corpus_pipeline.corpus.loading.units import plan_units

        shared = self.model_dump(include=set(ReadOptions._fields))
        options = ReadOptions(**shared, skip_bad_records=self.on_bad_record == "skip")
        plan = plan_units(job.found, options)
        while not read.full and (units := list(_enough(plan, read.bytes_left))):
            tasks = [ReadTask(unit, options, read.bytes_left) for unit in units]
            sizes = [unit.size for unit in units]
            with closing(job.map(store_unit, tasks, sizes, keep=True)) as parts:
                for unit, part in zip(units, parts, strict=True):
                    read.add(unit, UnitResult(*part.value), part.folder)
                    if read.full:
                        break

    def _check(self, job: Job, read: CorpusBuilder) -> None:
        totals = read.totals
        if not read.shards:
            if read.full:
                raise InputError(f"max_bytes: {self.max_bytes} leaves no text. Raise it.")
            totals.require_documents(0)
            raise InputError(f"{job.found[0].shown}: there are no documents. Check the path.")
        if totals.dropped:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in totals.dropped.items())
            job.warn(f"Dropped bad records ({reasons}); dropped.jsonl lists them.")
        if totals.cuts:
            job.warn(
                f"Text of over 16 MiB is too large for one document, and was cut at line ends "
                f"(cuts: {totals.cuts:,}). Set document_per or separator to choose the boundaries."
            )


def _enough(units: Iterable[ReadUnit], wanted: int | None) -> Iterator[ReadUnit]:
    likely = 0
    for unit in units:
        yield unit
        likely += unit.likely_bytes
        if wanted is not None and likely >= wanted:
            return


def _digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def _sources(probe: Probe, files: list[SourceFile], last_extent: int | None) -> list[Source]:
    local = [
        (file.location, last_extent if file is files[-1] else None)
        for file in files
        if not file.remote
    ]
    digests = iter(probe.digest_files(local))
    return [
        Source(
            file.name,
            _digest(file.stamp, file.size) if file.remote else next(digests),
            without_credentials(file.location),
        )
        for file in files
    ]
