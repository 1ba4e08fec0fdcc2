"""Reading one unit, whatever the format of its files."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import BinaryIO, NamedTuple

import numpy as np

from corpus_pipeline import progress
from corpus_pipeline.corpus.formats import blocks
from corpus_pipeline.corpus.formats.batches import KERNEL_BYTES, Batch, Drop, collect
from corpus_pipeline.corpus.formats.delimited import delimited_records
from corpus_pipeline.corpus.formats.json_lines import read_lines, read_lines_compiled
from corpus_pipeline.corpus.formats.json_values import holds_lines, json_records
from corpus_pipeline.corpus.formats.options import ReadOptions
from corpus_pipeline.corpus.formats.plain_text import read_small_file, read_text, text_boundary
from corpus_pipeline.corpus.loading.units import ReadUnit
from corpus_pipeline.corpus.shards import Origins
from corpus_pipeline.corpus.sources import streams
from corpus_pipeline.corpus.sources.files import COLUMNAR, SourceFile
from corpus_pipeline.corpus.texts import Texts


class ReadTask(NamedTuple):
    unit: ReadUnit
    options: ReadOptions
    max_bytes: int | None = None  # stop after the batch that reaches this much text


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
    drops: Sequence[Drop]
    cuts: Sequence[int]  # the documents that continue one that was too large


class UnitReader:
    """Iterate over it for the documents. Afterwards, its attributes say how the reading ended."""

    def __init__(self, task: ReadTask) -> None:
        self.unit, self.options, self.max_bytes = task
        self._large = self.unit.likely_bytes >= KERNEL_BYTES
        self._reported_bytes = 0
        self.error: ReadError | None = None
        self.line_ends = self.files_read = 0
        self.extent: int | None = None

    def __iter__(self) -> Iterator[Documents]:
        held: list[tuple[int, Batch]] = []
        first = size = 0
        for file, batch in self._batches():
            held.append((file, batch))
            size += len(batch.texts.data) + 64 * (len(batch.texts) + len(batch.drops))
            if size >= blocks.BLOCK_BYTES // 2:
                yield (documents := self._merged(first, held))
                held, first, size = [], first + len(documents.texts), 0
        if held:
            yield self._merged(first, held)
        self._report_progress(self.unit.size)

    def _batches(self) -> Iterator[tuple[int, Batch]]:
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
            for batch in self._parsed(stream, self.unit.files[index]):
                if batch.drops and not self.options.skip_bad_records:
                    drop = batch.drops[0]
                    self.error = ReadError(index, drop.line, f"{drop.problem}. {drop.remedy}", True)
                    before = slice(drop.position)
                    yield Batch(batch.texts.take(before), batch.lines[before])
                    return
                yield batch
        except streams.Unreadable as error:
            line = self.line_ends + 1 if isinstance(error, blocks.LongLine) else error.line
            self.error = ReadError(index, line, str(error), False)

    def _parsed(self, stream: BinaryIO, file: SourceFile) -> Iterator[Batch]:
        options, window, format = self.options, self.unit.window, file.format
        if format in COLUMNAR:
            from corpus_pipeline.corpus.formats.columnar import read_columnar

            return read_columnar(stream, file, self.unit.row_groups, options)
        boundary = text_boundary(options) if format == "text" else blocks.line_end
        if window is not None:
            return self._by_blocks(blocks.window_block(stream, window, boundary), format == "text")
        chunks = streams.utf8_chunks(stream, file, options.encoding)
        if format in ("csv", "tsv"):
            records = delimited_records(chunks, "," if format == "csv" else "\t", options)
            return collect(records, options.skip_bad_records)
        if format == "json":
            head = b""
            while len(head) < streams.CHUNK_BYTES and (chunk := next(chunks, None)) is not None:
                head += chunk
            chunks = chain([head], chunks)
            if not holds_lines(streams.without_bom(head[: streams.CHUNK_BYTES])):
                return collect(json_records(chunks, options), options.skip_bad_records)
        return self._by_blocks(blocks.stream_blocks(chunks, boundary), format == "text")

    def _by_blocks(self, parts: Iterator[blocks.Block], is_text: bool) -> Iterator[Batch]:
        for block in parts:
            before = self.line_ends
            if is_text:
                batches = [read_text(block, self.options)]
            elif self._large or len(block.data) >= KERNEL_BYTES:
                batches = [read_lines_compiled(block.data, self.options)]
            else:
                batches = read_lines(block.data, self.options)
            for batch in batches:
                self.line_ends += batch.line_ends
                drops = [drop._replace(line=drop.line + before) for drop in batch.drops]
                yield batch._replace(lines=batch.lines + before, drops=drops)

    def _merged(self, first: int, held: list[tuple[int, Batch]]) -> Documents:
        files, batches = zip(*held, strict=True)
        counts = [len(batch.texts) for batch in batches]
        starts = np.cumsum([0, *counts]).tolist()
        drops = [
            drop._replace(position=start + drop.position, file=file)
            for file, batch, start in zip(files, batches, starts, strict=False)
            for drop in batch.drops
        ]
        cuts = [start for batch, start in zip(batches, starts, strict=False) if batch.cut]
        lines = np.concatenate([batch.lines for batch in batches])
        origins = Origins([file.name for file in self.unit.files], np.repeat(files, counts), lines)
        return Documents(first, _concatenated([b.texts for b in batches]), origins, drops, cuts)


def _concatenated(parts: Sequence[Texts]) -> Texts:
    if len(parts) == 1:
        return parts[0]
    sizes = np.array([len(part.data) for part in parts])
    shifts = np.repeat(sizes.cumsum() - sizes, [len(part) for part in parts])
    data = np.concatenate([part.data for part in parts])
    data.flags.writeable = False
    starts = np.concatenate([part.starts for part in parts]) + shifts
    return Texts(data, starts, np.concatenate([part.ends for part in parts]) + shifts)
