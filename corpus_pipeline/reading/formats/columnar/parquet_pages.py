"""Reading a Parquet column of strings whose pages are too large to decompress in memory.

Arrow's writer checks a page's size only after every 1,024 values, so 500 books of 1 MB become one
page of 500 MB, which its reader then holds once or twice. For such a column we decompress each page
into a temporary file, and read the values from there. Every other column is left to pyarrow.
"""

import io
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from tempfile import SpooledTemporaryFile
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corpus_pipeline.reading.sources.streams import CHUNK_BYTES

LARGE_PAGE_BYTES = 64 << 20

_CODECS = {"UNCOMPRESSED", "SNAPPY", "GZIP", "BROTLI", "ZSTD"}
_ENCODINGS = {"PLAIN", "RLE", "PLAIN_DICTIONARY", "RLE_DICTIONARY"}
_PLAIN = 0
# Field numbers of PageHeader in parquet.thrift.
_SIZE, _STORED_SIZE, _DATA_PAGE, _DICTIONARY_PAGE, _DATA_PAGE_V2 = 2, 3, 5, 7, 8
# What we use of each kind of page: its count of values, its encoding, and its levels' size.
_DETAILS = {_DICTIONARY_PAGE: (1,), _DATA_PAGE: (1, 2), _DATA_PAGE_V2: (1, 4, 5)}


class _Page(NamedTuple):
    header: dict[int, Any]
    start: int  # of its body, in the file


def large_column(
    stream: IO[bytes], metadata: pq.FileMetaData, group: int, name: str
) -> Iterator[bytes | None] | None:
    """The values of a top-level column in one row group, or None if pyarrow should read them."""
    row_group = metadata.row_group(group)
    is_local = isinstance(stream, (io.FileIO, io.BufferedRandom))  # each page costs a seek
    if row_group.total_byte_size < LARGE_PAGE_BYTES or not is_local:
        return None
    for index in range(row_group.num_columns):
        chunk, column = row_group.column(index), metadata.schema.column(index)
        if (
            column.name == column.path == name
            and column.physical_type == "BYTE_ARRAY"
            and not column.max_repetition_level
            and chunk.compression in _CODECS
            and _ENCODINGS.issuperset(chunk.encodings)
            and metadata.created_by.startswith("parquet-cpp")  # see `_snappy_chunks`
        ):
            pages = list(_pages(stream, chunk))
            if any(page.header[_SIZE] >= LARGE_PAGE_BYTES for page in pages):
                return _values(stream, pages, chunk.compression, column.max_definition_level > 0)
    return None


def next_array(values: Iterator[bytes | None], count: int) -> pa.Array:
    """Built from buffers, since `pa.array` would import pandas."""
    taken = list(islice(values, count))
    _require(len(taken) == count)
    valid = np.packbits([value is not None for value in taken], bitorder="little")
    offsets = np.cumsum([0, *(len(value or b"") for value in taken)], dtype=np.int64)
    buffers = map(pa.py_buffer, (valid, offsets, b"".join(filter(None, taken))))
    return pa.Array.from_buffers(pa.large_binary(), count, list(buffers))


def _pages(stream: IO[bytes], chunk: pq.ColumnChunkMetaData) -> Iterator[_Page]:
    at = chunk.dictionary_page_offset if chunk.has_dictionary_page else chunk.data_page_offset
    end = at + chunk.total_compressed_size
    while at < end:
        stream.seek(at)
        header = _thrift_struct(stream)
        _require_integers(header, _SIZE, _STORED_SIZE)
        for kind in header.keys() & _DETAILS.keys():
            _require_integers(header[kind], *_DETAILS[kind])
        yield _Page(header, at := stream.tell())
        at += header[_STORED_SIZE]


def _values(
    stream: IO[bytes], pages: list[_Page], codec: str, nullable: bool
) -> Iterator[bytes | None]:
    with ExitStack() as files:
        dictionary, body = (
            files.enter_context(SpooledTemporaryFile(8 * CHUNK_BYTES)) for _ in "ab"
        )
        offsets: list[int] = []  # of the dictionary's values
        for page in pages:
            if details := page.header.get(_DICTIONARY_PAGE):
                _decompress(stream, page, codec, dictionary)
                for _ in range(details[1]):
                    offsets.append(dictionary.tell())
                    _prefixed(dictionary)
                continue
            _decompress(stream, page, codec, body)
            if details := page.header.get(_DATA_PAGE_V2):
                count, encoding, levels = details[1], details[4], _exactly(body, details[5])
            else:
                _require(_DATA_PAGE in page.header)
                count, encoding = page.header[_DATA_PAGE][1], page.header[_DATA_PAGE][2]
                levels = _prefixed(body) if nullable else b""
            present = _run_lengths(io.BytesIO(levels), 1) if nullable else iter(lambda: 1, 0)
            width = 0 if encoding == _PLAIN else int.from_bytes(body.read(1))
            indices = _run_lengths(body, width)
            for is_present in islice(present, count):
                if is_present and encoding != _PLAIN:
                    _require((index := next(indices)) < len(offsets))
                    dictionary.seek(offsets[index])
                yield _prefixed(body if encoding == _PLAIN else dictionary) if is_present else None


def _decompress(stream: IO[bytes], page: _Page, codec: str, out: IO[bytes]) -> None:
    """Replace the content of `out` with a page's body. Version 2 does not compress its levels."""
    details = page.header.get(_DATA_PAGE_V2, {})
    levels, stored = details.get(5, 0), page.header[_STORED_SIZE]
    out.seek(0)
    out.truncate()
    stream.seek(page.start)
    out.write(_exactly(stream, levels))
    source = pa.PythonFile(stream, "r").get_stream(page.start + levels, stored - levels)
    if codec == "UNCOMPRESSED" or not details.get(7, True) or stored == levels:
        chunks = iter(lambda: source.read(CHUNK_BYTES), b"")
    elif codec == "SNAPPY":
        chunks = _snappy_chunks(source)
    else:
        plain = pa.CompressedInputStream(source, codec.lower())
        chunks = iter(lambda: plain.read(CHUNK_BYTES), b"")
    for chunk in chunks:
        out.write(chunk)
    _require(out.tell() == page.header[_SIZE])
    out.seek(0)


def _snappy_chunks(source: IO[bytes]) -> Iterator[bytes]:
    """Snappy cannot stream, but Google's compressor makes independent blocks of 64 KiB."""
    from corpus_pipeline.reading.formats.columnar.snappy_kernel import whole_blocks

    left, held = _varint(source), b""
    while left:
        held += (more := source.read(CHUNK_BYTES))
        used, size = whole_blocks(np.frombuffer(held, np.uint8)) if more else (len(held), left)
        _require(size <= min(left, 32 * used))
        prefix = bytes(size >> shift & 0x7F | 0x80 * (shift < 28) for shift in range(0, 35, 7))
        yield pa.decompress(prefix + held[:used], size, "snappy", asbytes=True)
        left, held = left - size, held[used:]


def _run_lengths(data: IO[bytes], width: int) -> Iterator[int]:
    """Decode Parquet's hybrid of run-length encoding and bit packing, without end."""
    while True:
        count, is_packed = divmod(_varint(data), 2)
        if is_packed:
            for _ in range(count):
                eight = int.from_bytes(_exactly(data, width), "little")
                yield from (eight >> width * i & (1 << width) - 1 for i in range(8))
        else:
            value = int.from_bytes(_exactly(data, (width + 7) // 8), "little")
            yield from (value for _ in range(count))


def _thrift_struct(stream: IO[bytes], depth: int = 0) -> dict[int, Any]:
    """Read a struct in Thrift's compact protocol, with the types that a page header has."""
    fields: dict[int, Any] = {}
    number = 0
    while byte := _exactly(stream, 1)[0]:
        step, kind = divmod(byte, 16)
        number += step
        _require(step > 0 and kind in (1, 2, 5, 6, 8, 12) and depth < 4)
        if kind == 12:
            fields[number] = _thrift_struct(stream, depth + 1)
        elif kind == 8:  # statistics, which we do not need
            stream.seek(_varint(stream), io.SEEK_CUR)
        else:  # true, false, or an integer in zigzag form; those that we use are not negative
            fields[number] = kind == 1 if kind < 3 else _varint(stream) >> 1
    return fields


def _varint(data: IO[bytes]) -> int:
    value = shift = 0
    while (byte := _exactly(data, 1)[0]) >= 0x80:
        value, shift = value | (byte & 0x7F) << shift, shift + 7
        _require(shift < 64)
    return value | byte << shift


def _prefixed(data: IO[bytes]) -> bytes:
    return _exactly(data, int.from_bytes(_exactly(data, 4), "little"))


def _exactly(data: IO[bytes], size: int) -> bytes:
    _require(len(content := data.read(size)) == size)
    return content


def _require_integers(struct: Any, *numbers: int) -> None:
    _require(isinstance(struct, dict) and all(type(struct.get(n)) is int for n in numbers))


def _require(condition: bool) -> None:
    if not condition:
        raise pa.ArrowInvalid("a page is not valid")
