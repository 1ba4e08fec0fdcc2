"""Reading one unit, whatever the format of its files."""

from __future__ import annotations

from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import numpy as np

from corpus_pipeline import progress
from corpus_pipeline.corpus.shards import Origins
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.reading.formats.batches import KERNEL_BYTES, Batch, Drop
from corpus_pipeline.reading.formats.kept_values import MISSING
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.formats.plain_text import read_small_file
from corpus_pipeline.reading.loading.parsing import parse_file
from corpus_pipeline.reading.loading.units import ReadUnit
from corpus_pipeline.reading.sources import streams
from corpus_pipeline.reading.sources.files import COLUMNAR, SourceFile

if TYPE_CHECKING:
    import pyarrow as pa

# A corpus that begins with this many records without the text's field has the wrong `text_field`.
MAX_LEADING_DROPS = 20_000


class ReadTask(NamedTuple):
    unit: ReadUnit
    options: ReadOptions
    max_bytes: int | None = None  # stop after the batch that reaches this much text
    is_first: bool = False  # the corpus begins with this unit


def has_wrong_text_field(unit: ReadUnit, documents: int, dropped: Counter[str]) -> bool:
    """Whether to give up on a corpus in this unit. A small one is quick to read to its end."""
    leading_drops = 0 if documents else dropped["missing_text"] + dropped["not_a_string"]
    return leading_drops >= MAX_LEADING_DROPS and unit.likely_bytes >= KERNEL_BYTES


class ReadError(NamedTuple):
    """What stopped a unit. In a window, lines count from the start of the window's block."""

    file: int
    line: int  # 0 for an error of the whole file
    message: str
    skippable: bool


class Documents(NamedTuple):
    """About one block of documents, from one file or from several."""

    first: int  # how many of the unit's documents come before these
    texts: Texts
    origins: Origins
    fields: pa.Table | None
    drops: Sequence[Drop]
    cuts: Sequence[int]  # the documents that continue one that was too large


class Findings(NamedTuple):
    """What a unit's records were like, for the warnings and errors about the whole corpus."""

    used_fields: list[str]  # the text fields that held any text
    kept_fields: list[str]  # the kept fields that any record had
    text_bytes: list[tuple[int, int]]  # for each file with a record that became a document
    doubts: list[tuple[str, int, int, int]]  # a message, its first file and line, and its count


class UnitReader:
    """Iterate over it for the documents. Afterwards, its attributes say how the reading ended."""

    def __init__(self, task: ReadTask) -> None:
        self.unit, self.options, self.max_bytes, self._is_first = task
        self._large = self.unit.likely_bytes >= KERNEL_BYTES
        self.error: ReadError | None = None
        self.extent: int | None = None
        self.line_ends = self.files_read = 0
        self._documents = self._reported_bytes = self._used_fields = 0
        self._kept_fields: set[str] = set()
        self._text_bytes: Counter[int] = Counter()
        self._dropped: Counter[str] = Counter()
        self._doubts: dict[str, tuple[int, int, int]] = {}

    def __iter__(self) -> Iterator[Documents]:
        first = 0
        with closing(self._groups()) as groups:
            for group in groups:
                if not (documents := self._merged(first, group)):
                    return
                yield documents
                first += len(documents.texts)
        self._report_progress(self.unit.size)

    def findings(self) -> Findings:
        used = [
            name for i, name in enumerate(self.options.text_fields) if self._used_fields >> i & 1
        ]
        doubts = [(message, *where) for message, where in self._doubts.items()]
        return Findings(used, sorted(self._kept_fields), list(self._text_bytes.items()), doubts)

    def _groups(self) -> Generator[list[tuple[int, Batch]]]:
        """Gather small batches, so that each shard has at least half a block."""
        held: list[tuple[int, Batch]] = []
        size = 0
        with closing(self._batches()) as batches:
            for file, batch in batches:
                self._note(file, batch)
                held.append((file, batch))
                size += len(batch.texts.data) + 64 * (len(batch.texts) + len(batch.drops))
                size += sum(len(column.values.data) for column in batch.columns)
                if self._is_first and has_wrong_text_field(
                    self.unit, self._documents, self._dropped
                ):
                    break  # `Totals` sees the same, and raises
                if size >= blocks.BLOCK_BYTES // 2:
                    yield held
                    held, size = [], 0
        if held:
            yield held

    def _note(self, file: int, batch: Batch) -> None:
        self.line_ends += batch.line_ends
        self._documents += len(batch.texts)
        if self.unit.files[file].format == "text":
            return
        self._used_fields |= batch.used_fields
        self._dropped.update(drop.reason for drop in batch.drops)
        if len(batch.texts):
            self._text_bytes[file] += int(batch.texts.sizes.sum())
        for name, column in zip(self.options.keep_fields, batch.columns, strict=False):
            if (column.kinds != MISSING).any():
                self._kept_fields.add(name)
        for line, message in batch.doubts:
            first_file, first_line, count = self._doubts.get(message, (file, line, 0))
            self._doubts[message] = first_file, first_line, count + 1

    def _batches(self) -> Generator[tuple[int, Batch]]:
        """Yield each batch with the index of its file."""
        wanted = self.max_bytes
        for index, file in enumerate(self.unit.files):
            self.files_read, self.line_ends = index + 1, 0
            alone = wanted is not None or len(self.unit.files) == 1
            if not alone and (batch := read_small_file(file, self.options)):
                yield index, batch
                continue
            streamed = self.unit.size == file.size and file.format not in COLUMNAR
            with streams.opened(file) as stream, closing(self._read(stream, index)) as batches:
                for batch in batches:
                    yield index, batch
                    self._report_progress(stream.tell() if streamed else 0)
                    if wanted is not None and (wanted := wanted - batch.texts.sizes.sum()) <= 0:
                        self.extent = self._extent(stream, file)
                        return
                if self.unit.window is not None:
                    self.extent = self._extent(stream, file)
            if self.error:
                return

    def _report_progress(self, position: int) -> None:
        progress.advance(step := max(position - self._reported_bytes, 0))
        self._reported_bytes += step

    def _extent(self, stream: BinaryIO, file: SourceFile) -> int | None:
        if file.format in COLUMNAR or file.remote:
            return None
        # Finding the end of a window's block may have searched all of the next window.
        extent = stream.tell() + blocks.BLOCK_BYTES * (self.unit.window is not None)
        return extent if extent < file.size else None

    def _read(self, stream: BinaryIO, index: int) -> Generator[Batch]:
        """Yield one file's batches, up to its first error."""
        try:
            for batch in parse_file(
                stream, self.unit.files[index], self.unit, self.options, self._large
            ):
                if batch.drops and not self.options.skip_bad_records:
                    drop = batch.drops[0]
                    self.error = ReadError(index, drop.line, f"{drop.problem}. {drop.remedy}", True)
                    yield batch.take(slice(drop.position))
                    return
                yield batch
        except streams.Unreadable as error:
            self.error = ReadError(index, error.line, str(error), False)

    def _merged(self, first: int, held: list[tuple[int, Batch]]) -> Documents | None:
        """Join batches. Returns None, and sets `error`, if a kept value has the wrong type."""
        files, batches = zip(*held, strict=True)
        counts = [len(batch.texts) for batch in batches]
        starts = np.cumsum([0, *counts]).tolist()
        drops = [
            drop._replace(position=start + drop.position, file=file)
            for file, batch, start in zip(files, batches, starts, strict=False)
            for drop in batch.drops
        ]
        cuts = [start for batch, start in zip(batches, starts, strict=False) if batch.cut]
        merged = Batch.concatenate(batches)
        names = [file.name for file in self.unit.files]
        origins, fields = Origins(names, np.repeat(files, counts), merged.lines), None
        if merged.columns:
            from corpus_pipeline.reading.formats.field_table import WrongType, field_table

            try:
                fields = field_table(self.options.keep_fields, merged.columns, origins)
            except WrongType as error:
                file, line = origins.files[error.document], origins.lines[error.document]
                self.error = ReadError(int(file), int(line), str(error), False)
                return None
        return Documents(first, merged.texts, origins, fields, drops, cuts)
