"""JSON that spans lines: records in an array, one after another, or under `records_field`."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.reading.formats.advice import quoted_names
from corpus_pipeline.reading.formats.batches import Batch, Problem, Record, collect
from corpus_pipeline.reading.formats.json.records import (
    DECODER,
    MAX_DEPTH,
    TOO_DEEP,
    document_of,
    invalid_json,
)
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.sources.files import Unreadable
from corpus_pipeline.reading.sources.streams import CHUNK_BYTES

_SPACES = " \t\r\n\ufeff"
_SPACE = re.compile(f"[{_SPACES}]*")
_CANNOT_SKIP = "Fix the file: where JSON spans lines, the next record cannot be found."


def holds_lines(head: bytes) -> bool:
    """Whether a .json file with this head is JSON Lines, as many are."""
    first, _, rest = head.removeprefix(codecs.BOM_UTF8).lstrip().partition(b"\n")
    if b"\r{" in first or not first.startswith(b"{") or first.rstrip().endswith((b"{", b"[", b",")):
        return False
    return not rest or first.rstrip().endswith(b"}") or rest.startswith(b"{")


def read_values(chunks: Iterator[bytes], options: ReadOptions) -> Iterator[Batch]:
    return collect(_records(chunks, options), options)


def _records(
    chunks: Iterator[bytes], options: ReadOptions
) -> Iterator[tuple[int, Record | Problem]]:
    cursor = _Cursor(codecs.iterdecode(chunks, "utf-8", "surrogateescape"))
    while cursor.peek():
        for key in _seek_records(cursor, options.records_field):
            line, record, source = cursor.value()
            if isinstance(record, str):
                record = dict.fromkeys(options.text_fields[:1], record)
            if isinstance(record, list) and key:  # as in {"train": [...], "test": [...]}
                inner = f"{options.records_field}.{key}".lstrip(".")
                problem = "the record is a list, not an object"
                yield line, Problem("not_an_object", problem, f"Set records_field: {inner}")
            elif isinstance(record, list):
                problem = "the record is a list, not an object"
                yield line, Problem("not_an_object", problem, "Save each row with its field names")
            else:
                yield line, document_of(record, source, options)


def _seek_records(cursor: "_Cursor", field: str | None) -> Iterable[object]:
    """Stop at the start of each record in one top-level value. The caller reads the record."""
    if field is None:
        return _members(cursor) if cursor.peek() == "[" else [None]
    return _under(cursor, "" if field == "." else field, field)


def _under(cursor: "_Cursor", path: str, field: str, depth: int = 0) -> Iterator[object]:
    """Stop at each member of the list or mapping at `path`, which may pass through lists."""
    line, first = cursor.line, cursor.peek()
    if depth > MAX_DEPTH:
        raise Unreadable(f"{TOO_DEEP.message}. {_CANNOT_SKIP}", line)
    if not path:
        yield from _members(cursor) if first in ("[", "{") else [None]
    elif first == "[":
        for _ in _members(cursor):
            yield from _under(cursor, path, field, depth + 1)
    else:
        keys, found = [], False
        for key in _members(cursor) if first == "{" else ():
            if key == path or path.startswith(f"{key}."):
                found = True
                yield from _under(cursor, path[len(key) + 1 :], field, depth + 1)
            else:
                keys.append(key)
                _skip(cursor)
        if not found:
            there = (
                f"the object has {quoted_names(keys)}"
                if first == "{"
                else f"a value begins with {first!r}"
            )
            raise Unreadable(f"there is no {field!r} field ({there}). Check records_field.", line)


def _skip(cursor: "_Cursor") -> None:
    """Skip a value one member at a time, since it may be as large as the records."""
    for _ in _members(cursor) if cursor.peek() in ("[", "{") else [None]:
        cursor.value()


def _members(cursor: "_Cursor") -> Iterator[str]:
    """Stop at each value of an array or object, with its key if it has one."""
    is_object = cursor.take("{") or not cursor.take("[")
    kind, end = ("object", "}") if is_object else ("array", "]")
    while not cursor.take(end):
        if not cursor.peek():
            problem = f"the JSON {kind} is cut off before its {end}"
            raise Unreadable(f"{problem}. Fetch it again.", cursor.line)
        key = cursor.value()[1] if is_object else ""
        if is_object and not (isinstance(key, str) and cursor.take(":")):
            raise Unreadable(f"a key or its colon is missing. {_CANNOT_SKIP}", cursor.line)
        cursor.peek()
        yield key
        if not cursor.take(",") and cursor.peek() not in (end, ""):
            raise Unreadable(f"a comma or {end} is missing. {_CANNOT_SKIP}", cursor.line)


class _Cursor:
    """A position in a stream of text. Only the current record is held in memory."""

    def __init__(self, chunks: Iterator[str]) -> None:
        self.chunks, self.text, self.at, self.line = chunks, "", 0, 1

    def _read_more(self) -> bool:
        """Read as much again as is held, so that retrying a long record takes linear time."""
        held = len(self.text) - self.at
        parts, added = [self.text[self.at :]], 0
        while added <= min(held, blocks.MAX_RECORD_BYTES - held) and (
            chunk := next(self.chunks, "")
        ):
            parts.append(chunk)
            added += len(chunk)
        if added:
            self.text, self.at = "".join(parts), 0
        return added > 0

    def _move(self, to: int) -> None:
        self.line += self.text.count("\n", self.at, to)
        self.at = to

    def peek(self) -> str:
        """Return the next character after white space, or nothing at the end."""
        if (character := self.text[self.at : self.at + 1]) not in _SPACES:
            return character
        while True:
            if space := _SPACE.match(self.text, self.at):
                self._move(space.end())
            if self.at < len(self.text) or not self._read_more():
                return self.text[self.at : self.at + 1]

    def take(self, character: str) -> bool:
        found = self.peek() == character
        self.at += found
        return found

    def value(self) -> tuple[int, Any, str]:
        """Return the line, the value and the source of the record that starts here."""
        while True:
            try:
                value, end = DECODER.raw_decode(self.text, self.at)
            except RecursionError:
                raise Unreadable(f"{TOO_DEEP.message}. {_CANNOT_SKIP}", self.line) from None
            except json.JSONDecodeError as error:
                self._read_more_or_fail(error)
                continue
            # A number that ends near the end of what is held may go on.
            if type(value) is not bytes or end + 3 < len(self.text) or not self._read_more():
                line, source = self.line, self.text[self.at : end]
                self._move(end)
                return line, value, source

    def _read_more_or_fail(self, error: json.JSONDecodeError) -> None:
        ran_out = error.msg.startswith("Unterminated") or error.pos + CHUNK_BYTES > len(self.text)
        if ran_out and len(self.text) - self.at > blocks.MAX_RECORD_BYTES:
            raise Unreadable(blocks.too_large("record"), self.line) from None
        if not (ran_out and self._read_more()):
            self._move(error.pos)
            raise Unreadable(f"{invalid_json(error).message}. {_CANNOT_SKIP}", self.line) from None
