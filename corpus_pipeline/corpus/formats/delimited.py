"""CSV and TSV, as programs and spreadsheets write them."""

import csv
import io
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from corpus_pipeline.corpus.formats import blocks
from corpus_pipeline.corpus.formats.batches import BadRecord, invalid_encoding
from corpus_pipeline.corpus.formats.json_records import quoted_names
from corpus_pipeline.corpus.formats.options import ReadOptions
from corpus_pipeline.corpus.sources.streams import Unreadable

HEADER_LINES = 30  # how far down a header is looked for


class _Header(NamedTuple):
    line: int
    delimiter: str
    column: int
    columns: int
    spaced: bool  # a space follows each delimiter


def delimited_records(
    chunks: Iterator[bytes], usual_delimiter: str, options: ReadOptions
) -> Iterator[tuple[int, bytes | BadRecord]]:
    csv.field_size_limit(max(csv.field_size_limit(), blocks.MAX_RECORD_BYTES + 1))
    lines = _lines(chunks)
    head = list(islice(lines, HEADER_LINES))
    if not any(line.strip() for line in head):
        return
    header = _find_header(head, usual_delimiter, options.text_field)
    for line, row in _rows(chain(head[header.line :], lines), header):
        if isinstance(row, BadRecord):
            yield line, row
        elif any(map(str.strip, row)) or len(row) == header.columns == 1:
            yield line, _document(row, header, options)


def _lines(chunks: Iterator[bytes]) -> Iterator[str]:
    number = 1
    try:
        for block in blocks.stream_blocks(chunks, blocks.line_end):
            data = io.BytesIO(block.data)
            for line in io.TextIOWrapper(data, "utf-8", "surrogateescape", newline=""):
                number += 1
                yield line
    except blocks.LongLine as error:
        raise Unreadable(str(error), number) from None


def _cells(line: str, delimiter: str) -> list[str]:
    rows = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in next(rows, [])]


def _find_header(head: list[str], usual_delimiter: str, field: str) -> _Header:
    """Find the first line with a cell that names the text's column. Lines above it are a title."""
    delimiters = dict.fromkeys([usual_delimiter, ",", ";", "\t", "|"])
    for number, line in enumerate(head, 1):
        for delimiter in delimiters:
            cells = _cells(line, delimiter)
            named = [i for i, cell in enumerate(cells) if cell == field]
            named = named or [i for i, cell in enumerate(cells) if cell.lower() == field.lower()]
            if len(named) > 1:
                raise Unreadable(f"{len(named)} columns are called {field!r}. Rename one.", number)
            if named:
                spaced = 0 < line.count(delimiter) == line.count(f"{delimiter} ")
                return _Header(number, delimiter, named[0], len(cells), spaced)
    first = next(line for line in head if line.strip())
    names = max((_cells(first, delimiter) for delimiter in delimiters), key=len)
    raise Unreadable(
        f"no column is called {field!r} (the first row has {quoted_names(names)}). "
        "Set text_field, or add a header row.",
        head.index(first) + 1,
    )


def _rows(lines: Iterator[str], header: _Header) -> Iterator[tuple[int, list[str] | BadRecord]]:
    """Rows with their first lines. After a stray quote, reading resumes on the next line."""
    again: deque[str] = deque()
    used: list[str] = []
    number = header.line + 1

    def feed() -> Iterator[str]:
        size = 0
        while line := again.popleft() if again else next(lines, ""):
            size = size + len(line) if used else len(line)
            if size > blocks.MAX_RECORD_BYTES:
                raise Unreadable(blocks.too_large("row"), number)
            used.append(line)
            yield line

    while True:
        try:
            for row in csv.reader(
                feed(), delimiter=header.delimiter, skipinitialspace=header.spaced, strict=True
            ):
                if row == [""] or used[0].strip(" \r\n"):
                    yield number, row
                number += len(used)
                used.clear()
            return
        except csv.Error as error:
            if header.delimiter == "\t":  # most TSV is written with no quoting at all
                yield number, used[0].rstrip("\r\n").split("\t")
            else:
                problem = f"a quoted cell is not closed where it should be ({error})"
                yield number, BadRecord("broken_row", problem, "Double each quote inside a cell")
            again.extendleft(reversed(used[1:]))
            used.clear()
            number += 1


def _document(row: list[str], header: _Header, options: ReadOptions) -> bytes | BadRecord:
    if any(map(str.strip, row[header.columns :])):
        problem = f"the row has {len(row)} cells and the header has {header.columns}"
        return BadRecord("broken_row", problem, f"Quote text that holds {header.delimiter!r}")
    if len(row) <= header.column:
        return BadRecord("missing_text", f"the row ends before the {options.text_field!r} column")
    try:
        return row[header.column].encode()
    except UnicodeEncodeError:
        return invalid_encoding(options.encoding)
