"""Plain text: a document for each file, line or paragraph, or between separators."""

import codecs
import os
import re
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.reading.formats.batches import (
    CUT,
    KERNEL_BYTES,
    WARNING,
    Batch,
    Problem,
    invalid_documents,
    invalid_encoding,
)
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.sources.files import SourceFile, stamp_of
from corpus_pipeline.reading.sources.signatures import mismatch

_ZERO, _ONE = np.zeros(1, np.int64), np.ones(1, np.int64)
_IS_SPACE = np.array([bytes([byte]).isspace() for byte in range(256)])
_STRAY_CR = Problem(
    WARNING,
    "a carriage return (CR) inside a line was read as a line end, so there are more documents than "
    "`wc -l` counts. To keep such lines whole, set newlines: keep.",
)


def text_boundary(options: ReadOptions) -> blocks.Boundary:
    if options.separator:
        return blocks.after_separator(_separator(options), options.newlines == "lf")
    by_line = {"line": blocks.line_end, "paragraph": blocks.blank_line}
    return by_line.get(options.document_per, blocks.no_boundary)


def read_text(block: blocks.Block, options: ReadOptions) -> Batch:
    data, problems = block.data, []
    if options.newlines == "lf" and b"\r" in data:
        data = data.replace(b"\r\n", b"\n")
        if options.document_per == "line" and (at := data.find(b"\r")) >= 0 and b"\n" in data:
            problems.append(_STRAY_CR.at(data.count(b"\n", 0, at) + 1, 0))
        data = data.replace(b"\r", b"\n")
    array = np.frombuffer(data, np.uint8)
    if large := len(data) >= KERNEL_BYTES:
        from corpus_pipeline.reading.formats.utf8_kernel import packed, scan_text
    known_valid, line_count = scan_text(data) if large else (False, data.count(b"\n"))
    if options.whole_files:
        texts, lines = Texts(array, _ZERO, np.array([len(data)], np.int64)), _ONE.copy()
    else:
        line_ends = np.flatnonzero(array == 10)
        texts = _documents(data, line_ends, options)
        lines = np.searchsorted(line_ends, texts.starts) + 1
    bad = {}
    for index, offset in () if known_valid else invalid_documents(texts, options.skip_bad_records):
        lines[index] += data.count(b"\n", texts.starts[index], offset)
        bad[index] = invalid_encoding(options.encoding)
    texts = packed(texts) if large and len(texts) > 1 else texts
    if block.mid_document and len(texts):
        problems.append(Problem(CUT, ""))
    batch = Batch(texts, lines, line_ends=line_count).without(bad)
    return batch._replace(problems=[*problems, *batch.problems])


def read_small_file(file: SourceFile, options: ReadOptions) -> Batch | None:
    """Read a small, valid file that is one document. Returns None for any other.

    It makes a third of the system calls, which dominate in a folder of 100,000 files.
    """
    whole = options.whole_files and options.encoding == "utf-8"
    if not whole or file.format != "text" or file.size > 1 << 16 or file.compression or file.remote:
        return None
    try:
        descriptor = os.open(file.location, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            data, status = os.read(descriptor, file.size + 1), os.fstat(descriptor)
        finally:
            os.close(descriptor)
        data.decode()
    except (OSError, UnicodeDecodeError):
        return None
    if len(data) != file.size or stamp_of(status) != file.stamp or mismatch(data, "text", "utf-8"):
        return None
    data = (_with_lf(data) if options.newlines == "lf" else data).removeprefix(codecs.BOM_UTF8)
    return Batch(Texts.of_bytes([data]), _ONE)


def _with_lf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _separator(options: ReadOptions) -> bytes:
    separator = (options.separator or "").encode()
    return _with_lf(separator) if options.newlines == "lf" else separator


def _documents(data: bytes, line_ends: NDArray[np.int64], options: ReadOptions) -> Texts:
    if options.separator:
        spans = (match.span() for match in re.finditer(re.escape(_separator(options)), data))
        gaps = np.fromiter(chain.from_iterable(spans), np.int64)
        gap_starts, gap_ends = gaps[0::2], gaps[1::2]
    else:
        gap_starts, gap_ends = line_ends, line_ends + 1
    array = np.frombuffer(data, np.uint8)
    parts = Texts(array, np.append(0, gap_ends), np.append(gap_starts, len(data)))
    not_blank = _not_blank(parts, data)
    if options.document_per != "paragraph":
        return parts.take(not_blank)
    steps = np.diff(not_blank.astype(np.int8), prepend=0, append=0)
    return Texts(array, parts.starts[steps[:-1] == 1], parts.ends[steps[1:] == -1])


def _not_blank(parts: Texts, data: bytes) -> NDArray[np.bool_]:
    """Return which parts hold more than ASCII white space."""
    not_blank = parts.sizes > 0
    which = np.flatnonzero(not_blank)
    starts, ends = parts.starts[which], parts.ends[which]
    doubtful = np.ones(len(which), np.bool_)
    for places in (starts, ends - 1, (starts + ends) // 2):
        doubtful &= _IS_SPACE[parts.data[places]]
    spans = zip(starts[doubtful].tolist(), ends[doubtful].tolist(), strict=True)
    not_blank[which[doubtful]] = [not data[start:end].isspace() for start, end in spans]
    return not_blank
