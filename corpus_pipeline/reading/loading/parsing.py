"""Choosing the parser for a file, and numbering the lines of its blocks."""

from collections.abc import Iterator
from typing import BinaryIO

from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.reading.formats.batches import KERNEL_BYTES, Batch, collect
from corpus_pipeline.reading.formats.delimited.rows import delimited_records
from corpus_pipeline.reading.formats.json.lines import read_lines, read_lines_compiled
from corpus_pipeline.reading.formats.json.values import holds_lines, json_records
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.formats.plain_text import read_text, text_boundary
from corpus_pipeline.reading.formats.signatures import HEAD_BYTES
from corpus_pipeline.reading.loading.units import ReadUnit
from corpus_pipeline.reading.sources import streams
from corpus_pipeline.reading.sources.files import COLUMNAR, SourceFile


def parse_file(
    stream: BinaryIO, file: SourceFile, unit: ReadUnit, options: ReadOptions, large: bool
) -> Iterator[Batch]:
    """Yield the batches of a unit's share of a file. A `large` unit repays loading the kernel."""
    if file.format in COLUMNAR:
        from corpus_pipeline.reading.formats.columnar.files import read_columnar

        return read_columnar(stream, file, unit.row_groups, options)
    boundary = text_boundary(options) if file.format == "text" else blocks.line_end
    if unit.window is not None:
        if not unit.window:
            streams.check_head(stream.read(HEAD_BYTES), file.format, options.encoding)
        return _by_blocks(blocks.window_block(stream, unit.window, boundary), file, options, large)
    chunks = streams.utf8_chunks(stream, file, options.encoding)
    if file.format in ("csv", "tsv"):
        delimiter = "," if file.format == "csv" else "\t"
        return collect(delimited_records(chunks, delimiter, options), options)
    spans_lines = file.format != "text" and options.records_field is not None
    if file.format == "json" and not spans_lines:
        head, chunks = streams.peek(chunks, streams.CHUNK_BYTES)
        spans_lines = not holds_lines(head)
    if spans_lines:
        return collect(json_records(chunks, options), options)
    return _by_blocks(blocks.stream_blocks(chunks, boundary), file, options, large)


def _by_blocks(
    parts: Iterator[blocks.Block], file: SourceFile, options: ReadOptions, large: bool
) -> Iterator[Batch]:
    line_ends = 0
    try:
        for block in parts:
            before = line_ends
            if file.format == "text":
                batches = iter([read_text(block, options)])
            elif large or len(block.data) >= KERNEL_BYTES:
                batches = read_lines_compiled(block.data, options)
            else:
                batches = read_lines(block.data, options)
            for batch in batches:
                line_ends += batch.line_ends
                drops = [drop._replace(line=drop.line + before) for drop in batch.drops]
                yield batch._replace(lines=batch.lines + before, drops=drops)
    except blocks.LongLine as error:
        raise streams.Unreadable(str(error), line_ends + 1) from None
