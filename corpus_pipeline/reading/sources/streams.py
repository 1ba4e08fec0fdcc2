"""A file's content as chunks of UTF-8: opened, decompressed and decoded."""

import bz2
import codecs
import io
import lzma
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.sources.files import SourceFile, Unreadable, changed, stamp_of
from corpus_pipeline.reading.sources.signatures import check_head

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CHUNK_BYTES = 1 << 20

# Bytes that cannot be decoded become a lone surrogate, so that only their own record is invalid.
codecs.register_error("corpus_pipeline.flag", lambda error: ("\udcff", getattr(error, "end", 0)))


@contextmanager
def opened(file: SourceFile) -> Iterator[BinaryIO]:
    """Open a file's raw bytes. On leaving, check that it is still the file that was listed."""
    if file.remote:
        from corpus_pipeline.reading.sources.download import Download

        with io.BufferedReader(Download(file), 1 << 16) as download:
            yield download
        return
    try:
        with open(file.location, "rb", buffering=0) as stream:
            yield stream
        if not is_unchanged(file):
            raise changed(file.location)
    except FileNotFoundError:
        raise changed(file.location) from None
    except OSError as error:
        raise InputError(f"{file.shown}: cannot read the file: {error.strerror}.") from None


def is_unchanged(file: SourceFile) -> bool:
    """Whether a local file is still the one that was listed. Each remote request checks itself."""
    try:
        return file.remote or stamp_of(os.stat(file.location)) == file.stamp
    except FileNotFoundError:
        return False


def read_at(stream: BinaryIO, offset: int, size: int) -> bytes:
    stream.seek(offset)
    return stream.read(size)


def raw_chunks(stream: BinaryIO, file: SourceFile) -> Iterator[bytes]:
    # Asking for a megabyte would cost a tiny file more than reading it does.
    size = min(max(file.size, 4096), CHUNK_BYTES) if file.size else CHUNK_BYTES
    size *= 8 if file.remote else 1  # each read may be a request
    chunks = iter(partial(stream.read, size), b"")
    return _decompressed(chunks, file.compression) if file.compression else chunks


def utf8_chunks(stream: BinaryIO, file: SourceFile, encoding: str) -> tuple[bytes, Iterator[bytes]]:
    """Return the first megabyte of the content, and all of it.

    It is UTF-8, which is invalid wherever the file breaks its own encoding.
    """
    head, chunks = _peek(raw_chunks(stream, file))
    check_head(head, file.format, encoding)
    return (head, chunks) if encoding == "utf-8" else _peek(_transcoded(chunks, encoding))


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    head = b""
    while len(head) < CHUNK_BYTES and (chunk := next(chunks, None)) is not None:
        head += chunk
    return head[:CHUNK_BYTES], chain([head], chunks)


def _transcoded(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    try:
        for text in codecs.iterdecode(chunks, encoding, "corpus_pipeline.flag"):
            yield text.encode(errors="surrogatepass")
    except UnicodeError as error:
        raise Unreadable(f"the file is not {encoding} ({error}). Check encoding.") from None


def _decompressor(compression: str) -> Any:
    match compression:
        case "gzip":
            return zlib.decompressobj(wbits=31)
        case "zstd":  # public dumps are often written with --long=31
            return zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: 31})
        case "bzip2":
            return bz2.BZ2Decompressor()
    return lzma.LZMADecompressor()


def _decompressed(chunks: Iterator[bytes], compression: str) -> Iterator[bytes]:
    """Decompress every member. (`bz2.open` and `lzma.open` stop quietly at a damaged one.)"""
    head, chunks = _peek(chunks)
    check_head(head, compression)
    small = (chunk[i : i + 2**17] for chunk in chunks for i in range(0, len(chunk), 2**17))
    member = _decompressor(compression)
    for data in chain(small, [b""]):
        full = False
        while data or full:
            if member.eof:
                if not (data := data.lstrip(b"\0")):  # padding, which gzip and xz allow
                    break
                member = _decompressor(compression)
            try:
                text = member.decompress(data, CHUNK_BYTES)
            except (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
                raise Unreadable(
                    f"the file is damaged, or is not {compression} data ({error}). "
                    "Fetch it again, or correct its suffix."
                ) from None
            yield text
            full = len(text) == CHUNK_BYTES
            data = member.unused_data if member.eof else getattr(member, "unconsumed_tail", b"")
    if not member.eof:
        raise Unreadable(f"the {compression} data is cut off before its end. Fetch it again.")
