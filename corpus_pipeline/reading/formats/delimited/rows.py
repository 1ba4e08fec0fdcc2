"""CSV and TSV, as programs and spreadsheets write them."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice

from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.reading.formats import kept_values as kinds
from corpus_pipeline.reading.formats.batches import (
    WARNING,
    Batch,
    Problem,
    Record,
    collect,
    invalid_encoding,
    record_of,
)
from corpus_pipeline.reading.formats.delimited.header import HEADER_LINES, Header, find_header
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.sources.files import Unreadable

_MAX_BROKEN_LINES = 1000  # how far the end of a row with a stray quote is looked for
_TRAILING_ZERO = re.compile(rb"-?\d+\.\d+0")

_NO_QUOTING = "If quotes are ordinary characters in this file, set quoting: none"
_BACKSLASH = "If this file escapes quotes with a backslash, set quoting: backslash"
_CHOOSE = f"{_NO_QUOTING}; if they enclose cells, set quoting: double"
_CONFIRM = "Look for a stray quote there, or set quoting: double"
_SHORT = Problem(
    WARNING,
    "a row has fewer cells than the table has columns, so its text may be a fragment. "
    "Quote text that holds a line break.",
)
_REPEATED_HEADER = Problem(
    WARNING, "a row repeats the header, as in joined files, and was skipped."
)
_EMPTY = Problem(
    WARNING,
    "a row has no text, and is an empty document. If it holds totals or units, remove it.",
)


def read_delimited(
    chunks: Iterator[bytes], usual_delimiter: str, options: ReadOptions
) -> Iterator[Batch]:
    return collect(_records(chunks, usual_delimiter, options), options)


def _records(
    chunks: Iterator[bytes], usual_delimiter: str, options: ReadOptions
) -> Iterator[tuple[int, Record | Problem]]:
    csv.field_size_limit(max(csv.field_size_limit(), blocks.MAX_RECORD_BYTES + 1))
    lines = chain.from_iterable(_lines(chunks))
    head = list(islice(lines, HEADER_LINES))
    if not any(line.strip() for line in head):
        return
    header = find_header(head, usual_delimiter, options)
    if header.warning:
        yield header.line, Problem(WARNING, header.warning)
    header_lines = head[: header.line][-1:]
    needs_quotes = header.quoted  # whether a row so far could not be read with quoting: none
    for line, row, source in _Rows(chain(head[header.line :], lines), header, options):
        if not isinstance(row, list):
            yield line, row
        elif header.width > 1 and source == header_lines:
            yield line, _REPEATED_HEADER
        elif any(map(str.strip, row)) or len(row) == header.width == 1:
            if not options.quoting and (len(source) > 1 or not needs_quotes):
                problem = _second_reading(row, source, header)
                if problem:
                    raise Unreadable(f"{problem}. {_CONFIRM if needs_quotes else _CHOOSE}.", line)
                needs_quotes = needs_quotes or ('"' in source[0] and not _fit(source, header))
            yield line, (record := _record(row, source, header, options))
            if not isinstance(record, Record):
                continue
            if len(row) < header.named_width or not record.text:
                yield line, _SHORT if record.text else _EMPTY
            if options.keep_fields:
                yield from ((line, warning) for warning in _lost_zeros(record, options))


def _lines(chunks: Iterator[bytes]) -> Iterator[list[str]]:
    """Yield the lines a few at a time, which is faster than one by one."""
    number = 1
    try:
        for block in blocks.stream_blocks(chunks, blocks.line_end):
            text = io.TextIOWrapper(io.BytesIO(block.data), "utf-8", "surrogateescape", newline="")
            while lines := text.readlines(1 << 16):
                number += len(lines)
                yield lines
    except blocks.LongLine as error:
        raise Unreadable(str(error), number) from None


class _Rows:
    """Yields each row's line number, its cells or what is wrong with it, and its lines."""

    def __init__(self, lines: Iterator[str], header: Header, options: ReadOptions) -> None:
        self._lines, self._header, self._quoting = lines, header, options.quoting
        self._again: deque[str] = deque()  # lines that were read ahead
        self._used: list[str] = []  # the lines of the current row
        self._number = header.line + 1

    def __iter__(self) -> Iterator[tuple[int, list[str] | Problem, list[str]]]:
        while True:
            try:
                for row in self._header.dialect.rows(self._feed(), strict=True):
                    if row == [""] or self._used[0].strip(" \r\n"):
                        yield self._number, row, self._used
                    self._number, self._used = self._number + len(self._used), []
                return
            except csv.Error as error:
                first, *rest = self._used
                self._again.extendleft(reversed(rest))
                self._used = [first]
                yield from ((self._number, item, [first]) for item in self._recover(error, rest))
                self._number, self._used = self._number + len(self._used), []

    def _feed(self) -> Iterator[str]:
        size = 0
        while line := self._again.popleft() if self._again else next(self._lines, ""):
            size = size + len(line) if self._used else len(line)
            if size > blocks.MAX_RECORD_BYTES:
                raise Unreadable(blocks.too_large("row"), self._number)
            self._used.append(line)
            yield line

    def _recover(self, error: csv.Error, rest: list[str]) -> list[list[str] | Problem]:
        """Deal with a row that has a stray quote, so that reading can resume after it."""
        first = self._used[0]
        escaped = not self._quoting and any('\\"' in line for line in (first, *rest[-1:]))
        if self._header.dialect.delimiter == "\t" and not self._quoting:
            # Most TSV is written with no quoting at all.
            problem = "a row with a stray quote was read literally, unlike other quoted rows"
            warning = Problem(WARNING, f"{problem}. {_BACKSLASH if escaped else _NO_QUOTING}.")
            return [first.rstrip("\r\n").split("\t"), warning]
        self._used += [self._again.popleft() for _ in range(self._rest_of_broken_row(first))]
        span = f", in a row of {len(self._used)} lines" if len(self._used) > 1 else ""
        problem = f"a quoted cell is not closed where it should be ({error}){span}"
        remedy = "Double each quote inside a quoted cell, or set quoting: none"
        return [Problem("broken_row", problem, _BACKSLASH if escaped else remedy)]

    def _rest_of_broken_row(self, first: str) -> int:
        """Count the row's further lines, up to a closing quote. An opening one means none."""
        delimiter = re.escape(self._header.dialect.delimiter)
        ends_cell = re.compile(rf'(?<!{delimiter})"({delimiter}[^"]*|\s*)$')
        if ends_cell.search(first.replace('\\"', "")):
            return 0
        self._again += islice(self._lines, max(_MAX_BROKEN_LINES - len(self._again), 0))
        for count, line in enumerate(islice(self._again, _MAX_BROKEN_LINES), 1):
            line = line.replace('\\"', "")
            if line.count('"') % 2:
                unpaired = re.sub(rf'{delimiter}"[^"]*"(?={delimiter}|\s*$)', "", line)
                if ends_cell.search(unpaired):
                    return count
                if re.search(rf'(^|{delimiter})"', unpaired):
                    break
        return 0


def _record(
    row: list[str], source: list[str], header: Header, options: ReadOptions
) -> Record | Problem:
    if len(row) > header.width and any(map(str.strip, row[header.width :])):
        named = "columns names" if options.columns else "the header has"
        problem = f"the row has {len(row)} cells and {named} {header.width}"
        if not options.quoting and '\\"' in "".join(source):
            return Problem("broken_row", problem, _BACKSLASH)
        return Problem("broken_row", problem, f"Quote text with {header.dialect.delimiter!r}")
    try:
        if options.one_field and (column := header.text[0]) is not None and column < len(row):
            return Record(row[column].encode(), bool(row[column]))
        strings = [row[index : index + 1] if index is not None else [] for index in header.text]
        if not any(strings):
            return Problem("missing_text", f"the row ends before the {options.text_names} column")
        return record_of(strings, [_kept(row, index) for index in header.kept], options)
    except UnicodeEncodeError:
        return invalid_encoding(options.encoding)


def _kept(row: list[str], index: int | None) -> kinds.Value:
    if index is None:
        return kinds.MISSING, b""
    return kinds.cell(row[index] if index < len(row) else "")


def _lost_zeros(record: Record, options: ReadOptions) -> Iterator[Problem]:
    for name, (_, cell) in zip(options.keep_fields, record.values, strict=True):
        if _TRAILING_ZERO.fullmatch(cell):
            yield Problem(
                WARNING,
                f"a cell of {name!r} ends in a zero that is lost if the column holds only numbers "
                "(1.10 becomes 1.1). To keep such values as text, save the table as JSON Lines.",
            )


def _second_reading(row: list[str], source: list[str], header: Header) -> str | None:
    """Say how a row would differ if its quotes were ordinary characters, if that is plausible."""
    if len(source) > 1:
        holds_delimiter = any(header.dialect.delimiter in cell for cell in row)
        if not ((holds_delimiter or header.width == 1) and _fit(source[:1], header)):
            return None
        lines = [line for line in source if not line.isspace()]
        like_rows = sum(_looks_like_a_row(line, header) for line in lines[1:])
        if 2 * like_rows >= len(lines) and '""' not in "".join(lines):
            return "a quoted cell runs over lines that look like rows"
    elif header.dialect.delimiter == "\t" and '"' in source[0]:
        cells = source[0].rstrip("\r\n").split("\t")
        texts = (row[index] for index in header.text if index is not None and index < len(row))
        if any(text and '"' not in text and f'"{text}"' in cells for text in texts):
            return "a text is in quotes that it does not need, so they may be part of it"
    return None


def _fit(lines: list[str], header: Header) -> bool:
    """Whether each line would have a row's cells if quotes were ordinary characters."""
    delimiter = header.dialect.delimiter
    return all(line.isspace() or line.count(delimiter) + 1 == header.width for line in lines)


def _looks_like_a_row(line: str, header: Header) -> bool:
    """Whether a line inside a quoted cell has a row's cells. Prose and indented code do not."""
    delimiter, spaced = header.dialect.delimiter, header.dialect.spaced
    if line.count(delimiter) + 1 != header.width or line[0].isspace():
        return False
    return delimiter == "\t" or (header.width > 1 and (f"{delimiter} " in line) == spaced)
