"""Giving a batch's kept values their Arrow types."""

import json
from collections.abc import Sequence
from itertools import repeat

import numpy as np
import pyarrow as pa

from corpus_pipeline.corpus.fields import can_cast, cell_metadata
from corpus_pipeline.corpus.shards import Origins
from corpus_pipeline.reading.formats import kept_values as kinds
from corpus_pipeline.reading.formats.batches import invalid_documents
from corpus_pipeline.reading.formats.kept_values import Column

_WORDS = np.array(["", "", "true or false", "a number", "a number", "text", "", ""])


class WrongType(Exception):
    def __init__(self, message: str, document: int) -> None:
        super().__init__(f"{message}, or remove it from keep_fields.")
        self.document = document


def field_table(names: Sequence[str], columns: Sequence[Column], origins: Origins) -> pa.Table:
    fields, arrays = zip(*map(_typed, names, columns), strict=True)
    schema = pa.schema(map(_with_lacking, fields, columns, repeat(origins)))
    return pa.Table.from_arrays(list(arrays), schema=schema)


def _with_lacking(field: pa.Field, column: Column, origins: Origins) -> pa.Field:
    """Add the names of the files that have no record with this field to its metadata."""
    missing = column.kinds == kinds.MISSING
    if not missing.any():
        return field
    lacking = [origins.names[i] for i in np.setdiff1d(origins.files, origins.files[~missing])]
    return field.with_metadata({**(field.metadata or {}), "lacking": json.dumps(lacking)})


def _typed(name: str, column: Column) -> tuple[pa.Field, pa.Array]:
    counts = np.bincount(column.kinds, minlength=kinds.NESTED + 1)
    if counts[kinds.NESTED]:
        problem = f"the field {name!r} is a list or an object, not a string, number or boolean"
        first = int(np.argmax(column.kinds == kinds.NESTED))
        raise WrongType(f"{problem}. Name one value, as in meta.score", first)
    if len(set(_WORDS[counts > 0]) - {""}) > 1:
        raise _clash(name, column)
    strings = _strings(column)
    if not can_cast(strings.view(pa.large_binary()), strings.type):
        index, _ = next(invalid_documents(column.values, False))
        raise WrongType(
            f"the field {name!r} holds bytes that are not text. Store it as text", index
        )
    if counts[kinds.STRING]:
        return pa.field(name, strings.type), strings
    if counts[kinds.CELL] and not counts[kinds.BOOLEAN : kinds.STRING].any():
        return pa.field(name, strings.type, metadata=cell_metadata(strings)), strings
    types = {kinds.FLOAT: pa.float64(), kinds.INTEGER: pa.int64(), kinds.BOOLEAN: pa.bool_()}
    for kind, target in types.items():
        if counts[kind]:
            return pa.field(name, target), _parsed(name, strings, target, column)
    return pa.field(name, pa.null()), pa.nulls(len(strings))


def _strings(column: Column) -> pa.Array:
    """Return the values as Arrow strings. (`pa.array` would import pandas.)"""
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


def _parsed(name: str, strings: pa.Array, target: pa.DataType, column: Column) -> pa.Array:
    """Cast strings to a type. Raises at a value that does not fit, such as a long id."""
    long_integers = (column.kinds == kinds.INTEGER) & (column.values.sizes > 15)
    if target == pa.float64():
        for index in np.flatnonzero(long_integers).tolist():
            if len(text := strings[index].as_py()) > 300 or float(text) != int(text):
                raise _misfit(name, text, "a float, as its other values are", index)
    try:
        return strings.cast(target)
    except pa.ArrowInvalid:
        index = next(i for i in range(len(strings)) if not can_cast(strings[i : i + 1], target))
        raise _misfit(name, strings[index].as_py(), str(target), index) from None


def _misfit(name: str, text: str, target: str, index: int) -> WrongType:
    problem = f"the field {name!r} is {text[:40]!r}, which does not fit {target}"
    return WrongType(f"{problem}. Store it as a string", index)
