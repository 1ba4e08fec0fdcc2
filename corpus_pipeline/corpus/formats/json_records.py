"""What makes a JSON value a document. The compiled reader of JSON Lines defers to this."""

import json
from typing import Any

from corpus_pipeline.corpus.formats.batches import BadRecord, invalid_encoding
from corpus_pipeline.corpus.formats.options import ReadOptions
from corpus_pipeline.units import abridged

MAX_DEPTH = 200
TOO_DEEP = BadRecord("too_deep", f"the record nests deeper than {MAX_DEPTH} levels, the limit")

# No number is ever used, and `int` refuses long ones.
DECODER = json.JSONDecoder(parse_int=float)
_MISSING = object()
_TYPE_NAMES = {dict: "an object", list: "a list", float: "a number", bool: "true or false"}


def parse_line(line: bytes, options: ReadOptions) -> bytes | BadRecord | None:
    """The document on a line of JSON Lines, or None for a blank line."""
    # Files that were joined with `cat` keep their byte order marks.
    source = line.decode(errors="surrogateescape").removeprefix("\ufeff")
    try:
        record = DECODER.decode(source)
    except json.JSONDecodeError as error:
        return invalid_json(error) if source.strip() else None
    except RecursionError:
        return TOO_DEEP
    return document_of(record, source, options)


def invalid_json(error: json.JSONDecodeError) -> BadRecord:
    near = error.doc[error.pos : error.pos + 24]
    where = f"at {near!r}" if near.strip() else "at its end"
    problem = f"the record is not valid JSON ({error.msg.removesuffix(' at')} {where})"
    if error.pos < 4 and error.doc.strip() in ("[", "{"):
        return BadRecord("broken_json", problem, "For JSON that spans lines, set format: json")
    if error.doc[error.pos - 1 : error.pos + 1] == "\r{":
        return BadRecord("broken_json", problem, "Its lines end in CR alone: set format: json")
    return BadRecord("broken_json", problem)


def document_of(record: Any, source: str, options: ReadOptions) -> bytes | BadRecord:
    """`source` is the record's JSON, with a lone surrogate for each byte that was not UTF-8."""
    if _too_deep(record):
        return TOO_DEEP
    if not isinstance(record, dict):
        kind = "null" if record is None else _TYPE_NAMES.get(type(record), "a string")
        remedy = "For one JSON array, set format: json" if kind == "a list" else "Fix the record"
        return BadRecord("not_an_object", f"the record is {kind}, not an object", remedy)
    field = options.text_field
    text = record[field] if field in record else _nested(record, field)
    if text is _MISSING:
        problem = f"the record has no {field!r} field (it has {quoted_names(list(record))})"
        return BadRecord("missing_text", problem, "Set text_field")
    if text is None:
        return null_text(field)
    if not isinstance(text, str):
        problem = f"the {field!r} field is {_TYPE_NAMES[type(text)]}, not a string"
        return BadRecord("not_a_string", problem, "Set text_field")
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        if text[error.start] in source:
            return invalid_encoding(options.encoding)
        return BadRecord("lone_surrogate", f"the text has the lone surrogate {text[error.start]!a}")


def null_text(field: str) -> BadRecord:
    return BadRecord("null_text", f"the {field!r} field is null")


def quoted_names(names: list[str]) -> str:
    return ", ".join(abridged((repr(name[:40]) for name in names), 12)) or "none"


def _nested(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key, _MISSING) if isinstance(value, dict) else _MISSING
    return value


def _too_deep(record: Any) -> bool:
    level = [record]
    for _ in range(MAX_DEPTH + 1):
        level = [value for value in level if type(value) in (dict, list)]
        if not level:
            return False
        level = [x for value in level for x in (value.values() if type(value) is dict else value)]
    return True
