"""JSON Lines, parsed by `json` or by the compiled kernel, with the same result."""

import io
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.reading.formats.batches import Batch, collect, invalid_documents
from corpus_pipeline.reading.formats.json.records import parse_line
from corpus_pipeline.reading.formats.kept_values import Column
from corpus_pipeline.reading.formats.options import ReadOptions

Integers = NDArray[np.int64]


def read_lines(data: bytes, options: ReadOptions) -> Iterator[Batch]:
    """Parse with `json`. This is the kernel's reference, and is quicker on a small file."""
    line_ends = data.count(b"\n")
    for batch in _parse(enumerate(io.BytesIO(data), 1), options):
        yield batch._replace(line_ends=line_ends)
        line_ends = 0


def _parse(lines: Iterator[tuple[int, bytes]], options: ReadOptions) -> Iterator[Batch]:
    parsed = ((number, parse_line(line.removesuffix(b"\n"), options)) for number, line in lines)
    return collect(((number, record) for number, record in parsed if record), options)


def read_lines_compiled(data: bytes, options: ReadOptions) -> Iterator[Batch]:
    """Run the kernel, then pass the lines that it left undecided to the reference parser."""
    batch, undecided = _run_kernel(data, options)
    if not batch or not len(batch.texts):
        yield from read_lines(data, options)
        return
    rest = list(_parse(undecided, options))
    if any(len(part.texts) for part in rest):
        merged = Batch.concatenate([batch, *rest])
        batch = merged.take(np.argsort(merged.lines))
    drops = [drop for part in rest for drop in part.problems]
    positions = np.searchsorted(batch.lines, [drop.line for drop in drops]).tolist()
    drops = [drop._replace(position=at) for drop, at in zip(drops, positions, strict=True)]
    yield batch._replace(problems=drops)


def _run_kernel(
    data: bytes, options: ReadOptions
) -> tuple[Batch | None, Iterator[tuple[int, bytes]]]:
    """Return the documents that the kernel read, and the other lines with their numbers."""
    from corpus_pipeline.reading.formats.json import kernel
    from corpus_pipeline.reading.formats.utf8_kernel import scan_text

    if not (paths := kernel.paths_of(options)):
        return None, iter(())
    valid, line_ends = scan_text(data)
    array = np.frombuffer(data, np.uint8)
    # A separator takes the room of its string's quotes, unless it is longer than they are.
    excess = max(len(paths.separator) - 2, 0)
    room = len(data) + (excess and excess * (data.count(b'"') // 2 + 1))
    out = np.empty(paths.text_fields * room + kernel.SPARE_BYTES, np.uint8)
    rows = np.empty((line_ends + 1, 3), np.int64)
    kept = np.zeros((1 + len(options.keep_fields), len(rows)), np.int64)
    stack = np.empty(kernel.MAX_DEPTH + 1, np.int64)
    items = np.zeros((len(rows), 2), np.int64)
    used_fields = kernel.extract_texts(array, paths, stack, out, rows, kept, items)
    verdicts, line_starts, ends = rows.T
    out = out[: ends[-1]]
    out.flags.writeable = False

    lines = np.flatnonzero(verdicts == kernel.DOCUMENT)
    texts = Texts(out, np.r_[0, ends[:-1]][lines], ends[lines])
    columns = _columns(array, kept[1:], lines, int(kept[0].sum())) if options.keep_fields else []
    batch = Batch(texts, lines + 1, columns, (), line_ends, used_fields)
    if not valid:
        parts = (texts, *(column.values for column in columns))
        invalid = [index for part in parts for index, _ in invalid_documents(part, True)]
        verdicts[lines[invalid]] = kernel.UNDECIDED
        batch = batch.take(np.delete(np.arange(len(lines)), invalid))
    if items.any():
        listed, filled = items[batch.lines - 1].sum(axis=0).tolist()
        batch = batch._replace(items=listed, items_with_text=filled)
    undecided = np.flatnonzero(verdicts == kernel.UNDECIDED).tolist()
    stops = np.r_[line_starts[1:], len(data)]
    return batch, ((line + 1, data[line_starts[line] : stops[line]]) for line in undecided)


def _columns(data: NDArray[np.uint8], kept: Integers, lines: Integers, size: int) -> list[Column]:
    """Copy out the kept values of these lines. Together they take at most `size` bytes."""
    from corpus_pipeline.reading.formats.json import kernel

    out, columns = np.empty(size + kernel.SPARE_BYTES, np.uint8), []
    for starts in kept:
        offsets, kinds = np.zeros(len(lines) + 1, np.int64), np.empty(len(lines), np.uint8)
        kernel.extract_values(data, starts[lines], out, offsets[1:], kinds)
        columns.append(Column(kinds, Texts(out[: offsets[-1]], offsets[:-1], offsets[1:])))
        out = out[offsets[-1] :]
    return columns
