"""Reading one unit, whatever the format of its files."""

from collections.abc import Generator, Iterator
from contextlib import closing
from typing import BinaryIO, NamedTuple
from urllib.parse import unquote

import numpy as np

from corpus_pipeline import progress
from corpus_pipeline.reading.formats import blocks, kept_values
from corpus_pipeline.reading.formats.batches import ERROR, KERNEL_BYTES, Batch, Problem
from corpus_pipeline.reading.formats.delimited.rows import read_delimited
from corpus_pipeline.reading.formats.json.lines import read_lines, read_lines_compiled
from corpus_pipeline.reading.formats.json.values import holds_lines, read_values
from corpus_pipeline.reading.formats.kept_values import Column
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.formats.plain_text import read_small_file, read_text, text_boundary
from corpus_pipeline.reading.loading.summary import Summary
from corpus_pipeline.reading.loading.units import ReadUnit
from corpus_pipeline.reading.sources import streams
from corpus_pipeline.reading.sources.files import COLUMNAR, SourceFile, Unreadable
from corpus_pipeline.reading.sources.signatures import HEAD_BYTES, check_head


class ReadTask(NamedTuple):
    unit: ReadUnit
    options: ReadOptions
    max_bytes: int | None = None  # stop after the batch that reaches this much text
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
    for group in _groups(task, summary):
        if not (batch := _joined(group, task, summary)):
            return
        yield batch


def holds_no_text(file: SourceFile, options: ReadOptions) -> bool:
    """Whether a file has no records, as the empty parts that Spark leaves, or only white space."""
    summary = Summary()
    for batch in read_batches(ReadTask(ReadUnit((file,), 0, file.size), options), summary):
        if any(bytes(text).strip() for text in batch.texts.views()):
            return False
    return ERROR not in summary.first


def _groups(task: ReadTask, summary: Summary) -> Generator[list[tuple[int, Batch]]]:
    """Gather small batches, each with the index of its file, until they fill half a block."""
    held, size = [], 0
    try:
        with closing(_batches(task, summary)) as batches:
            for batch in batches:
                index, file = summary.files_read - 1, task.unit.files[summary.files_read - 1]
                if task.options.keep_fields:
                    batch = _with_partitions(batch, file, task.options)
                    size += sum(len(column.values.data) for column in batch.columns)
                held.append((index, batch))
                size += len(batch.texts.data) + 64 * (len(batch.texts) + len(batch.problems))
                summary.line_ends += batch.line_ends
                summary.metrics["documents"] += len(batch.texts)
                if file.format != "text" and len(batch.texts):
                    summary.text_bytes[file.name] += int(batch.texts.sizes.sum())
                    for number in range(len(task.options.text_fields)):
                        if len(task.options.text_fields) > 1 and batch.used_fields >> number & 1:
                            summary.fields_by_file[f"{number} {file.name}"] += 1
                for problem in batch.problems:
                    summary.note(problem._replace(file=index))
                if batch.problems and task.is_first and summary.lacks_text_field and task.is_large:
                    break  # the driver sees the same, and raises
                if size >= blocks.BLOCK_BYTES // 2:
                    yield held
                    held, size = [], 0
    except Unreadable as error:
        where = {"line": error.line, "file": summary.files_read - 1}
        summary.first[ERROR] = Problem(ERROR, str(error), "", **where)
    if held:
        yield held


def _batches(task: ReadTask, summary: Summary) -> Generator[Batch]:
    """Yield each file's batches, up to the first bad record or the end of the budget."""
    (unit, options, wanted, _), reported = task, 0
    for index, file in enumerate(unit.files):
        summary.files_read, summary.line_ends = index + 1, 0
        alone = wanted is not None or len(unit.files) == 1
        if not alone and (batch := read_small_file(file, options)):
            yield batch
            continue
        with streams.opened(file) as stream, closing(_parse(stream, file, task)) as batches:
            for batch in batches:
                drop = next((problem for problem in batch.problems if problem.is_drop), None)
                if drop and not options.skip_bad_records:
                    summary.first[ERROR] = drop._replace(file=index)
                    yield batch.take(slice(drop.position))
                    return
                yield batch
                streamed = unit.size == file.size and file.format not in COLUMNAR
                progress.advance(step := max(stream.tell() - reported, 0) if streamed else 0)
                reported += step
                if wanted is not None and (wanted := wanted - batch.texts.sizes.sum()) <= 0:
                    break
            is_full = wanted is not None and wanted <= 0
            if (is_full or unit.window is not None) and not (
                file.format in COLUMNAR or file.remote
            ):
                # Finding the end of a window's block may have searched all of the next window.
                extent = stream.tell() + (0 if unit.window is None else blocks.BLOCK_BYTES)
                summary.extent = extent if extent < file.size else None
        if is_full:
            break
    progress.advance(max(unit.size - reported, 0))


def _parse(stream: BinaryIO, file: SourceFile, task: ReadTask) -> Generator[Batch]:
    """Choose the parser for a file, and yield the batches of the unit's share of it."""
    unit, options = task.unit, task.options
    boundary = text_boundary(options) if file.format == "text" else blocks.line_end
    if file.format in COLUMNAR:
        from corpus_pipeline.reading.formats.columnar.files import read_columnar

        yield from read_columnar(stream, file, unit.row_groups, options)
    elif unit.window is not None:
        if not unit.window:
            check_head(stream.read(HEAD_BYTES), file.format, options.encoding)
        yield from _by_blocks(blocks.window_block(stream, unit.window, boundary), file, task)
    else:
        chunks = streams.utf8_chunks(stream, file, options.encoding)
        spans_lines = file.format != "text" and options.records_field is not None
        if file.format == "json" and not spans_lines:
            head, chunks = streams.peek(chunks, streams.CHUNK_BYTES)
            spans_lines = not holds_lines(head)
        if file.format in ("csv", "tsv"):
            yield from read_delimited(chunks, "," if file.format == "csv" else "\t", options)
        elif spans_lines:
            yield from read_values(chunks, options)
        else:
            yield from _by_blocks(blocks.stream_blocks(chunks, boundary), file, task)


def _by_blocks(parts: Iterator[blocks.Block], file: SourceFile, task: ReadTask) -> Iterator[Batch]:
    """Parse blocks of text or JSON Lines, and number their lines from the first block's start."""
    line_ends = 0
    try:
        for block in parts:
            before = line_ends
            if file.format == "text":
                batches = iter([read_text(block, task.options)])
            elif len(block.data) >= KERNEL_BYTES or task.is_large:
                batches = read_lines_compiled(block.data, task.options)
            else:
                batches = read_lines(block.data, task.options)
            for batch in batches:
                line_ends += batch.line_ends
                problems = [item._replace(line=item.line + before) for item in batch.problems]
                yield batch._replace(lines=batch.lines + before, problems=problems)
    except blocks.LongLine as error:
        raise Unreadable(str(error), line_ends + 1) from None


def _with_partitions(batch: Batch, file: SourceFile, options: ReadOptions) -> Batch:
    """Fill in the kept fields that records lack from folders such as `lang=hi`, as Hive does."""
    count = len(batch.texts)
    columns = list(batch.columns) or [Column.filled(kept_values.MISSING, count)] * len(
        options.keep_fields
    )
    for folder in file.name.split("/")[:-1]:
        name, equals, text = map(unquote, folder.partition("="))
        if equals and name in options.keep_fields:
            cell = kept_values.cell("" if text == "__HIVE_DEFAULT_PARTITION__" else text)
            own = columns[index := options.keep_fields.index(name)]
            which = np.where(own.kinds == kept_values.MISSING, count, np.arange(count))
            columns[index] = Column.concatenate([own, Column.of([cell])]).take(which)
    return batch._replace(columns=columns)


def _joined(group: list[tuple[int, Batch]], task: ReadTask, summary: Summary) -> Batch | None:
    """Join batches. Returns None, and notes the error, if a kept value has the wrong type."""
    (files, batches), options = zip(*group, strict=True), task.options
    counts = [len(batch.texts) for batch in batches]
    problems = [
        problem._replace(position=start + problem.position, file=file)
        for file, batch, start in zip(
            files, batches, np.cumsum([0, *counts]).tolist(), strict=False
        )
        for problem in batch.problems
    ]
    batch = Batch.concatenate(batches)._replace(problems=problems, files=np.repeat(files, counts))
    summary.metrics.update(items=batch.items, items_with_text=batch.items_with_text)
    summary.used_fields.update(
        name for index, name in enumerate(options.text_fields) if batch.used_fields >> index & 1
    )
    if not options.keep_fields:
        return batch
    from corpus_pipeline.reading.formats.field_table import WrongType, field_table

    for name, column in zip(options.keep_fields, batch.columns, strict=True):
        summary.kept_fields[name] += int(np.count_nonzero(column.kinds != kept_values.MISSING))
    try:
        table = field_table(options.keep_fields, batch.columns, task.unit.origins(batch))
    except WrongType as error:
        line, file = int(batch.lines[error.document]), int(batch.files[error.document])
        summary.first[ERROR] = Problem(ERROR, str(error), "", line, file=file)
        return None
    return batch._replace(fields=table)
