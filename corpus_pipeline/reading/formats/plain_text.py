"""Plain text: a document for each file, line or paragraph, or between separators."""

import codecs
import os
import re
from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.packing import packed
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.reading.formats.batches import CUT, WARNING, Batch, Problem, invalid_encoding
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.formats.utf8_kernel import invalid_documents, scan_text
from corpus_pipeline.reading.sources.files import SourceFile, Unreadable, stamp_of
from corpus_pipeline.reading.sources.signatures import check_head

_IS_SPACE = np.array([bytes([byte]).isspace() for byte in range(256)])
_STRAY_CR = (
    "a carriage return (CR) inside a line was read as a line end, so there are more documents than "
    "`wc -l` counts. To keep such lines whole, set newlines: keep."
)


def text_boundary(options: ReadOptions) -> blocks.Boundary:
    if options.separator:
        return blocks.after_separator(_separator(options), options.newlines == "lf")
    by_line = {"line": blocks.line_end, "paragraph": blocks.blank_line}
    return by_line.get(options.document_per)


def read_text(block: blocks.Block, options: ReadOptions) -> Batch:
    data, problems = block.data, []
    if options.newlines == "lf" and b"\r" in data:
        stray = options.document_per == "line" and b"\n" in data and re.search(rb"\r(?!\n)", data)
        if stray:
            problems.append(Problem(WARNING, _STRAY_CR, line=data.count(b"\n", 0, stray.end()) + 1))
        data = _with_lf(data)
    is_valid, line_count = scan_text(data)
    texts, lines = _documents(data, options)
    bad = {} if is_valid else invalid_documents(texts)
    for index, offset in bad.items():
        lines[index] += data.count(b"\n", texts.starts[index], texts.starts[index] + offset)
    if block.mid_document and len(texts):
        problems.append(Problem(CUT, ""))
    batch = Batch(packed(texts) if len(texts) > 1000 else texts, lines, line_ends=line_count)
    batch = batch.without(dict.fromkeys(bad, invalid_encoding(options.encoding)))
    return batch._replace(problems=[*problems, *batch.problems])


def read_small_files(files: Sequence[SourceFile], options: ReadOptions) -> Batch | None:
    """Read several plain files that are a document each. Returns None if any is unusual.

    Making a batch for each would take longer than reading it.
    """
    if not options.whole_files or options.encoding != "utf-8" or options.keep_fields:
        return None
    documents = []
    for file in files:
        if file.format != "text" or file.compression or file.remote:
            return None
        try:
            data, stamp = _read_at_once(file)
            check_head(data, "text", "utf-8")
        except (OSError, Unreadable):
            return None
        if len(data) != file.size or stamp != file.stamp:
            return None
        data = data.removeprefix(codecs.BOM_UTF8)
        documents.append(_with_lf(data) if options.newlines == "lf" else data)
    texts, indices = Texts.of_bytes(documents), np.arange(len(files))
    return None if invalid_documents(texts) else Batch(texts, np.ones_like(indices), files=indices)


def _read_at_once(file: SourceFile) -> tuple[bytes, str]:
    """Return a file's bytes and stamp, in fewer system calls than `open` makes."""
    descriptor = os.open(file.location, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        return os.read(descriptor, file.size + 1), stamp_of(os.fstat(descriptor))
    finally:
        os.close(descriptor)


def _with_lf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _separator(options: ReadOptions) -> bytes:
    separator = (options.separator or "").encode()
    return _with_lf(separator) if options.newlines == "lf" else separator


def _documents(data: bytes, options: ReadOptions) -> tuple[Texts, NDArray[np.int64]]:
    """Return the documents, and the line where each begins."""
    if options.whole_files:
        return Texts.of_bytes([data]), np.ones(1, np.int64)
    array = np.frombuffer(data, np.uint8)
    line_ends = np.flatnonzero(array == 10)
    gap_starts, gap_ends = line_ends, line_ends + 1
    if options.separator:
        spans = (match.span() for match in re.finditer(re.escape(_separator(options)), data))
        gap_starts, gap_ends = np.fromiter(chain.from_iterable(spans), np.int64).reshape(-1, 2).T
    parts = Texts(array, np.append(0, gap_ends), np.append(gap_starts, len(data)))
    not_blank = _not_blank(parts, data)
    if options.document_per == "paragraph":
        steps = np.diff(not_blank.astype(np.int8), prepend=0, append=0)
        texts = Texts(array, parts.starts[steps[:-1] == 1], parts.ends[steps[1:] == -1])
    else:
        texts = parts.take(not_blank)
    return texts, np.searchsorted(line_ends, texts.starts) + 1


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
