"""Giving a batch's kept values their Arrow types."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_pipeline.reading.formats import kept_values as kinds
from corpus_pipeline.reading.formats.kept_values import Column

_WORDS = np.array(["", "", "true or false", "a number", "a number", "text", "", ""])
# Only the plain forms count, so that "007" and "+91" stay text.
_INTEGER = r"-?(0|[1-9]\d{0,18})"
_FRACTION = r"-?(0|[1-9]\d*)\.\d+([eE][-+]?\d+)?|-?[1-9][eE][-+]\d+"
_CELL_TYPES = {"bool": "(?i:true|false)", "int64": _INTEGER, "double": f"{_INTEGER}|{_FRACTION}"}


class WrongType(Exception):
    def __init__(self, message: str, document: int) -> None:
        super().__init__(f"{message}, or remove it from keep_fields.")
        self.document = document


def field_table(names: Sequence[str], columns: Sequence[Column]) -> pa.Table:
    fields, arrays = zip(*map(_typed, names, columns), strict=True)
    return pa.Table.from_arrays(list(arrays), schema=pa.schema(fields))


def _typed(name: str, column: Column) -> tuple[pa.Field, pa.Array]:
    counts = np.bincount(column.kinds, minlength=kinds.NESTED + 1)
    if counts[kinds.NESTED]:
        problem = f"the field {name!r} is a list or an object, not a string, number or boolean"
        first = int(np.argmax(column.kinds == kinds.NESTED))
        raise WrongType(f"{problem}. Name one value, as in meta.score", first)
    if len(set(_WORDS[counts > 0]) - {""}) > 1:
        raise _clash(name, column)
    strings = _strings(column)
    if counts[kinds.STRING]:
        return pa.field(name, strings.type), strings
    if counts[kinds.CELL] and not counts[kinds.BOOLEAN : kinds.STRING].any():
        return pa.field(name, strings.type, metadata=_parses_as(strings)), strings
    types = {kinds.FLOAT: pa.float64(), kinds.INTEGER: pa.int64(), kinds.BOOLEAN: pa.bool_()}
    for kind, target in types.items():
        if counts[kind]:
            return pa.field(name, target), _parsed(name, strings, target, column)
    return pa.field(name, pa.null()), pa.nulls(len(strings))


def _strings(column: Column) -> pa.Array:
    """Built from buffers, since `pa.array` would import pandas."""
    valid = np.packbits(column.kinds > kinds.NULL, bitorder="little")
    runs = list(column.values.runs())
    text = runs[0] if len(runs) == 1 else b"".join(runs)
    buffers = valid, np.append(0, column.values.sizes.cumsum()), text
    count = len(column.kinds)
    return pa.Array.from_buffers(pa.large_string(), count, list(map(pa.py_buffer, buffers)))


def _clash(name: str, column: Column) -> WrongType:
    words = _WORDS[column.kinds]
    first = words[np.argmax(words != "")]
    other = int(np.argmax((words != "") & (words != first)))
    problem = f"the field {name!r} is {words[other]} here, but {first} in an earlier record"
    return WrongType(f"{problem}. Give it one type", other)


def _parses_as(cells: pa.Array) -> dict[str, str] | None:
    """The type that all of these cells could have. The whole corpus decides whether they get it."""
    for name, pattern in _CELL_TYPES.items():
        if pc.all(pc.match_substring_regex(cells, f"^({pattern})$")).as_py():
            return {"parses_as": name} if _fits(cells, pa.type_for_alias(name)) else None
    return None


def _fits(strings: pa.Array, target: pa.DataType) -> bool:
    try:
        strings.cast(target)
    except pa.ArrowInvalid:
        return False
    return True


def _parsed(name: str, strings: pa.Array, target: pa.DataType, column: Column) -> pa.Array:
    """Refuses a value that the type cannot hold, such as an id that a float would round."""
    long_integers = (column.kinds == kinds.INTEGER) & (column.values.sizes > 15)
    if target == pa.float64():
        for index in np.flatnonzero(long_integers).tolist():
            if len(text := strings[index].as_py()) > 300 or float(text) != int(text):
                raise _misfit(name, text, "a float, as its other values are", index)
    try:
        return strings.cast(target)
    except pa.ArrowInvalid:
        index = next(i for i in range(len(strings)) if not _fits(strings[i : i + 1], target))
        raise _misfit(name, strings[index].as_py(), str(target), index) from None


def _misfit(name: str, text: str, target: str, index: int) -> WrongType:
    problem = f"the field {name!r} is {text[:40]!r}, which does not fit {target}"
    return WrongType(f"{problem}. Store it as a string", index)
