"""What makes a JSON value a document. The compiled reader of JSON Lines defers to this."""

import io
import json
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from corpus_pipeline.reading.formats import kept_values as kinds
from corpus_pipeline.reading.formats.batches import (
    Batch,
    Problem,
    Record,
    collect,
    invalid_encoding,
    quoted_names,
    record_of,
)
from corpus_pipeline.reading.formats.kept_values import Value
from corpus_pipeline.reading.formats.options import ReadOptions

MAX_DEPTH = 200
TOO_DEEP = Problem("too_deep", f"the record nests deeper than {MAX_DEPTH} levels, the limit")
_TYPE_NAMES = {dict: "an object", list: "a list", str: "a string", bool: "true or false"}

# A number stays as its text, in bytes. Only kept ones are ever converted, and then in bulk.
DECODER = json.JSONDecoder(parse_int=str.encode, parse_float=str.encode, parse_constant=str.encode)


def read_lines(data: bytes, options: ReadOptions) -> Iterator[Batch]:
    """Parse with `json`. This is the kernel's reference, and is quicker on a small file."""
    yield from parse_lines(enumerate(io.BytesIO(data), 1), options)
    yield next(parse_lines([], options))._replace(line_ends=data.count(b"\n"))


def parse_lines(lines: Iterable[tuple[int, bytes]], options: ReadOptions) -> Iterator[Batch]:
    parsed = ((number, parse_line(line.removesuffix(b"\n"), options)) for number, line in lines)
    return collect(((number, record) for number, record in parsed if record), options)


def parse_line(line: bytes, options: ReadOptions) -> Record | Problem | None:
    """Return the document on a line of JSON Lines, or None for a blank line."""
    # Files that were joined with `cat` keep their byte order marks.
    source = line.decode(errors="surrogateescape").removeprefix("\ufeff")
    try:
        record = DECODER.decode(source)
    except json.JSONDecodeError as error:
        return invalid_json(error) if source.strip() else None
    except RecursionError:
        return TOO_DEEP
    return document_of(record, source, options)


def invalid_json(error: json.JSONDecodeError) -> Problem:
    near = error.doc[error.pos : error.pos + 24]
    where = f"at {near!r}" if near.strip() else "at its end"
    problem = f"the record is not valid JSON ({error.msg.removesuffix(' at')} {where})"
    remedy = "Fix the record (if the records are not one to a line, set format: json)"
    return Problem("broken_json", problem, remedy)


def document_of(record: Any, source: str, options: ReadOptions) -> Record | Problem:
    """Return a record's document, or why it has none.

    `source` is the record's JSON, with a lone surrogate for each byte that was not UTF-8.
    """
    if len(source) > 2 * MAX_DEPTH and _too_deep(record):
        return TOO_DEEP
    if not isinstance(record, dict):
        problem = f"the record is {_type_name(record)}, not an object"
        return Problem(
            "not_an_object", problem, "If it holds the records, set format: json and records_field"
        )
    try:
        if options.one_field and type(text := record.get(options.text_fields[0])) is str:
            return Record(text.encode(), bool(text))
        return _joined(record, options)
    except UnicodeEncodeError as error:
        if (character := error.object[error.start]) in source:
            return invalid_encoding(options.encoding)
        return Problem("lone_surrogate", f"the text has the lone surrogate {character!a}")


def _joined(record: dict[str, Any], options: ReadOptions) -> Record | Problem:
    strings, has_null = [], False
    items: list[bool] = []
    for field in options.text_fields:
        found: list[Any] = []
        _gather(record, keys_of(field, record), found, items)
        for value in found:
            if value is None:
                has_null = True
            elif type(value) is not str:
                problem = f"the record's {field!r} field holds {_type_name(value)}, not a string"
                return _no_text("not_a_string", problem, record)
        strings.append([value for value in found if value is not None])
    if not any(strings):
        problem = f"the record has no {options.text_names} field"
        return null_text(options) if has_null else _no_text("missing_text", problem, record)
    values = [kept_value(record, keys_of(field, record)) for field in options.keep_fields]
    return record_of(strings, values, options, items)


def _no_text(reason: str, problem: str, record: dict[str, Any]) -> Problem:
    is_nested = any(type(value) in (dict, list) for value in record.values())
    remedy = "Set text_field" + (", or records_field if it holds the records" if is_nested else "")
    return Problem(reason, f"{problem} (it has {quoted_names(_paths(record, ''))})", remedy)


def _paths(value: Any, path: str) -> Iterator[str]:
    """Yield the paths to some of a record's values, as `text_field` would name them."""
    if type(value) is list and value:
        yield from _paths(value[0], path)
    elif type(value) is dict and value:
        for key in islice(value, 4 if path else 30):
            yield from _paths(value[key], f"{path}.{key}" if path else key)
    elif path:
        yield path


def _type_name(value: Any) -> str:
    return "null" if value is None else _TYPE_NAMES.get(type(value), "a number")


def null_text(options: ReadOptions) -> Problem:
    return Problem("null_text", f"the {options.text_names} field is null")


def keys_of(field: str, names: Container[str]) -> list[str]:
    """Return a field's path in a record that has these names."""
    return [field] if field in names else field.split(".")


def _gather(value: Any, path: list[str], found: list[Any], items: list[bool] | None) -> None:
    """Append every value at the end of a path, in order. A list stands for each of its items.

    For each item of the first list that the path goes through, append to `items` whether it held
    text. Inside that list `items` is None, and a string counts even before the path's end, since
    one chat turn's `content` may be a string where the next one's is a list of parts with a `text`.
    """
    if path and items is not None and type(value) is str:
        value = _embedded(value, ("{", "["))
    if type(value) is list:
        for item in value:
            start = len(found)
            _gather(_embedded(item, "{") if path and type(item) is str else item, path, found, None)
            if path and items is not None:
                items.append(any(found[start:]))
    elif not path or (items is None and type(value) is str):
        found.append(value)
    elif type(value) is dict and path[0] in value:
        _gather(value[path[0]], path[1:], found, items)


def _embedded(text: str, starts: str | tuple[str, ...]) -> Any:
    """Return the JSON that a string holds, as when pandas exports a JSON column, or the string."""
    if text.startswith(starts):
        with suppress(ValueError, RecursionError):
            return text if _too_deep(value := DECODER.decode(text)) else value
    return text


def kept_value(value: Any, path: list[str], errors: str = "strict") -> Value:
    for key in path:
        value = _embedded(value, ("{", "[")) if type(value) is str else value
        if type(value) is list:
            return kinds.NESTED, b""
        if type(value) is not dict or key not in value:
            return kinds.MISSING, b""
        value = value[key]
    match value:
        case str():
            return kinds.STRING, value.encode(errors=errors)
        case bytes():
            return kinds.INTEGER if value.lstrip(b"-").isdigit() else kinds.FLOAT, value
        case bool():
            return kinds.BOOLEAN, b"true" if value else b"false"
    return kinds.NULL if value is None else kinds.NESTED, b""


def _too_deep(record: Any) -> bool:
    level = [record]
    for _ in range(MAX_DEPTH + 1):
        level = [value for value in level if type(value) in (dict, list)]
        if not level:
            return False
        level = [x for value in level for x in (value.values() if type(value) is dict else value)]
    return True
