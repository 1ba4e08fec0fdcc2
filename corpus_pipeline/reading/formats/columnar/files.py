"""Parquet and Arrow files, as tables of about a block that hold only the columns that are used."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, cast

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.reading.formats.batches import Batch
from corpus_pipeline.reading.formats.columnar.columns import Columns, has_dictionary
from corpus_pipeline.reading.formats.columnar.parquet_pages import large_column, next_array
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.formats.signatures import HEAD_BYTES, signature
from corpus_pipeline.reading.sources.files import SourceFile
from corpus_pipeline.reading.sources.streams import CHUNK_BYTES, Unreadable, check_head, raw_chunks

# Nothing tells a row's size before it is decoded: long rows may follow short ones, and a
# dictionary hides its values' size. So rows are decoded a few at a time, and then gathered.
_STEP_ROWS = 32


@contextmanager
def _as_format(name: str, stream: BinaryIO) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        stream.seek(0)
        check_head(stream.read(HEAD_BYTES), name.lower())
        raise Unreadable(
            f"the file is cut off, damaged or not {name} ({str(error).strip()[:200]!r}). "
            "Fetch it again, or set format."
        ) from None


def row_group_bytes(stream: BinaryIO) -> list[int]:
    with _as_format("Parquet", stream):
        metadata = pq.read_metadata(stream)
        return [metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups)]


def read_columnar(
    stream: BinaryIO, file: SourceFile, groups: range | None, options: ReadOptions
) -> Iterator[Batch]:
    """A row's number, from 1, serves as its line."""
    if file.compression and not _is_plain(stream, file):
        with tempfile.TemporaryFile() as plain:  # both formats need to seek
            plain.writelines(raw_chunks(stream, file))
            plain.seek(0)
            yield from read_columnar(cast(BinaryIO, plain), file._replace(name=""), groups, options)
    elif file.format == "parquet":
        with _as_format("Parquet", stream):
            yield from _read_parquet(stream, groups, options)
    else:
        with _as_format("Arrow", stream):
            yield from _read_arrow(stream, options)


def _is_plain(stream: BinaryIO, file: SourceFile) -> bool:
    """In a name such as `a.parquet.gz`, the suffix often means the codec inside the file."""
    head = stream.read(HEAD_BYTES)
    stream.seek(0)
    return signature(head) == file.format


def _read_parquet(stream: BinaryIO, groups: range | None, options: ReadOptions) -> Iterator[Batch]:
    # With a buffer, a huge row group is read a page at a time.
    file = pq.ParquetFile(stream, buffer_size=8 * CHUNK_BYTES, pre_buffer=False)
    columns = Columns(file.schema_arrow, options)
    groups = groups or range(file.num_row_groups)
    row = 1 + sum(file.metadata.row_group(i).num_rows for i in range(groups.start))
    for index in groups:
        yield from _batches(_row_group(stream, file, index, columns), columns, row)
        row += file.metadata.row_group(index).num_rows


def _row_group(
    stream: BinaryIO, file: pq.ParquetFile, index: int, columns: Columns
) -> Iterator[pa.RecordBatch]:
    found = {name: large_column(stream, file.metadata, index, name) for name in columns.prefixes}
    large = {name: values for name, values in found.items() if values}
    others = [name for name in columns.prefixes if name not in large]
    # A column that the file's schema calls a dictionary is not expanded while it is decoded.
    step = 1024 if has_dictionary(columns.schema) and not large else _STEP_ROWS
    for table in file.iter_batches(step, [index], others, use_threads=False):
        for name, values in large.items():
            table = table.append_column(name, next_array(values, table.num_rows))
        yield table


def _read_arrow(stream: BinaryIO, options: ReadOptions) -> Iterator[Batch]:
    """Both the file format (Feather 2) and the stream format, which `datasets` saves."""
    is_file = stream.read(6) == b"ARROW1"
    stream.seek(0)
    reader = pa.ipc.open_file(stream) if is_file else pa.ipc.open_stream(stream)
    columns = Columns(reader.schema, options)
    tables = map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader
    yield from _batches((table.select(columns.schema.names) for table in tables), columns, 1)


def _batches(tables: Iterable[pa.RecordBatch], columns: Columns, row: int) -> Iterator[Batch]:
    if has_dictionary(columns.schema):
        tables = (
            columns.expanded(table.slice(start, _STEP_ROWS))
            for table in tables
            for start in range(0, table.num_rows, _STEP_ROWS)
        )
    for table in _gathered(tables):
        yield from columns.batches(table, row)
        row += table.num_rows


def _gathered(tables: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    held, size = [], 0
    for table in tables:
        if not table.num_rows:
            continue
        held.append(table)
        size += table.get_total_buffer_size() + 64 * table.num_rows
        if size >= blocks.BLOCK_BYTES // 2:
            yield from _joined(held)
            held, size = [], 0
    if held:
        yield from _joined(held)


def _joined(tables: list[pa.RecordBatch]) -> list[pa.RecordBatch]:
    return list(pa.Table.from_batches(tables).combine_chunks().to_batches())
