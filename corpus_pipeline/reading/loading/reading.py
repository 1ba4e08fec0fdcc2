"""Reading one unit, whatever the format of its files."""

from collections.abc import Generator
from contextlib import closing
from functools import partial
from operator import attrgetter
from typing import BinaryIO, NamedTuple
from urllib.parse import unquote

import numpy as np

from corpus_pipeline import progress
from corpus_pipeline.batching import batched
from corpus_pipeline.reading.formats import blocks, kept_values
from corpus_pipeline.reading.formats.batches import ERROR, KERNEL_BYTES, Batch, Problem, collect
from corpus_pipeline.reading.formats.delimited.rows import parse_table
from corpus_pipeline.reading.formats.json.records import read_lines
from corpus_pipeline.reading.formats.json.values import holds_lines, parse_values
from corpus_pipeline.reading.formats.kept_values import Column
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.loading.summary import Summary
from corpus_pipeline.reading.loading.units import ReadUnit
from corpus_pipeline.reading.sources import streams
from corpus_pipeline.reading.sources.files import COLUMNAR, SourceFile, Unreadable
from corpus_pipeline.reading.sources.signatures import HEAD_BYTES, check_head


class ReadTask(NamedTuple):
    unit: ReadUnit
    options: ReadOptions
    max_bytes: int | None = None  # stop after the document that reaches this much text
    is_first: bool = False  # the corpus begins with this unit

    @property
    def is_large(self) -> bool:
        """Whether it repays loading compiled code, and stopping early at a wrong `text_field`."""
        return self.unit.likely_bytes >= KERNEL_BYTES


def read_batches(task: ReadTask, summary: Summary) -> Generator[Batch]:
    """Yield a unit's documents in batches of about a block, and fill in its summary.

    An error ends the batches and goes into the summary. It is not raised, because a unit in the
    middle of a file does not know its line numbers.
    """
    for group in batched(_batches(task, summary), attrgetter("bytes"), blocks.BLOCK_BYTES // 2):
        batch = Batch.concatenate(group)
        group.clear()  # free the parts while the batch is in use
        summary.counts.update(items=batch.items, items_with_text=batch.items_with_text)
        if names := task.options.keep_fields:
            from corpus_pipeline.reading.formats.field_table import WrongType, field_table

            try:
                fields = field_table(names, batch.columns, task.unit.origins(batch))
            except WrongType as error:
                line, file = int(batch.lines[error.document]), int(batch.files[error.document])
                summary.first[ERROR] = Problem(ERROR, str(error), line=line, file=file)
                return
            batch = batch._replace(fields=fields)
        yield batch


def holds_no_text(file: SourceFile, options: ReadOptions) -> bool:
    """Whether a file has no records, as the empty parts that Spark leaves, or only white space."""
    summary = Summary()
    for batch in read_batches(ReadTask(ReadUnit((file,), 0, file.size), options), summary):
        if any(bytes(text).strip() for text in batch.texts.views()):
            return False
    return ERROR not in summary.first


def _batches(task: ReadTask, summary: Summary) -> Generator[Batch]:
    """Yield each file's batches, up to the first error or the end of the budget."""
    (unit, options, wanted, is_first), reported, is_done = task, 0, False
    if wanted is None and len(unit.files) > 1 and unit.files[0].format == "text":
        from corpus_pipeline.reading.formats.plain_text import read_small_files

        if batch := read_small_files(unit.files, options):
            summary.files_read = summary.counts["documents"] = len(unit.files)
            progress.advance(unit.size)
            yield batch
            return
    try:
        for file in unit.files:
            summary.files_read, summary.line_ends = summary.files_read + 1, 0
            with streams.opened(file) as stream, closing(_parse(stream, file, task)) as batches:
                for batch in batches:
                    yield _noted(batch, file, task, summary)
                    if len(unit.files) == 1 and unit.size == file.size and file.format != "parquet":
                        progress.advance(step := max(stream.tell() - reported, 0))
                        reported += step
                    is_hopeless = is_first and summary.lacks_text_field and task.is_large
                    is_full = wanted is not None and summary.counts["bytes"] >= wanted
                    if is_done := is_full or is_hopeless or ERROR in summary.first:
                        break
                is_part = is_done or unit.window is not None
                if is_part and not (file.format in COLUMNAR or file.remote):
                    # Finding the end of a window's block may have searched all of the next window.
                    extent = stream.tell() + (0 if unit.window is None else blocks.BLOCK_BYTES)
                    summary.extent = extent if extent < file.size else None
            if is_done:
                break
    except Unreadable as error:
        line = error.line and error.line + summary.line_ends
        summary.first[ERROR] = Problem(ERROR, str(error), line=line, file=summary.files_read - 1)
    progress.advance(max(unit.size - reported, 0))


def _parse(stream: BinaryIO, file: SourceFile, task: ReadTask) -> Generator[Batch]:
    """Choose the parser for a file, and yield the batches of the unit's share of it.

    Parsers that need pyarrow or compiled code are slow to import, so only their formats do.
    """
    unit, options = task.unit, task.options
    if file.format in COLUMNAR:
        from corpus_pipeline.reading.formats.columnar.files import read_columnar

        yield from read_columnar(stream, file, unit.row_groups, options)
        return
    boundary: blocks.Boundary = blocks.line_end
    if file.format == "text":
        from corpus_pipeline.reading.formats.plain_text import read_text, text_boundary

        boundary = text_boundary(options)
    if unit.window is not None:
        if not unit.window:
            check_head(stream.read(HEAD_BYTES), file.format, options.encoding)
        read = partial(streams.read_at, stream)
        parts = blocks.window_block(read, unit.window, boundary)
    else:
        head, chunks = streams.utf8_chunks(stream, file, options.encoding)
        if file.format in ("csv", "tsv"):
            delimiter = "," if file.format == "csv" else "\t"
            yield from collect(parse_table(chunks, delimiter, options), options)
            return
        if file.format != "text" and not holds_lines(head, file.format, options):
            yield from collect(parse_values(chunks, options), options)
            return
        parts = blocks.stream_blocks(chunks, boundary)
    if file.format == "text":
        yield from (read_text(block, options) for block in parts)
        return
    for data, _ in parts:
        if task.is_large or len(data) >= KERNEL_BYTES:
            from corpus_pipeline.reading.formats.json.lines import read_lines_compiled

            yield from read_lines_compiled(data, options)
        else:
            yield from read_lines(data, options)


def _within(batch: Batch, max_bytes: int) -> Batch:
    """End a batch with the document that reaches a budget, so that nothing later has an effect."""
    count = int(np.searchsorted(batch.texts.sizes.cumsum(), max_bytes)) + 1
    problems = [problem for problem in batch.problems if problem.position < count]
    return batch.take(slice(count))._replace(problems=problems)


def _noted(batch: Batch, file: SourceFile, task: ReadTask, summary: Summary) -> Batch:
    """Add a batch to the summary, and return it with its place in the unit.

    Unless bad records are skipped, the first one is an error, and the batch ends before it.
    """
    options, index, before = task.options, summary.files_read - 1, summary.line_ends
    if options.keep_fields:
        batch = _with_partitions(batch, file, options)
        # Even past a budget, a record with the field shows that its name is right.
        for name, column in zip(options.keep_fields, batch.columns, strict=True):
            summary.counts[f"kept {name}"] += int((column.kinds != kept_values.MISSING).sum())
    if task.max_bytes is not None:
        batch = _within(batch, task.max_bytes - summary.counts["bytes"])
    problems = [item._replace(line=item.line + before, file=index) for item in batch.problems]
    batch = batch._replace(lines=batch.lines + before, problems=problems)
    for problem in problems:
        if problem.is_drop and not options.skip_bad_records:
            summary.first[ERROR], batch = problem, batch.take(slice(problem.position))
            break
    for problem in batch.problems:
        summary.note(problem)
    summary.line_ends += batch.line_ends
    summary.counts.update(documents=len(batch.texts), bytes=int(batch.texts.sizes.sum()))
    if file.format != "text" and len(batch.texts):
        summary.used_fields[file.name] = summary.used_fields.get(file.name, 0) | batch.used_fields
    return batch._replace(files=np.full(len(batch.texts), index))


def _with_partitions(batch: Batch, file: SourceFile, options: ReadOptions) -> Batch:
    """Fill in the kept fields that records lack from folders such as `lang=hi`, as Hive does."""
    count = len(batch.texts)
    columns = list(batch.columns) or [Column.missing(count)] * len(options.keep_fields)
    for folder in file.name.split("/")[:-1]:
        name, equals, text = map(unquote, folder.partition("="))
        if equals and name in options.keep_fields:
            cell = kept_values.cell("" if text == "__HIVE_DEFAULT_PARTITION__" else text)
            own = columns[index := options.keep_fields.index(name)]
            which = np.where(own.kinds == kept_values.MISSING, count, np.arange(count))
            columns[index] = Column.concatenate([own, Column.of([cell])]).take(which)
    return batch._replace(columns=columns)
