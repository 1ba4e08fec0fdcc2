"""Parquet and Arrow files, as tables of about a block that hold only the columns that are used."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import BinaryIO, cast

import pyarrow as pa

from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.reading.formats.batches import Batch
from corpus_pipeline.reading.formats.columnar.columns import Columns
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.sources.files import SourceFile, Unreadable
from corpus_pipeline.reading.sources.signatures import HEAD_BYTES, check_head, signature
from corpus_pipeline.reading.sources.streams import CHUNK_BYTES, raw_chunks

_MIN_ROWS, _MAX_ROWS = 32, 4096  # decoded in one step


@contextmanager
def _as_format(format: str, stream: BinaryIO) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        stream.seek(0)
        check_head(stream.read(HEAD_BYTES), format)
        raise Unreadable(
            f"the file is cut off, damaged or not {format.title()} ({str(error).strip()[:200]!r}). "
            "Fetch it again, or set format."
        ) from None


def row_group_bytes(stream: BinaryIO) -> list[int]:
    import pyarrow.parquet as pq

    with _as_format("parquet", stream):
        metadata = pq.read_metadata(stream)
        return [metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups)]


def read_columnar(
    stream: BinaryIO, file: SourceFile, groups: range | None, options: ReadOptions
) -> Iterator[Batch]:
    """Yield the batches of a file, or of some row groups. A row's number serves as its line."""
    # In a name such as `a.parquet.gz`, the suffix often means the codec inside the file.
    if file.compression and signature(stream.read(HEAD_BYTES)) != file.format:
        with tempfile.TemporaryFile() as plain:  # both formats need to seek
            stream.seek(0)
            plain.writelines(raw_chunks(stream, file))
            yield from read_columnar(cast(BinaryIO, plain), file._replace(name=""), groups, options)
        return
    with _as_format(str(file.format), stream):
        if file.format == "parquet":
            yield from _read_parquet(stream, file.size, groups, options)
        else:
            yield from _read_arrow(stream, file.size, options)


def _read_parquet(
    stream: BinaryIO, size: int, groups: range | None, options: ReadOptions
) -> Iterator[Batch]:
    import pyarrow.parquet as pq

    # With a buffer, a huge row group is read a page at a time.
    file = pq.ParquetFile(stream, buffer_size=8 * CHUNK_BYTES, pre_buffer=False)
    columns = Columns(file.schema_arrow, options, size)
    groups = groups or range(file.num_row_groups)

    def tables() -> Iterator[pa.RecordBatch]:
        rows = _MIN_ROWS
        for group in groups:  # pyarrow cannot join the nested dictionaries of two groups
            for table in file.iter_batches(rows, [group], columns.prefixes, use_threads=False):
                yield (table := columns.expanded(table))
                file.reader.set_batch_size(rows := _next_rows(rows, table))

    first_row = 1 + sum(file.metadata.row_group(i).num_rows for i in range(groups.start))
    return _batches(tables(), columns, first_row)


def _read_arrow(stream: BinaryIO, size: int, options: ReadOptions) -> Iterator[Batch]:
    """Read the file format (Feather 2), or the stream format that `datasets` saves."""
    stream.seek(0)
    is_file = stream.read(6) == b"ARROW1"
    stream.seek(0)
    reader = pa.ipc.open_file(stream) if is_file else pa.ipc.open_stream(stream)
    columns = Columns(reader.schema, options, size)

    def tables() -> Iterator[pa.RecordBatch]:
        rows = _MIN_ROWS
        for whole in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
            rest = whole.select(columns.names)
            while rest.num_rows:
                yield (table := columns.expanded(rest[:rows]))
                rest, rows = rest[rows:], _next_rows(rows, table)

    return _batches(tables(), columns, 1)


def _next_rows(rows: int, table: pa.RecordBatch) -> int:
    """Return how many rows to decode next, so that they take about a quarter of a block.

    Only decoding shows a row's size, since a dictionary hides it from the file's metadata.
    """
    fitting = blocks.BLOCK_BYTES // 4 * table.num_rows // pa.ipc.get_record_batch_size(table)
    return int(max(min(fitting, 4 * rows, _MAX_ROWS), _MIN_ROWS))


def _batches(tables: Iterator[pa.RecordBatch], columns: Columns, row: int) -> Iterator[Batch]:
    """Join tables until they fill half a block, and yield their documents."""
    held, size = [], 0
    for table in chain(tables, [None]):
        if table is not None and table.num_rows:
            held.append(table)
            size += pa.ipc.get_record_batch_size(table) + 32 * table.num_rows
        if size and (table is None or size >= blocks.BLOCK_BYTES // 2):
            joined = held[0] if len(held) == 1 else pa.concat_batches(held)
            held, size = [], 0
            yield from columns.batches(joined, row)
            row += joined.num_rows
