"""JSON Lines, parsed by the compiled kernel, with the same result as `records.read_lines`."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.jit import read_only
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.reading.formats.batches import Batch
from corpus_pipeline.reading.formats.json import kernel
from corpus_pipeline.reading.formats.json.records import parse_lines, read_lines
from corpus_pipeline.reading.formats.kept_values import Column
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.formats.utf8_kernel import invalid_documents, scan_text


def read_lines_compiled(data: bytes, options: ReadOptions) -> Iterator[Batch]:
    """Run the kernel, then pass the lines that it left undecided to the reference parser."""
    paths = kernel.paths_of(options)
    batch, undecided = _run_kernel(data, paths, options) if paths else (None, ())
    if not batch or not len(batch.texts):
        yield from read_lines(data, options)
        return
    rest = Batch.concatenate(list(parse_lines(undecided, options)))
    if len(rest.texts):
        merged = Batch.concatenate([batch, rest])
        batch = merged.take(np.argsort(merged.lines))
    positions = np.searchsorted(batch.lines, [drop.line for drop in rest.problems]).tolist()
    drops = [drop._replace(position=at) for drop, at in zip(rest.problems, positions, strict=True)]
    yield batch._replace(problems=drops)


def _run_kernel(
    data: bytes, paths: kernel.Paths, options: ReadOptions
) -> tuple[Batch, Iterable[tuple[int, bytes]]]:
    """Return the documents that the kernel read, and the other lines with their numbers."""
    is_valid, line_ends = scan_text(data)
    array = np.frombuffer(data, np.uint8)
    # A separator takes the room of its string's quotes, unless it is longer than they are.
    excess = max(len(paths.separator) - 2, 0)
    room = len(data) + (excess and excess * (data.count(b'"') // 2 + 1))
    out = np.empty(paths.text_fields * room + kernel.SPARE_BYTES, np.uint8)
    rows = np.empty((line_ends + 1, 3), np.int64)
    kept = np.zeros((len(options.keep_fields), len(rows)), np.int64)
    stack = np.empty((kernel.MAX_DEPTH + 1, 4), np.int64)
    items = np.zeros((len(rows), 2), np.int64)
    used_fields = kernel.extract_texts(array, paths, stack, out, rows, kept, items)
    verdicts, starts, ends = rows.T
    stops = np.r_[starts[1:], len(data)]
    if not is_valid:
        verdicts[list(invalid_documents(Texts(array, starts, stops)))] = kernel.UNDECIDED

    lines = np.flatnonzero(verdicts == kernel.DOCUMENT)
    texts = Texts(read_only(out[: ends[-1]]), np.r_[0, ends[:-1]][lines], ends[lines])
    columns = [_column(array, offsets[lines]) for offsets in kept]
    counts = items[lines].sum(axis=0).tolist() if items.any() else ()
    batch = Batch(texts, lines + 1, columns, (), line_ends, used_fields, *counts)
    undecided = np.flatnonzero(verdicts == kernel.UNDECIDED).tolist()
    return batch, ((line + 1, data[starts[line] : stops[line]]) for line in undecided)


def _column(data: NDArray[np.uint8], starts: NDArray[np.int64]) -> Column:
    out = np.empty(len(data) + kernel.SPARE_BYTES, np.uint8)
    offsets, kinds = np.zeros(len(starts) + 1, np.int64), np.empty(len(starts), np.uint8)
    kernel.extract_values(data, starts, out, offsets[1:], kinds)
    return Column(kinds, Texts(out[: offsets[-1]].copy(), offsets[:-1], offsets[1:]))
