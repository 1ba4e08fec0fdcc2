"""The fields that are kept beside the text: an Arrow file for each shard, with a row a document.

A column holds text, numbers or booleans. Shards need not agree: one may lack a column, or have
integers where another has floats, so readers ask for the schema of the whole corpus first.

A column's metadata has up to two entries:

- `parses_as`. CSV cells have no type, so they are stored as text, with the name of a type that all
  of them could have. They are read as that type if the whole corpus agrees, and otherwise as text.
- `lacking` lists the files in which none of the shard's records has the field, not even as a null.
"""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpus_pipeline.errors import InputError
from corpus_pipeline.files import load_array

DROP_REASON = "drop_reason"
NOT_AVAILABLE = "(?i:NA|NaN|NULL|#?N/A)"  # a missing number in R, pandas, SQL or a spreadsheet
# Only the plain forms count, so that "007" and "+91" stay text.
_INTEGER = r"-?(0|[1-9]\d{0,14})"
_FRACTION = r"-?(0|[1-9]\d*)\.\d+([eE][-+]?\d+)?|-?[1-9][eE][-+]\d+|-?(?i:inf)"
# Each value of `parses_as`: the form of its cells, and the types that hold them without loss.
_CELL_TYPES = {
    "missing": (NOT_AVAILABLE, {"bool", "int64", "double"}),
    "bool": ("(?i:true|false)", {"bool"}),
    "int64": (_INTEGER, {"int64", "double"}),
    "long": (r"-?(0|[1-9]\d{0,18})", {"int64"}),  # a float may round 16 digits or more
    "double": (f"{_INTEGER}|{_FRACTION}", {"double"}),
}
_KINDS = {pa.bool_(): "true or false", pa.string(): "text"}
_ARROW_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}


class StoredShard(Protocol):
    """What this module needs of a `shards.Shard`."""

    @property
    def fields_file(self) -> Path: ...

    @property
    def added(self) -> Sequence[tuple[Path, str, Sequence[str]]]: ...

    def origins(self) -> Any: ...


def kind_of(column_type: pa.DataType) -> str:
    """Return what a column holds, in the words of a message."""
    return _KINDS.get(column_type, "a number")


def cell_metadata(cells: pa.Array) -> dict[str, str]:
    """Return `parses_as` for a column of CSV cells, or nothing if they can only be text."""
    for name, (form, _) in _CELL_TYPES.items():
        if pc.all(pc.match_substring_regex(cells, f"^({form}|{NOT_AVAILABLE})$")).as_py():
            fits = name != "long" or can_cast(_available(cells), pa.int64())
            return {"parses_as": name} if fits else {}
    return {}


def can_cast(values: pa.Array, target: pa.DataType) -> bool:
    try:
        values.cast(target)
    except pa.ArrowInvalid:
        return False
    return True


def _available(cells: pa.Array) -> pa.Array:
    """Replace the cells that stand for a missing value with nulls."""
    missing = pc.match_substring_regex(cells, f"^{NOT_AVAILABLE}$")
    return pc.if_else(missing, pa.nulls(len(cells), cells.type), cells)


def write_fields(path: Path, table: pa.Table) -> None:
    with pa.OSFile(bytes(path), "wb") as file, pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table)


def number_column(values: NDArray[Any], valid: NDArray[np.bool_] | None = None) -> pa.Array:
    """Like `pa.array`, which would import pandas if that is installed."""
    mask = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    buffers = [mask, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def label_column(labels: Sequence[str], indices: NDArray[np.int64]) -> pa.Array:
    """Return `labels[i]` for each index, and null for a negative one."""
    encoded = [label.encode(errors="backslashreplace") for label in labels]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    texts = pa.Array.from_buffers(pa.string(), len(labels), buffers)
    return texts.take(number_column(indices, indices >= 0))


def table_of(rows: Sequence[Mapping[str, Any]], place: Callable[[int], str]) -> pa.Table:
    """Make a table of plain values. A field with two types is an error that names both places."""
    columns = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        values = [row.get(name) for row in rows]
        types = list(map(type, values))
        firsts: dict[str, int] = {}
        for python_type in dict.fromkeys(types):
            if python_type in _ARROW_TYPES:
                firsts.setdefault(kind_of(_ARROW_TYPES[python_type]), types.index(python_type))
        if len(firsts) > 1:
            (there, earlier), (here, row) = list(firsts.items())[:2]
            raise InputError(
                f"{place(row)}: the field {name!r} is {here} here, but {there} at "
                f"{place(earlier)}. Give it one type, and None where it has no value."
            )
        if float in types:
            values = [None if value is None else float(value) for value in values]
        columns[name] = pa.array(values)
    return pa.table(columns)


def write_added(path: Path, table: pa.Table, places: NDArray[np.int64]) -> None:
    """Write a row for each of `Shard.stored_places`, so that any later selection finds its own."""
    write_fields(path, table.take(number_column(places, places >= 0)))


def _stored(shard: StoredShard) -> pa.Table:
    """Map a shard's tables into memory, so that only the columns that are used get read."""
    tables = [_mapped(shard.fields_file)] if shard.fields_file.exists() else []
    for file, _, reasons in shard.added:
        if reasons:
            column = label_column(reasons, load_array(file).astype(np.int64))
            tables.append(pa.Table.from_arrays([column], names=[DROP_REASON]))
        else:
            tables.append(_mapped(file))
    columns = {field.name: (field, table[field.name]) for table in tables for field in table.schema}
    schema = pa.schema(field for field, _ in columns.values())
    return pa.Table.from_arrays([column for _, column in columns.values()], schema=schema)


def _mapped(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(bytes(path))).read_all()


def _metadata(column: pa.Field, key: str) -> str:
    return str((column.metadata or {}).get(key.encode(), b"").decode())


def read_fields(shard: StoredShard, rows: NDArray[np.int64], schema: pa.Schema | None) -> pa.Table:
    """Return these rows of the shard's stored table, with the columns and types of `schema`."""
    table = _stored(shard)
    schema = table.schema if schema is None else schema
    indices = number_column(rows)
    if not len(schema):  # a table keeps its length when its last column is removed
        return pa.Table.from_arrays([indices], names=["row"]).select([])
    columns = []
    for name, wanted in zip(schema.names, schema.types, strict=True):
        column = table[name].take(indices) if name in table.schema.names else pa.nulls(len(rows))
        if _is_text(column.type) and not _is_text(wanted):
            column = _available(column)
        try:
            columns.append(column.cast(wanted))
        except pa.ArrowInvalid as error:
            raise InputError(
                f"{_first_place(shard, name)}: the field {name!r} has fractions elsewhere, and "
                f"integers here that a float would round ({error}). Store them as text."
            ) from None
    return pa.Table.from_arrays(columns, schema=schema)


def _is_text(column_type: pa.DataType) -> bool:
    return column_type in (pa.string(), pa.large_string())


def common_schema(shards: Iterable[StoredShard], names: Collection[str] | None) -> pa.Schema:
    """Return every column, or those among `names`, at the narrowest type that fits it all."""
    allowed: dict[str, set[str]] = {}
    decided_by: dict[str, StoredShard] = {}  # the last shard that ruled out a type
    for shard in {(shard.fields_file, *shard.added): shard for shard in shards}.values():
        for column in _stored(shard).schema:
            if names is not None and column.name not in names:
                continue
            name, own = column.name, _possible_types(column)
            before = allowed.get(name, _ANY_TYPE)
            if not before & own:
                here, there = (kind_of(_narrowest(types)) for types in (own, before))
                raise InputError(
                    f"{_first_place(shard, name)}: the field {name!r} is {here} here, "
                    f"but {there} at {_first_place(decided_by[name], name)}. "
                    + ("Give it one type." if shard.added else _ONE_TYPE_OR_NONE)
                )
            allowed[name] = before & own
            if allowed[name] != before:
                decided_by[name] = shard
    return pa.schema((name, _narrowest(types)) for name, types in allowed.items())


_NARROWEST_FIRST = ("null", "bool", "int64", "double", "string")
_ONE_TYPE_OR_NONE = "Give it one type, or remove it from keep_fields."
_ANY_TYPE = set(_NARROWEST_FIRST)


def _possible_types(column: pa.Field) -> set[str]:
    if _is_text(column.type):
        parses_as = _metadata(column, "parses_as")
        return {"string"} | (_CELL_TYPES[parses_as][1] if parses_as else set())
    if column.type == pa.null():
        return _ANY_TYPE
    return {"int64", "double"} if column.type == pa.int64() else {str(column.type)}


def _narrowest(types: set[str]) -> pa.DataType:
    if types == _ANY_TYPE - {"null"}:  # every cell is NA, which is also Namibia
        return pa.string()
    return pa.type_for_alias(min(types, key=_NARROWEST_FIRST.index))


def file_without(shards: Sequence[StoredShard], name: str) -> str | None:
    """Return a file that has documents in these shards, and no record with this field."""
    columns = [
        schema.field(name) if name in schema.names else None
        for schema in (_stored(shard).schema for shard in shards)
    ]
    if all(column and not _metadata(column, "lacking") for column in columns):
        return None
    has_field: dict[str, bool] = {}
    for shard, column in zip(shards, columns, strict=True):
        origins = shard.origins()
        files = [origins.names[index] for index in np.unique(origins.files)]
        lacking = set(json.loads(_metadata(column, "lacking") or "[]") if column else files)
        for file in files:
            has_field[file] = has_field.get(file, False) or file not in lacking
    return next((file for file, has in has_field.items() if not has), None)


def _first_place(shard: Any, name: str) -> str:
    """Return the file and line of the first stored document that has this field."""
    present = _stored(shard)[name].is_valid().to_numpy()
    whole = replace(shard, documents=len(present), selection=None)
    return str(whole.origins().place(int(present.argmax())))
