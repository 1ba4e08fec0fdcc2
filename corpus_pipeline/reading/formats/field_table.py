"""Giving a batch's kept values their Arrow types."""

import json
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from corpus_pipeline.corpus.fields import can_cast, cell_metadata
from corpus_pipeline.corpus.shards import Origins
from corpus_pipeline.reading.formats import kept_values as kinds
from corpus_pipeline.reading.formats.kept_values import Column
from corpus_pipeline.reading.formats.utf8_kernel import invalid_documents

_WORDS = np.array(["", "", "true or false", "a number", "a number", "text", "", ""])
# The first of these kinds that a column has decides its type.
_TYPES = {
    kinds.STRING: pa.large_string(),
    kinds.FLOAT: pa.float64(),
    kinds.INTEGER: pa.int64(),
    kinds.BOOLEAN: pa.bool_(),
    kinds.CELL: pa.large_string(),
}


class WrongType(Exception):
    def __init__(self, name: str, problem: str, document: int) -> None:
        super().__init__(f"the field {name!r} {problem}, or remove it from keep_fields.")
        self.document = document


def field_table(names: Sequence[str], columns: Sequence[Column], origins: Origins) -> pa.Table:
    """Make a table with the metadata that `corpus.fields` describes."""
    arrays, fields = list(map(_typed, names, columns)), []
    for name, column, array in zip(names, columns, arrays, strict=True):
        is_cells = array.type == pa.large_string() and kinds.STRING not in column.kinds
        metadata = cell_metadata(array) if is_cells else {}
        if (missing := column.kinds == kinds.MISSING).any():
            lacking = np.setdiff1d(origins.files, origins.files[~missing])
            metadata["lacking"] = json.dumps([origins.names[index] for index in lacking])
        fields.append(pa.field(name, array.type, metadata=metadata or None))
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def _typed(name: str, column: Column) -> pa.Array:
    found = np.flatnonzero(np.bincount(column.kinds)).tolist()
    if kinds.NESTED in found:
        problem = "is a list or an object. Name one value, as in meta.score"
        raise WrongType(name, problem, int(np.argmax(column.kinds == kinds.NESTED)))
    if len(set(_WORDS[found]) - {""}) > 1:
        words = _WORDS[column.kinds]
        first = words[np.argmax(words != "")]
        other = int(np.argmax((words != "") & (words != first)))
        problem = f"is {words[other]} here, but {first} in an earlier record. Give it one type"
        raise WrongType(name, problem, other)
    if invalid := invalid_documents(column.values):
        raise WrongType(name, "holds bytes that are not text. Store it as text", min(invalid))
    target = next((_TYPES[kind] for kind in _TYPES if kind in found), None)
    if target is None:
        return pa.nulls(len(column.kinds))
    strings = _strings(column)
    try:
        typed = strings.cast(target)
        misfits = _rounded(column) if target == pa.float64() else iter(())
    except pa.ArrowInvalid:
        misfits = (i for i in range(len(strings)) if not can_cast(strings[i : i + 1], target))
    for index in misfits:
        problem = f"is {strings[index].as_py()[:40]!r}, which does not fit {target}"
        raise WrongType(name, f"{problem}. Store it as a string", index)
    return typed


def _rounded(column: Column) -> Iterator[int]:
    """Yield the index of each integer that a float would round, such as a long id."""
    long = np.flatnonzero((column.kinds == kinds.INTEGER) & (column.values.sizes > 15))
    for index, text in zip(long.tolist(), column.values.take(long).strings(), strict=True):
        if len(text) > 300 or float(text) != int(text):
            yield index


def _strings(column: Column) -> pa.Array:
    """Return the values as Arrow strings. (`pa.array` would import pandas.)"""
    valid = np.packbits(column.kinds > kinds.NULL, bitorder="little")
    runs = list(column.values.runs())
    text = runs[0] if len(runs) == 1 else b"".join(runs)
    buffers = valid, np.append(0, column.values.sizes.cumsum()), text
    count = len(column.kinds)
    return pa.Array.from_buffers(pa.large_string(), count, list(map(pa.py_buffer, buffers)))
