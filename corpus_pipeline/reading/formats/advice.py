"""Messages for a record whose text is not where the settings say: what is there, and the fix."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from corpus_pipeline.reading.formats.batches import Problem
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.units import abridged

_TYPE_NAMES = {dict: "an object", list: "a list", str: "a string", bool: "true or false"}
_USUAL_NAMES = ("text", "content", "value", "body")
_SPEAKER_NAMES = {"role", "from"}
_INSTRUCTION_NAMES = ("system", "instruction", "prompt", "question", "context", "input")
_RESPONSE_NAMES = ("output", "response", "completion", "answer")


def type_name(value: Any) -> str:
    return "null" if value is None else _TYPE_NAMES.get(type(value), "a number")


def quoted_names(names: Iterable[str]) -> str:
    return ", ".join(abridged((repr(name[:40]) for name in names), 12)) or "none"


def no_text(record: dict[str, Any], options: ReadOptions) -> Problem:
    field = options.text_fields[0]
    problem = f"the record has no {options.text_names} field (it has {quoted_names(record)})"
    if (top := field if field in record else field.partition(".")[0]) in record:
        inner = _first_item(record[top])
        has = f"has {quoted_names(inner)}" if type(inner) is dict else f"is {type_name(inner)}"
        has = "is an empty list" if record[top] == [] else has
        problem = f"the record has no {options.text_names} field ({top!r} {has})"
    return Problem("missing_text", problem, lambda: _remedy(record, field))


def not_text(field: str, value: Any, record: dict[str, Any], options: ReadOptions) -> Problem:
    kind = type_name(value) + (f" with {quoted_names(value)}" if type(value) is dict else "")
    verb = "holds" if "." in field else "is"
    kind = f"a list that holds {kind}" if type(record.get(field)) is list else kind
    problem = f"the {field!r} field {verb} {kind}, not a string"
    is_column = type(value) is dict and bool(value) and all(map(str.isdigit, value))
    if is_column and value is record.get(field):  # as `DataFrame.to_json` writes by default
        return Problem("not_a_string", problem, f"Set records_field: {_typed(field)}")
    if type(value) is not dict and len(options.text_fields) > 1:
        return Problem("not_a_string", problem, "Put the value in quotes")
    inside = {field: value} if type(value) is dict else record
    return Problem("not_a_string", problem, lambda: _remedy(inside, field))


def text_field_remedy(paths: dict[str, int]) -> str:
    """Suggest a `text_field`, given each path to a string and that string's length."""
    if not paths:
        return "Set text_field"
    asked = [name for name in _INSTRUCTION_NAMES if name in paths]
    answered = [name for name in _RESPONSE_NAMES if name in paths]
    if asked and answered:
        return f"Set text_field: [{', '.join(asked + answered)}]"
    best = max(paths, key=lambda path: (path.rpartition(".")[2] in _USUAL_NAMES, paths[path]))
    return f"Set text_field: {_typed(best)}"


def _remedy(record: dict[str, Any], field: str) -> str:
    if _maps_to_records(record, field):
        return 'Set records_field: "."'
    if record.keys() >= {"columns", "data"}:  # as `DataFrame.to_json(orient="split")` writes
        return 'Its rows have no field names. Save it with orient="records"'
    paths = dict(_string_paths(record, "", 5))
    remedy = text_field_remedy(paths)
    for path in paths:
        if (place := _records_place(record, path)) and remedy.endswith(_typed(path)):
            inner = path.rpartition(".")[2]
            also = "" if inner == field or path == place else f" and text_field: {_typed(inner)}"
            return (
                f"If each item of {place!r} is a document, set records_field: {_typed(place)}"
                f"{also}. To join them, s{remedy[1:]}"
            )
    return remedy


def _records_place(value: Any, path: str) -> str | None:
    """Return the part of a path that leads to a list or mapping of records other than a chat."""
    keys = path.split(".")
    for depth, key in enumerate(keys, 1):
        value = _first_item(value).get(key) if type(_first_item(value)) is dict else None
        item = _first_item(value)
        if type(value) is list and depth >= len(keys) - 1:
            is_chat = type(item) is dict and _SPEAKER_NAMES & item.keys()
            return None if is_chat else ".".join(keys[:depth])
        if depth == len(keys) - 2 and _maps_to_records(value, keys[-1]):
            return ".".join(keys[:depth])
    return None


def _maps_to_records(value: Any, field: str) -> bool:
    if type(value) is not dict or len(value) < 2:
        return False
    return all(type(item) is dict and field in item for item in islice(value.values(), 9))


def _string_paths(value: Any, path: str, depth: int) -> Iterator[tuple[str, int]]:
    """Yield each path to a string, with its length. Only first items and keys are looked at."""
    value = _first_item(value)
    if type(value) is str:
        yield path, len(value)
    elif type(value) is dict and depth:
        for key in islice(value, 30):
            yield from _string_paths(value[key], f"{path}.{key}" if path else key, depth - 1)


def _first_item(value: Any) -> Any:
    while type(value) is list and value:
        value = value[0]
    return value


def _typed(name: str) -> str:
    """Return a field's name as it must be typed in a config."""
    plain = name.replace(".", "").replace("_", "").replace("-", "").isalnum()
    return name[:80] if plain else json.dumps(name[:80], ensure_ascii=not name.isprintable())
