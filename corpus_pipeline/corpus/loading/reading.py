"""Reading a piece, whatever the format of its files."""

import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import BinaryIO, NamedTuple, cast

import numpy as np

from corpus_pipeline import progress
from corpus_pipeline.corpus.formats import blocks
from corpus_pipeline.corpus.formats.batches import KERNEL_BYTES, Batch, Drop, collect
from corpus_pipeline.corpus.formats.delimited import delimited_records
from corpus_pipeline.corpus.formats.json_lines import read_lines, read_lines_compiled
from corpus_pipeline.corpus.formats.json_values import holds_lines, json_records
from corpus_pipeline.corpus.formats.plain_text import read_small_file, read_text, text_border
from corpus_pipeline.corpus.loading.units import ReadUnit
from corpus_pipeline.corpus.shards import Origins
from corpus_pipeline.corpus.sources.files import COLUMNAR, ReadOptions, SourceFile
from corpus_pipeline.corpus.sources.streams import (
    CHUNK_BYTES,
    Unreadable,
    opened,
    raw_chunks,
    utf8_chunks,
    without_bom,
)
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.errors import InputError


class Fault(NamedTuple):
    """What stopped the reading of a piece. In a window, lines count from the window's block."""

    file: int
    line: int
    message: str
    skippable: bool

    def error(self, piece: ReadUnit, lines_before: int, how_to_skip: str) -> InputError:
        line = f":{self.line + lines_before}" if self.line else ""
        ending = f", or {how_to_skip}." if self.skippable else ""
        return InputError(f"{piece.files[self.file].shown}{line}: {self.message}{ending}")


class Documents(NamedTuple):
    """About a block of documents, from one file or from several."""

    texts: Texts
    origins: Origins
    drops: Sequence[tuple[int, Drop]]  # with the index of the file
    cuts: Sequence[int]  # the documents that are the rest of one that was too large


class PieceReader:
    """Iterate over it for the documents. Afterwards, its attributes say how the reading ended.

    Only the caller knows how many lines precede a window, so a fault is kept and not raised.
    """

    def __init__(self, piece: ReadUnit, options: ReadOptions, max_bytes: int | None = None) -> None:
        self.piece, self.options, self.max_bytes = piece, options, max_bytes
        self._large = piece.likely_bytes >= KERNEL_BYTES
        self.fault: Fault | None = None
        self.line_ends = 0
        self.files_read = 0
        self.extent: int | None = None  # how far the last of those was read; None for all of it

    def __iter__(self) -> Iterator[Documents]:
        held: list[tuple[int, Batch]] = []
        size = 0
        for file, batch in self._batches():
            held.append((file, batch))
            size += len(batch.texts.data) + 64 * (len(batch.texts) + len(batch.drops))
            if size >= blocks.BLOCK_BYTES // 2:
                yield self._merged(held)
                held, size = [], 0
        if held:
            yield self._merged(held)

    def _batches(self) -> Iterator[tuple[int, Batch]]:
        wanted = self.max_bytes
        for index, file in enumerate(self.piece.files):
            self.files_read, self.line_ends, told = index + 1, 0, 0
            alone = wanted is not None or len(self.piece.files) == 1
            if not alone and (batch := read_small_file(file, self.options)):
                yield index, batch
                continue
            with opened(file) as stream, closing(self._read(stream, file, index)) as batches:
                for batch in batches:
                    yield index, batch
                    told += self._tell_progress(stream, file, told)
                    if wanted is not None and (wanted := wanted - batch.texts.sizes.sum()) <= 0:
                        self.extent = self._extent(stream, file)
                        return
                if self.piece.window is not None:
                    self.extent = self._extent(stream, file)
            if self.fault:
                return

    def _tell_progress(self, stream: BinaryIO, file: SourceFile, told: int) -> int:
        """Within a piece that is one long stream. Other pieces count when they are done."""
        streamed = self.piece.size == file.size and file.format not in COLUMNAR
        progress.advance(amount := stream.tell() - told if streamed else 0)
        return amount

    def _extent(self, stream: BinaryIO, file: SourceFile) -> int | None:
        if file.format in COLUMNAR or file.remote:
            return None
        # To place a cut, the whole of its window may have been searched.
        extent = stream.tell() + blocks.BLOCK_BYTES * (self.piece.window is not None)
        return extent if extent < file.size else None

    def _read(self, stream: BinaryIO, file: SourceFile, index: int) -> Generator[Batch]:
        try:
            for batch in self._parsed(stream, file):
                if batch.drops and not self.options.skip_bad_records:
                    position, line, bad = batch.drops[0]
                    self.fault = Fault(index, line, f"{bad.problem}. {bad.remedy}", True)
                    yield Batch(batch.texts.take(slice(position)), batch.lines[:position])
                    return
                yield batch
        except Unreadable as error:
            line = self.line_ends + 1 if isinstance(error, blocks.LongLine) else error.line
            self.fault = Fault(index, line, str(error), False)

    def _parsed(self, stream: BinaryIO, file: SourceFile) -> Iterator[Batch]:
        options, window, format = self.options, self.piece.window, file.format
        if format in COLUMNAR:
            return self._columnar(stream, file)
        border = text_border(options) if format == "text" else blocks.line_end
        if window is not None:
            return self._by_blocks(blocks.window_block(stream, window, border), format == "text")
        chunks = utf8_chunks(stream, file, options.encoding)
        if format in ("csv", "tsv"):
            records = delimited_records(chunks, "," if format == "csv" else "\t", options)
            return collect(records, options.skip_bad_records)
        if format == "json":
            head = b""
            while len(head) < CHUNK_BYTES and (chunk := next(chunks, None)) is not None:
                head += chunk
            chunks = chain([head], chunks)
            if not holds_lines(without_bom(head[:CHUNK_BYTES])):
                return collect(json_records(chunks, options), options.skip_bad_records)
        return self._by_blocks(blocks.stream_blocks(chunks, border), format == "text")

    def _by_blocks(self, parts: Iterator[blocks.Block], is_text: bool) -> Iterator[Batch]:
        options = self.options
        for block in parts:
            before = self.line_ends
            if is_text:
                batches = [read_text(block, options)]
            elif self._large or len(block.data) >= KERNEL_BYTES:
                batches = [read_lines_compiled(block.data, options)]
            else:
                batches = read_lines(block.data, options)
            for batch in batches:
                self.line_ends += batch.line_ends
                if before:
                    drops = [drop._replace(line=drop.line + before) for drop in batch.drops]
                    batch = batch._replace(lines=batch.lines + before, drops=drops)
                yield batch

    def _columnar(self, stream: BinaryIO, file: SourceFile) -> Iterator[Batch]:
        from corpus_pipeline.corpus.formats.columnar import read_arrow, read_parquet

        if file.compression:  # both formats need to seek
            with tempfile.TemporaryFile() as plain:
                plain.writelines(raw_chunks(stream, file))
                plain.seek(0)
                yield from self._columnar(cast(BinaryIO, plain), file._replace(name=""))
        elif file.format == "parquet":
            yield from read_parquet(stream, self.piece.row_groups, self.options)
        else:
            yield from read_arrow(stream, self.options)

    def _merged(self, held: list[tuple[int, Batch]]) -> Documents:
        files, batches = zip(*held, strict=True)
        counts = [len(batch.texts) for batch in batches]
        firsts = np.cumsum([0, *counts]).tolist()
        drops = [
            (file, drop._replace(position=first + drop.position))
            for file, batch, first in zip(files, batches, firsts, strict=False)
            for drop in batch.drops
        ]
        cuts = [first for batch, first in zip(batches, firsts, strict=False) if batch.cut]
        names = [file.name for file in self.piece.files]
        lines = np.concatenate([batch.lines for batch in batches])
        origins = Origins(names, np.repeat(files, counts), lines)
        return Documents(_concatenated([batch.texts for batch in batches]), origins, drops, cuts)


def _concatenated(parts: Sequence[Texts]) -> Texts:
    if len(parts) == 1:
        return parts[0]
    sizes = np.array([len(part.data) for part in parts])
    shifts = np.repeat(sizes.cumsum() - sizes, [len(part) for part in parts])
    data = np.concatenate([part.data for part in parts])
    data.flags.writeable = False
    starts = np.concatenate([part.starts for part in parts]) + shifts
    return Texts(data, starts, np.concatenate([part.ends for part in parts]) + shifts)
