"""Telling from its first bytes that a file is not what its name or `format` says."""

import codecs
import re

from corpus_pipeline.reading.sources.files import Unreadable

HEAD_BYTES = 512

_UNPACK = "Unpack it, and read the folder"
_CONVERT = "Extract its text first, to JSON Lines for example"

# The format or compression that each signature is right for, what it is, and the remedy.
_SIGNATURES = [
    (rb"version https://git-lfs\S+\r?\noid ", "", "a Git LFS pointer", "Run `git lfs pull`"),
    (rb"(?:[./]*/\.git)?/annex/objects/", "", "a git-annex pointer", "Run `git annex get`"),
    (rb".{257}ustar(?:\x0000|  \x00)", "", "a tar archive", _UNPACK),
    (rb"PK\x03\x04", "", "a zip archive or an Office file", f"{_UNPACK}, or save it as CSV"),
    (rb"7z\xbc\xaf\x27\x1c", "", "a 7z archive", _UNPACK),
    (rb"Rar!\x1a\x07", "", "a RAR archive", _UNPACK),
    (rb"WARC/\d\.\d+\r?\n(?:WARC|Content)-", "", "a web crawl (WARC or WET)", _CONVERT),
    (rb"%PDF-\d\.\d[\r\n ]", "", "a PDF", _CONVERT),
    (rb"SQLite format 3\x00", "", "an SQLite database", _CONVERT),
    (rb"\xd0\xcf\x11\xe0\xa1\xb1", "", "an Office file", _CONVERT),
    (rb"\x04\x22\x4d\x18", "", "LZ4 data", "Decompress it"),
    (rb"\x1f\x8b\x08", "gzip", "gzip data", "Make its name end in .gz, or decompress it"),
    (rb"\x28\xb5\x2f\xfd", "zstd", "zstd data", "Make its name end in .zst, or decompress it"),
    (rb"BZh\d1AY&SY", "bzip2", "bzip2 data", "Make its name end in .bz2, or decompress it"),
    (rb"\xfd7zXZ\x00", "xz", "xz data", "Make its name end in .xz, or decompress it"),
    (rb"PAR1\x15", "parquet", "Parquet", "Set format: parquet"),
    (rb"ARROW1\x00|\xff{4}..\x00\x00\x10\x00", "arrow", "Arrow", "Set format: arrow"),
    (rb"\s*<(?i:!doctype html|html[ >])", "text", "a web page", "Check its URL and your login"),
]
_ANY = re.compile(b"|".join(b"(%b)" % row[0] for row in _SIGNATURES), re.DOTALL)
_BYTE_ORDER_MARKS = [
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
    ((codecs.BOM_UTF8,), "utf-8"),
]


def check_head(head: bytes, expected: str | None, encoding: str | None = None) -> None:
    """Raise if the first bytes contradict the format, the compression or the encoding."""
    if (match := _ANY.match(head)) and match.lastindex:
        _, right_for, what, remedy = _SIGNATURES[match.lastindex - 1]
        if right_for != expected:
            raise Unreadable(f"the file is {what}, not {expected}. {remedy}.")
    if not encoding:
        return
    found = next((name for mark, name in _BYTE_ORDER_MARKS if head.startswith(mark)), None)
    # Without its mark, UTF-16 is often valid UTF-8, but each space and digit has a zero byte.
    even, odd = (head[start:HEAD_BYTES:2].count(0) for start in (0, 1))
    if not found and max(even, odd) >= max(4, len(head[:HEAD_BYTES]) / 25, 9 * min(even, odd)):
        found = "utf-16-be" if even > odd else "utf-16-le"
    if found and not encoding.startswith(found.removesuffix("-be").removesuffix("-le")):
        raise Unreadable(f"the file's first bytes are those of {found}. Set encoding: {found}.")
