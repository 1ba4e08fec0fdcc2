"""JSON that spans lines: one array of records, or records one after another."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import Any

from corpus_pipeline.corpus.formats import blocks
from corpus_pipeline.corpus.formats.batches import BadRecord
from corpus_pipeline.corpus.formats.json_records import DECODER, TOO_DEEP, document_of, invalid_json
from corpus_pipeline.corpus.formats.options import ReadOptions
from corpus_pipeline.corpus.sources.streams import CHUNK_BYTES, Unreadable

_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_CANNOT_SKIP = "Fix the file: where JSON spans lines, the next record cannot be found."


def holds_lines(head: bytes) -> bool:
    """Whether a .json file with this head is JSON Lines, as many are."""
    first, _, rest = head.removeprefix(codecs.BOM_UTF8).lstrip().partition(b"\n")
    if b"\r{" in first or not first.startswith(b"{") or first.rstrip().endswith((b"{", b"[", b",")):
        return False
    return not rest or first.rstrip().endswith(b"}") or rest.startswith(b"{")


def json_records(
    chunks: Iterator[bytes], options: ReadOptions
) -> Iterator[tuple[int, bytes | BadRecord]]:
    cursor = _Cursor(codecs.iterdecode(chunks, "utf-8", "surrogateescape"))
    while cursor.peek():
        for line, record, source in _array(cursor) if cursor.take("[") else [cursor.value()]:
            if isinstance(record, str):  # an array of bare strings
                record = {options.text_field: record}
            yield line, document_of(record, source, options)


def _array(cursor: "_Cursor") -> Iterator[tuple[int, Any, str]]:
    while not cursor.take("]"):
        if not cursor.peek():
            raise Unreadable("the JSON array is cut off before its ]. Fetch it again.", cursor.line)
        yield cursor.value()
        if not cursor.take(",") and cursor.peek() not in ("]", ""):
            raise Unreadable(f"a comma or ] is missing. {_CANNOT_SKIP}", cursor.line)


class _Cursor:
    """A position in a stream of text. Only the current record is held in memory."""

    def __init__(self, chunks: Iterator[str]) -> None:
        self.chunks, self.text, self.at, self.line = chunks, "", 0, 1

    def _read_more(self) -> bool:
        """Doubles what is held, so that parsing a long record again and again stays linear."""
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
        """The next character after white space, or nothing at the end."""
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
        """The line, the value and the source of the record that starts here."""
        while True:
            try:
                value, end = DECODER.raw_decode(self.text, self.at)
            except RecursionError:
                raise Unreadable(f"{TOO_DEEP.problem}. {_CANNOT_SKIP}", self.line) from None
            except json.JSONDecodeError as error:
                self._read_more_or_fail(error)
                continue
            # A number that ends near the end of what is held may go on.
            if type(value) is not float or end + 3 < len(self.text) or not self._read_more():
                line, source = self.line, self.text[self.at : end]
                self._move(end)
                return line, value, source

    def _read_more_or_fail(self, error: json.JSONDecodeError) -> None:
        ran_out = error.msg.startswith("Unterminated") or error.pos + CHUNK_BYTES > len(self.text)
        if ran_out and len(self.text) - self.at > blocks.MAX_RECORD_BYTES:
            raise Unreadable(blocks.too_large("record"), self.line) from None
        if not (ran_out and self._read_more()):
            self._move(error.pos)
            raise Unreadable(f"{invalid_json(error).problem}. {_CANNOT_SKIP}", self.line) from None
