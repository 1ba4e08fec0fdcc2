"""Parquet and Arrow. Only the text's column is decoded; a row's number serves as its line."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, cast

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corpus_pipeline.corpus.formats import blocks
from corpus_pipeline.corpus.formats.batches import BadRecord, Batch, invalid_documents, without
from corpus_pipeline.corpus.formats.json_records import null_text, quoted_names
from corpus_pipeline.corpus.formats.options import ReadOptions
from corpus_pipeline.corpus.sources.files import SourceFile
from corpus_pipeline.corpus.sources.streams import CHUNK_BYTES, Unreadable, raw_chunks
from corpus_pipeline.corpus.texts import Texts

_TEXT_TYPES = ("string", "large_string", "string_view", "binary", "large_binary", "binary_view")
_NOT_UTF8 = BadRecord("invalid_encoding", "the text is not valid UTF-8")


@contextmanager
def _as_format(name: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise Unreadable(
            f"the file is cut off, damaged or not {name} ({str(error).strip()[:200]!r}). "
            "Fetch it again, or set format."
        ) from None


def row_group_bytes(stream: BinaryIO) -> list[int]:
    with _as_format("Parquet"):
        metadata = pq.read_metadata(stream)
        return [metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups)]


def read_columnar(
    stream: BinaryIO, file: SourceFile, groups: range | None, options: ReadOptions
) -> Iterator[Batch]:
    if file.compression:  # both formats need to seek
        with tempfile.TemporaryFile() as plain:
            plain.writelines(raw_chunks(stream, file))
            plain.seek(0)
            yield from read_columnar(cast(BinaryIO, plain), file._replace(name=""), groups, options)
    elif file.format == "parquet":
        yield from _read_parquet(stream, groups, options)
    else:
        yield from _read_arrow(stream, options)


def _read_parquet(stream: BinaryIO, groups: range | None, options: ReadOptions) -> Iterator[Batch]:
    with _as_format("Parquet"):
        # With a buffer, a huge row group is read a page at a time.
        file = pq.ParquetFile(stream, buffer_size=8 * CHUNK_BYTES, pre_buffer=False)
        path = _path(file.schema_arrow, options.text_field)
        groups = groups or range(file.num_row_groups)
        row = 1 + sum(file.metadata.row_group(i).num_rows for i in range(groups.start))
        for index in groups:
            group = file.metadata.row_group(index)
            # A dictionary hides the text's size, so the number of rows is capped as well.
            rows = group.num_rows * blocks.BLOCK_BYTES // 4 // max(group.total_byte_size, 1)
            for table in file.iter_batches(
                min(max(rows, 1), 1024), [index], [".".join(path)], use_threads=False
            ):
                yield from _batches(_column(table, path), row, options)
                row += table.num_rows


def _read_arrow(stream: BinaryIO, options: ReadOptions) -> Iterator[Batch]:
    """Both the file format (Feather 2) and the stream format, which `datasets` saves."""
    with _as_format("Arrow"):
        is_file = stream.read(6) == b"ARROW1"
        stream.seek(0)
        reader = pa.ipc.open_file(stream) if is_file else pa.ipc.open_stream(stream)
        path = _path(reader.schema, options.text_field)
        row = 1
        for table in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
            yield from _batches(_column(table, path), row, options)
            row += table.num_rows


def _path(schema: Any, field: str) -> list[str]:
    path = [field] if field in schema.names else field.split(".")
    kind = pa.struct(list(schema))
    for name in path:
        if not pa.types.is_struct(kind) or kind.get_field_index(name) < 0:
            names = kind.names if pa.types.is_struct(kind) else schema.names
            raise Unreadable(
                f"there is no {field!r} column (there are {quoted_names(names)}). Set text_field."
            )
        kind = kind.field(name).type
    values = kind.value_type if pa.types.is_dictionary(kind) else kind
    if str(values) not in (*_TEXT_TYPES, "null"):
        raise Unreadable(f"the {field!r} column holds {str(kind)!r}, not strings. Set text_field.")
    return path


def _column(table: Any, path: list[str]) -> Any:
    column = table.column(path[0])
    for name in path[1:]:  # unlike `field`, `flatten` passes a null parent on to its children
        column = column.flatten()[column.type.get_field_index(name)]
    if pa.types.is_dictionary(column.type):
        column = column.dictionary.cast(pa.large_binary()).take(column.indices)
    column = column.cast(pa.large_binary())
    column.validate(full=True)
    return column


def _batches(column: Any, first_row: int, options: ReadOptions) -> Iterator[Batch]:
    """The column in slices of about a block."""
    if not len(column):
        return
    _, offset_buffer, data = column.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(column) + 1, 8 * column.offset)
    whole = np.frombuffer(memoryview(data or b"").toreadonly(), np.uint8)
    start = 0
    while start < len(column):
        stop = min(int(np.searchsorted(offsets, offsets[start] + blocks.BLOCK_BYTES)), len(column))
        own = offsets[start : stop + 1] - offsets[start]
        texts = Texts(whole[offsets[start] : offsets[stop]], own[:-1], own[1:])
        if texts.sizes[-1] > blocks.MAX_RECORD_BYTES:
            raise Unreadable(blocks.too_large("text"), first_row + stop - 1)
        yield _checked(column[start:stop], texts, first_row + start, options)
        start = stop


def _checked(column: Any, texts: Texts, first_row: int, options: ReadOptions) -> Batch:
    bad = {}
    try:
        column.view(pa.large_string()).validate(full=True)
    except pa.ArrowInvalid:
        bad = {index: _NOT_UTF8 for index, _ in invalid_documents(texts, options.skip_bad_records)}
    if column.null_count:
        nulls = np.flatnonzero(column.is_null().to_numpy(zero_copy_only=False))
        bad |= dict.fromkeys(nulls.tolist(), null_text(options.text_field))
    return without(Batch(texts, np.arange(first_row, first_row + len(texts))), bad)
