"""JSON that spans lines: records in an array, one after another, or under `records_field`."""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.reading.formats.batches import Problem, Record, quoted_names
from corpus_pipeline.reading.formats.json.records import (
    DECODER,
    TOO_DEEP,
    document_of,
    invalid_json,
)
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.sources.files import Unreadable
from corpus_pipeline.reading.sources.streams import CHUNK_BYTES

_AHEAD = 1 << 15  # characters
_SPACES = " \t\r\n\ufeff"
_SPACE = re.compile(f"[{_SPACES}]*")
_CANNOT_SKIP = "Fix the file: where JSON spans lines, the next record cannot be found."


def holds_lines(head: bytes, format: str | None, options: ReadOptions) -> bool:
    """Whether a file with this head is read as JSON Lines, as many .json files are."""
    if options.records_field is not None or format != "json":
        return options.records_field is None and format == "jsonl"
    first, _, rest = head.removeprefix(codecs.BOM_UTF8).lstrip().partition(b"\n")
    if b"\r{" in first or not first.startswith(b"{") or first.rstrip().endswith((b"{", b"[", b",")):
        return False
    return not rest or first.rstrip().endswith(b"}") or rest.startswith(b"{")


def parse_values(
    chunks: Iterator[bytes], options: ReadOptions
) -> Iterator[tuple[int, Record | Problem]]:
    """Yield the line where each record begins, with its document or its problem."""
    cursor = _Cursor(codecs.iterdecode(chunks, "utf-8", "surrogateescape"))
    field = options.records_field
    try:
        while first := cursor.peek():
            is_record = field is None and first != "["
            for _ in [""] if is_record else _under(cursor, (field or "").strip(".")):
                line, record, source = cursor.value()
                if isinstance(record, str):
                    record = {options.text_fields[0]: record}
                yield line, document_of(record, source, options)
    except RecursionError:
        raise Unreadable(f"{TOO_DEEP.message}. {_CANNOT_SKIP}", cursor.line) from None


def _under(cursor: "_Cursor", path: str) -> Iterator[str]:
    """Stop at each member of the list or mapping at `path`, which may pass through lists.

    The caller reads the member.
    """
    line, first = cursor.line, cursor.peek()
    if not path:
        yield from _members(cursor) if first in ("[", "{") else [""]
        return
    keys, found = [], first == "["
    for key in _members(cursor) if first in ("[", "{") else ():
        if first == "[" or key == path or path.startswith(f"{key}."):
            found = True
            yield from _under(cursor, path if first == "[" else path[len(key) + 1 :])
        else:
            keys.append(key)
            for _ in _under(cursor, ""):  # a member at a time, since it may be as large as any
                cursor.value()
    if not found:
        problem = f"there is no {path!r} field (the value has {quoted_names(keys)})"
        raise Unreadable(f"{problem}. Check records_field.", line)


def _members(cursor: "_Cursor") -> Iterator[str]:
    """Stop at each value of an array or object, with its key if it has one."""
    is_object = cursor.take("{") or not cursor.take("[")
    end = "}" if is_object else "]"
    while not cursor.take(end):
        if not cursor.peek():
            raise Unreadable(f"the JSON is cut off before its {end}. Fetch it again.", cursor.line)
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
        count = 1 + max(min(held, blocks.MAX_RECORD_BYTES - held), 0) // CHUNK_BYTES
        if parts := list(islice(self.chunks, count)):
            self.text, self.at = "".join([self.text[self.at :], *parts]), 0
        return bool(parts)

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
        # Running out is slow, and a number that ran out would look complete.
        while len(self.text) - self.at < _AHEAD and self._read_more():
            pass
        while True:
            try:
                value, end = DECODER.raw_decode(self.text, self.at)
                break
            except json.JSONDecodeError as error:
                self._read_more_or_fail(error)
        line, source = self.line, self.text[self.at : end]
        self._move(end)
        return line, value, source

    def _read_more_or_fail(self, error: json.JSONDecodeError) -> None:
        ran_out = error.msg.startswith("Unterminated") or error.pos + _AHEAD > len(self.text)
        if ran_out and len(self.text) - self.at > blocks.MAX_RECORD_BYTES:
            raise Unreadable(blocks.too_large("record"), self.line) from None
        if not (ran_out and self._read_more()):
            self._move(error.pos)
            raise Unreadable(f"{invalid_json(error).message}. {_CANNOT_SKIP}", self.line) from None
