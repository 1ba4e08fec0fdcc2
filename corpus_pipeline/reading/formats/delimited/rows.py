"""CSV and TSV, as programs and spreadsheets write them."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice, tee

from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.reading.formats import kept_values as kinds
from corpus_pipeline.reading.formats.batches import (
    WARNING,
    Problem,
    Record,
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
_LITERAL = f"a row with a stray quote was read literally, unlike other quoted rows. {_NO_QUOTING}."
_SHORT = "a row has too few cells, so its text may be a fragment. Quote text with a line break."
_REPEATED_HEADER = "a row repeats the header, as in joined files, and was skipped."
_EMPTY = "a row has no text, and is an empty document. If it holds totals or units, remove it."
_LOST_ZERO = (
    "a cell of {!r} ends in a zero that is lost if the column holds only numbers (1.10 becomes "
    "1.1). To keep such values as text, save the table as JSON Lines."
)


def parse_table(
    chunks: Iterator[bytes], usual_delimiter: str, options: ReadOptions
) -> Iterator[tuple[int, Record | Problem]]:
    """Yield each row's line, with its record or a problem."""
    lines = _lines(chunks)
    head = list(islice(lines, HEADER_LINES))
    if not any(line.strip() for line in head):
        return
    header = find_header(head, usual_delimiter, options)
    if header.warning:
        yield header.line, Problem(WARNING, header.warning)
    header_lines, width = head[: header.line][-1:], len(header.names)
    text, kept = header.columns(options.text_fields), header.columns(options.keep_fields)
    # Spreadsheets add empty cells at the end.
    named_width = max(index for index, name in enumerate(header.names, 1) if name)
    needs_quotes = '"' in "".join(header_lines)  # whether quoting: none is ruled out by now
    for line, row, source in _rows(chain(head[header.line :], lines), header):
        if isinstance(row, Problem):
            yield line, row
        elif width > 1 and source == header_lines:
            yield line, Problem(WARNING, _REPEATED_HEADER)
        elif any(map(str.strip, row)) or (len(row) == width == 1 and not source[0].isspace()):
            if not options.quoting and (len(source) > 1 or not needs_quotes):
                if problem := _second_reading(row, source, header, text):
                    raise Unreadable(f"{problem}. {_CHOOSE}.", line)
                needs_quotes = needs_quotes or ('"' in source[0] and not _fit(source, header))
            if len(row) > width and any(map(str.strip, row[width:])):
                problem = f"the row has {len(row)} cells and the table has {width}"
                remedy = f"Quote text with {header.dialect.delimiter!r}"
                yield line, _broken(problem, remedy, source, header)
                continue
            yield line, (record := _record(row, text, kept, options))
            if not isinstance(record, Record):
                continue
            if len(row) < named_width or not record.text:
                yield line, Problem(WARNING, _SHORT if record.text else _EMPTY)
            for index, (_, cell) in enumerate(record.values):
                if _TRAILING_ZERO.fullmatch(cell):
                    yield line, Problem(WARNING, _LOST_ZERO.format(options.keep_fields[index]))


def _lines(chunks: Iterator[bytes]) -> Iterator[str]:
    """Yield the lines, each with its LF, CRLF or CR."""
    count = 0
    try:
        for data, _ in blocks.stream_blocks(chunks, blocks.line_end):
            for line in io.TextIOWrapper(io.BytesIO(data), "utf-8", "surrogateescape", newline=""):
                count += 1
                yield line
    except Unreadable as error:
        raise Unreadable(str(error), error.line and error.line + count) from None


def _rows(
    lines: Iterator[str], header: Header
) -> Iterator[tuple[int, list[str] | Problem, list[str]]]:
    """Yield each row's line number, its cells or what is wrong with it, and its lines.

    `csv` reads ahead in a copy of `lines`, so after a stray quote it can start again at any line.
    """
    csv.field_size_limit(blocks.MAX_RECORD_BYTES)
    dialect, number = header.dialect, header.line + 1
    while True:
        lines, ahead = tee(lines)
        reader, first = dialect.rows(ahead, strict=True), number
        try:
            for row in reader:
                yield number, row, list(islice(lines, first + reader.line_num - number))
                number = first + reader.line_num
            return
        except csv.Error as error:
            if "field limit" in str(error):
                raise Unreadable(blocks.too_large("row"), number) from None
            problem = f"a quoted cell is not closed where it should be ({error})"
        source = [next(lines)]
        if dialect.delimiter == "\t" and not dialect.quoting:  # most TSV has no quoting at all
            yield number, source[0].rstrip("\r\n").split("\t"), source
            yield number, Problem(WARNING, _LITERAL), source
        else:
            lines, ahead = tee(lines)
            source += islice(lines, _rest_of_broken_row(source[0], ahead, dialect.delimiter))
            problem += f", in a row of {len(source)} lines" if len(source) > 1 else ""
            remedy = "Double each quote inside a quoted cell, or set quoting: none"
            yield number, _broken(problem, remedy, source, header), source
        number += len(source)


def _rest_of_broken_row(first: str, lines: Iterator[str], delimiter: str) -> int:
    """Count a row's further lines, up to a closing quote. An opening one means none."""
    delimiter = re.escape(delimiter)
    ends_cell = re.compile(rf'(?<!{delimiter})"({delimiter}[^"]*|\s*)$')
    if ends_cell.search(first.replace('\\"', "")):
        return 0
    for count, line in enumerate(islice(lines, _MAX_BROKEN_LINES), 1):
        line = line.replace('\\"', "")
        if line.count('"') % 2:
            unpaired = re.sub(rf'{delimiter}"[^"]*"(?={delimiter}|\s*$)', "", line)
            if ends_cell.search(unpaired):
                return count
            if re.search(rf'(^|{delimiter})"', unpaired):
                break
    return 0


def _broken(problem: str, remedy: str, source: list[str], header: Header) -> Problem:
    is_escaped = not header.dialect.quoting and '\\"' in "".join(source)
    return Problem("broken_row", problem, _BACKSLASH if is_escaped else remedy)


def _record(
    row: list[str], text: list[int | None], kept: list[int | None], options: ReadOptions
) -> Record | Problem:
    """Make a row's record, given the column of each text field and kept field that it has."""
    try:
        if options.one_field and (column := text[0]) is not None and column < len(row):
            return Record(row[column].encode(), bool(row[column]))
        strings = [row[index : index + 1] if index is not None else [] for index in text]
        if not any(strings):
            return Problem("missing_text", f"the row ends before the {options.text_names} column")
        return record_of(strings, [_kept(row, index) for index in kept], options)
    except UnicodeEncodeError:
        return invalid_encoding(options.encoding)


def _kept(row: list[str], index: int | None) -> kinds.Value:
    if index is None:
        return kinds.MISSING, b""
    return kinds.cell(row[index] if index < len(row) else "")


def _second_reading(
    row: list[str], source: list[str], header: Header, text_columns: list[int | None]
) -> str | None:
    """Say how a row would differ if its quotes were ordinary characters, if that is plausible."""
    if len(source) > 1:
        holds_delimiter = any(header.dialect.delimiter in cell for cell in row)
        if not ((holds_delimiter or len(header.names) == 1) and _fit(source[:1], header)):
            return None
        lines = [line for line in source if not line.isspace()]
        like_rows = sum(_looks_like_a_row(line, header) for line in lines[1:])
        if 2 * like_rows >= len(lines) and '""' not in "".join(lines):
            return "a quoted cell runs over lines that look like rows, as after a stray quote"
    elif header.dialect.delimiter == "\t" and '"' in source[0]:
        cells = source[0].rstrip("\r\n").split("\t")
        texts = (row[index] for index in text_columns if index is not None and index < len(row))
        if any(text and '"' not in text and f'"{text}"' in cells for text in texts):
            return "a text is in quotes that it does not need, so they may be part of it"
    return None


def _fit(lines: list[str], header: Header) -> bool:
    """Whether each line would have a row's cells if quotes were ordinary characters."""
    delimiter, width = header.dialect.delimiter, len(header.names)
    return all(line.isspace() or line.count(delimiter) + 1 == width for line in lines)


def _looks_like_a_row(line: str, header: Header) -> bool:
    """Whether a line inside a quoted cell has a row's cells. Prose and indented code do not."""
    (delimiter, _, spaced), width = header.dialect, len(header.names)
    if line.count(delimiter) + 1 != width or line[0].isspace():
        return False
    return delimiter == "\t" or (width > 1 and (f"{delimiter} " in line) == spaced)
