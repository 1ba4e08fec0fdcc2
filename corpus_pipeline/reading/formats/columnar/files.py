"""Parquet and Arrow files, decoded in steps of some megabytes."""

import tempfile
from collections.abc import Generator, Iterator
from typing import Any, BinaryIO, cast

import pyarrow as pa

from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.reading.formats.batches import Batch, quoted_names
from corpus_pipeline.reading.formats.columnar.columns import LIST_TYPES, read_table
from corpus_pipeline.reading.formats.json.records import keys_of
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.sources.files import SourceFile, Unreadable
from corpus_pipeline.reading.sources.signatures import HEAD_BYTES, check_head
from corpus_pipeline.reading.sources.streams import CHUNK_BYTES, raw_chunks, read_at

_MIN_ROWS, _MAX_ROWS = 32, 65536  # decoded in one step


def read_columnar(
    stream: BinaryIO, file: SourceFile, groups: range | None, options: ReadOptions
) -> Iterator[Batch]:
    """Yield the batches of a file, or of some row groups. A row's number serves as its line."""
    # In a name such as `a.parquet.gz`, the suffix often means the codec inside the file.
    if file.compression and stream.read(4) not in (b"PAR1", b"ARRO", b"\xff" * 4):
        with tempfile.TemporaryFile() as plain:  # both formats need to seek
            stream.seek(0)
            plain.writelines(raw_chunks(stream, file))
            yield from read_columnar(cast(BinaryIO, plain), file._replace(name=""), groups, options)
        return
    try:
        if file.format == "parquet":
            yield from _read_parquet(stream, file.remote, groups, options)
        else:
            yield from _read_arrow(stream, options)
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        check_head(read_at(stream, 0, HEAD_BYTES), file.format)
        problem = (
            f"the file is cut off, damaged or not {file.format} ({str(error).strip()[:200]!r})"
        )
        raise Unreadable(f"{problem}. Fetch it again, or set format.") from None


def _read_parquet(
    stream: BinaryIO, is_remote: bool, groups: range | None, options: ReadOptions
) -> Iterator[Batch]:
    import pyarrow.parquet as pq

    # With a buffer, a huge row group is read a page at a time. A large one only saves requests.
    buffer_size = 8 * CHUNK_BYTES if is_remote else 1 << 16
    file = pq.ParquetFile(stream, buffer_size=buffer_size, pre_buffer=False)
    leaves = {column.path for column in file.schema}  # these can be decoded without their siblings
    used = _used_columns(file.schema_arrow, options)
    columns = list({field if field in leaves else used[field]: None for field in used})
    groups, step = groups or range(file.num_row_groups), _MIN_ROWS
    row = 1 + sum(file.metadata.row_group(i).num_rows for i in range(groups.start))
    for group in groups:  # pyarrow cannot join the nested dictionaries of two groups
        stored = file.metadata.row_group(group)
        most = _rows_for_a_block(stored.num_rows, stored.total_byte_size)
        for table in file.iter_batches(min(step, most), [group], columns, use_threads=False):
            step = yield from _read_step(table, row, options)
            file.reader.set_batch_size(min(step, most))
            row += table.num_rows


def _read_arrow(stream: BinaryIO, options: ReadOptions) -> Iterator[Batch]:
    """Read the file format (Feather 2), or the stream format that `datasets` saves."""
    is_file = read_at(stream, 0, 6) == b"ARROW1"
    stream.seek(0)
    reader = pa.ipc.open_file(stream) if is_file else pa.ipc.open_stream(stream)
    columns = list(dict.fromkeys(_used_columns(reader.schema, options).values()))
    row, step = 1, _MIN_ROWS
    for whole in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
        rest = whole.select(columns)
        while rest.num_rows:
            table, rest = rest[:step], rest[step:]
            step = yield from _read_step(table, row, options)
            row += table.num_rows


def _read_step(table: pa.RecordBatch, row: int, options: ReadOptions) -> Generator[Batch, Any, int]:
    """Yield a table's batches, and return how many rows to decode next.

    Only decoding shows a row's size, since a dictionary hides it from the file's metadata. Steps
    grow slowly, since the first rows may be untypical.
    """
    size = 0
    for batch in read_table(table, row, options):
        if (long := batch.texts.sizes > blocks.MAX_RECORD_BYTES).any():
            raise Unreadable(blocks.too_large("text"), int(batch.lines[long][0]))
        size += batch.bytes
        yield batch
    growth = 8 if table.num_rows <= _MIN_ROWS else 16
    return min(_rows_for_a_block(table.num_rows, size), max(growth * table.num_rows, _MIN_ROWS))


def _rows_for_a_block(rows: int, size: int) -> int:
    """Return how many such rows make a table that becomes a shard without being copied."""
    return max(min(blocks.BLOCK_BYTES * rows // max(size, 1), _MAX_ROWS), _MIN_ROWS)


def _used_columns(schema: pa.Schema, options: ReadOptions) -> dict[str, str]:
    """Map each field of the options to the column that it is in. Raises if none holds the text."""
    paths = list(_paths(pa.struct(schema), ""))
    pairs = ((f"{field}.", f"{path}.") for field in options.text_fields for path in paths)
    if not any(field.startswith(path) or path.startswith(field) for field, path in pairs):
        there = f"there are {quoted_names(paths)}"
        raise Unreadable(f"there is no {options.text_names} column ({there}). Set text_field.")
    tops = {f: keys_of(f, schema.names)[0] for f in (*options.text_fields, *options.keep_fields)}
    if twice := [name for name in tops.values() if schema.names.count(name) > 1]:
        raise Unreadable(f"several columns are called {twice[0]!r}. Rename one.")
    return {field: name for field, name in tops.items() if name in schema.names}


def _paths(kind: pa.DataType, path: str) -> Iterator[str]:
    """Yield the path to each value that structs and lists lead to."""
    if type(kind) in LIST_TYPES:
        yield from _paths(kind.value_type, path)
    elif pa.types.is_struct(kind):
        for field in kind:
            yield from _paths(field.type, f"{path}.{field.name}" if path else field.name)
    else:
        yield path
