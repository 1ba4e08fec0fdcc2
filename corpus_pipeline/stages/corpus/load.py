"""The `load` stage."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Self, TextIO

from pydantic import Field, field_serializer, field_validator, model_validator

from corpus_pipeline.errors import InputError
from corpus_pipeline.machine import usable_cores
from corpus_pipeline.reading.formats.options import (
    DROP_REASONS,
    Quoting,
    ReadOptions,
    canonical_encoding,
)
from corpus_pipeline.reading.sources.files import COLUMNAR, Format, SourceFile
from corpus_pipeline.reading.sources.listing import find_files
from corpus_pipeline.reading.sources.urls import without_credentials
from corpus_pipeline.stages.base import (
    Estimate,
    Identity,
    Job,
    Probe,
    SettingError,
    Source,
    Stage,
    TextStorage,
)
from corpus_pipeline.stages.fields import ByteCount, Location, Text, TextList, Unkeyed
from corpus_pipeline.stages.outputs import CorpusOutput

if TYPE_CHECKING:
    from corpus_pipeline.reading.loading.driver import Driver
    from corpus_pipeline.reading.loading.reading import ReadTask
    from corpus_pipeline.reading.loading.summary import Summary

_COMPRESSED = (".gz", ".zst", ".bz2", ".xz", ".parquet")
_COMPRESSION_RATIO = 4
# The formats that each setting affects. With no such file, it stays out of the cache key.
_APPLIES_TO = {
    **dict.fromkeys(["document_per", "separator", "newlines"], ("text",)),
    **dict.fromkeys(["text_field", "text_separator"], ("json", "jsonl", "csv", "tsv", *COLUMNAR)),
    **dict.fromkeys(["columns", "quoting"], ("csv", "tsv")),
    "records_field": ("json", "jsonl"),
    "encoding": ("text", "json", "jsonl", "csv", "tsv"),
}


class Found(NamedTuple):
    """The listing, and the digests of each file's blocks unless a budget leaves them unread."""

    files: list[SourceFile]
    skipped: list[Any]
    warnings: list[str]
    digests: Callable[[SourceFile, slice], Sequence[str]] | None = None

    def key(self, task: ReadTask, with_text: bool) -> Any:
        from corpus_pipeline.reading.loading.units import unit_key

        if self.digests is None:
            return None
        read = unit_key(task.unit, self.digests)
        return [read, task.max_bytes, task.is_first, with_text]


class Load(Stage):
    """Read documents from files: text, source code, JSON Lines, JSON, Parquet, Arrow, CSV or TSV.

    Files may be compressed (gz, zst, bz2, xz) or remote (https, hf, s3). Every record that is read
    is kept, or is counted under `dropped` and listed in `dropped.jsonl`.
    """

    output_type = CorpusOutput
    output_revision = 8
    metric_globs = "documents bytes files skipped_files cut items_without_text dropped " + " ".join(
        f"dropped.{reason}" for reason in DROP_REASONS
    )
    headline = ("documents", "bytes", "dropped")
    reported_files = ("skipped_files.jsonl",)

    kind: Literal["load"]
    path: Annotated[TextList, Location()] = Field(
        min_length=1, description="A file, folder, glob or URL, or a list of them."
    )
    exclude: Annotated[TextList, Unkeyed()] = Field(
        [], description="Globs for files and folders to leave out, matched at any depth."
    )
    allow_duplicate_files: Annotated[bool, Unkeyed()] = Field(
        False, description="With `true`, files that seem to hold the same data are all read."
    )
    format: Format | None = Field(None, description="By default, each file's suffix decides.")
    encoding: Text = Field("utf-8", description="The files' character encoding.")
    text_field: TextList = Field(
        "text",
        min_length=1,
        validate_default=True,
        description="The field or column that holds the text, or a list of them. `a.b` looks "
        "inside `a`, and through lists.",
    )
    text_separator: str = Field("\n", description="What joins the strings of one record.")
    records_field: Text | None = Field(
        None, description="The list or mapping that holds a JSON file's records; `.` is the top."
    )
    columns: TextList = Field([], description="The column names of a table with no header.")
    quoting: Quoting | None = Field(
        None,
        description="How a table uses quotes, where its rows do not show it. `double` is RFC 4180.",
    )
    keep_fields: TextList = Field(
        [], description="Fields to keep beside the text: strings, numbers or booleans."
    )
    cache_text: Annotated[bool | Literal["auto"], Unkeyed()] = Field(
        "auto",
        description="Whether the text is stored. If not, a stage that needs it reads the files "
        "again. `auto` stores it, unless the files are local and one pass serves every stage.",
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
        return canonical_encoding(name)

    @field_validator("text_field", "keep_fields")
    @classmethod
    def _distinct(cls, names: list[str]) -> list[str]:
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"{repeated[0]!r} is listed twice. Remove one.")
        return names

    @field_serializer("text_field")
    def _one_name_alone(self, names: list[str]) -> str | list[str]:
        return names[0] if len(names) == 1 else names

    @model_validator(mode="after")
    def _one_way_to_split(self) -> Self:
        if self.separator and self.document_per != "file":
            raise SettingError(
                "separator",
                f"separator and document_per: {self.document_per} both say where documents end. "
                "Remove one, or set document_per: file.",
            )
        return self

    @model_validator(mode="after")
    def _columns_hold_the_fields(self) -> Self:
        names = [name.lower() for name in self.columns]
        if names and not any(field.lower() in names for field in self.text_field):
            raise SettingError(
                "columns",
                f"columns has no {self.read_options().text_names}. Include the text's column, "
                "or set text_field.",
            )
        return self

    def read_options(self) -> ReadOptions:
        return ReadOptions.of(
            **self.model_dump(include=set(ReadOptions._fields)),
            text_fields=self.text_field,
            skip_bad_records=self.on_bad_record == "skip",
        )

    def uses_seed(self) -> bool:
        return self.shuffle_files

    def identify(self, probe: Probe) -> Identity:
        allow = self.allow_duplicate_files
        listing = find_files(self.path, self.exclude, self.format, allow, self.holds_no_text)
        files = listing.files
        if self.shuffle_files:
            files.sort(key=lambda file: _digest(self.seed, file.name))
        size, unused = sum(file.size for file in files), self._unused(files)
        notes = [listing.skipped, listing.warnings]
        identity = partial(Identity, unused=unused, notes=notes, text=self._text_storage(files))
        if self.max_bytes is None or size <= self.max_bytes:
            sources = _sources(probe, files, may_wait=True)
            found = Found(*listing, partial(_block_digests, probe))
            return identity(sources, size, found=found, tasks=partial(self._all_tasks, found))
        count, extent, full = probe.recall(self._topic(files)) or (0, None, False)
        sources = _sources(probe, files[:count], extent)
        if full:  # not to be mistaken for a run that had only these files
            sources[-1] = sources[-1]._replace(digest=_digest("head", sources[-1].digest))
        stamps = _digest([(file.name, file.stamp) for file in files])
        return identity(sources, self.max_bytes, found=Found(*listing), provisional=stamps)

    def holds_no_text(self, file: SourceFile) -> bool:
        from corpus_pipeline.reading.loading.reading import holds_no_text

        return holds_no_text(file, self.read_options())

    def _text_storage(self, files: list[SourceFile]) -> TextStorage:
        if self.cache_text == "auto" and not (self.max_bytes or any(f.remote for f in files)):
            return "auto"
        return "stored" if self.cache_text else "unstored"

    def _all_tasks(self, found: Found, text: TextStorage) -> Iterator[tuple[Any, int]]:
        from corpus_pipeline.reading.loading.reading import ReadTask
        from corpus_pipeline.reading.loading.units import plan_units

        options = self.read_options()
        with_text = self._how_to_read(found.files, text, usable_cores())[0]
        for number, unit in enumerate(plan_units(found.files, options)):
            task = ReadTask(unit, options, self.max_bytes, number == 0)
            yield found.key(task, with_text), unit.size

    def _how_to_read(
        self, files: list[SourceFile], text: TextStorage, workers: int
    ) -> tuple[bool, bool]:
        """Return whether to store the text, and whether to do later stages' work in passing.

        A file that can be read only from its start has one worker. If it is much of the corpus,
        later stages are quicker on stored text, where every worker can help. With a budget, work in
        passing would also be done on what is then cut off.
        """
        from corpus_pipeline.reading.loading.units import keep_workers_busy

        in_passing = not self.max_bytes and keep_workers_busy(files, self.read_options(), workers)
        return text == "stored" or (text == "auto" and not in_passing), in_passing

    def _unused(self, files: list[SourceFile]) -> list[str]:
        formats = {file.format for file in files}
        unused = [name for name, affected in _APPLIES_TO.items() if formats.isdisjoint(affected)]
        return unused + (["shuffle_files", "seed"] if len(files) == 1 else [])

    def _topic(self, files: list[SourceFile]) -> str:
        """The key under which a run remembers how far it had to read to fill `max_bytes`."""
        unused = self._unused(files)
        settings = {key: value for key, value in self.keyed_settings().items() if key not in unused}
        return _digest(settings, [(file.name, file.size) for file in files])

    def estimate(self, text_bytes: float, found: Identity) -> Estimate:
        packed = any(source.name.lower().endswith(_COMPRESSED) for source in found.sources)
        size = min(found.bytes * (_COMPRESSION_RATIO if packed else 1), self.max_bytes or 2**63)
        if found.text == "stored":
            return Estimate(disk=size, text={"": size})
        return Estimate(disk_saved=size, text={"": size})

    def run(self, job: Job) -> CorpusOutput:
        from corpus_pipeline.corpus.shards import Corpus
        from corpus_pipeline.reading.loading.driver import Driver
        from corpus_pipeline.reading.loading.storing import stored_shards

        files, skipped, warnings, _ = job.found
        for warning in warnings:  # first, since they may explain an error
            job.warn(warning)
        with _new_list(job, "skipped_files.jsonl") as file:
            file.writelines(json.dumps(row._asdict(), ensure_ascii=False) + "\n" for row in skipped)
        driver = Driver(files, self.read_options(), "on_bad_record: skip")
        with_text, in_passing = self._how_to_read(files, job.text, job.workers)
        run = partial(_store, job, with_text, in_passing)
        with _new_list(job, "dropped.jsonl") as file:
            shards, full = stored_shards(driver, run, self.max_bytes, with_text, file, job.data)
        summary, corpus = driver.summary, Corpus(shards)
        if self.max_bytes:
            job.remember(self._topic(files), (summary.files_read, summary.extent, full))
        if full and not shards:
            raise InputError(f"max_bytes: {self.max_bytes} leaves no text. Raise it.")
        _check(job, driver)
        if self.keep_fields:
            corpus.field_schema()  # raises if two shards disagree on a field's type
        metrics = {"files": summary.files_read, "skipped_files": len(skipped)}
        return CorpusOutput.of(corpus, {**metrics, **driver.metrics()})


def _store(
    job: Job, with_text: bool, in_passing: bool, tasks: list[ReadTask]
) -> Generator[tuple[Any, Summary]]:
    from corpus_pipeline.reading.loading.storing import store_unit
    from corpus_pipeline.reading.loading.summary import Summary

    store = partial(store_unit, with_text, not in_passing, job.in_passing() if in_passing else None)
    keys = (job.found.key(task, with_text) for task in tasks)
    with closing(job.map(store, tasks, [task.unit.size for task in tasks], keys)) as parts:
        for part in parts:
            stored, summary = part.value
            yield (part.folder, stored), Summary.from_json(summary)


def _check(job: Job, driver: Driver) -> None:
    for warning in driver.warnings():
        job.warn(warning)
    driver.check()
    if not driver.summary.counts["documents"]:
        raise InputError(f"{driver.files[0].shown}: there are no documents. Check the path.")
    if dropped := driver.summary.dropped:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
        remedy = driver.summary.first["dropped"].remedy
        job.warn(f"Dropped bad records ({reasons}); dropped.jsonl lists them. {remedy}.")


def _new_list(job: Job, name: str) -> TextIO:
    return (job.folder / name).open("w", encoding="utf-8", errors="backslashreplace", newline="")


def _digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def _remote_digest(file: SourceFile) -> str:
    return _digest(file.stamp, file.size)


def _block_digests(probe: Probe, file: SourceFile, which: slice) -> list[str]:
    return [_remote_digest(file)] if file.remote else probe.block_digests(file.location, which)


def _sources(
    probe: Probe, files: list[SourceFile], last_extent: int | None = None, may_wait: bool = False
) -> list[Source]:
    local = [
        (file.location, last_extent if file is files[-1] else None)
        for file in files
        if not file.remote
    ]
    digests = iter(probe.digest_files(local, may_wait))
    return [
        Source(
            file.name,
            _remote_digest(file) if file.remote else next(digests),
            without_credentials(file.location),
        )
        for file in files
    ]
