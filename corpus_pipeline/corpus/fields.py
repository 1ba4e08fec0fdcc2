"""The fields that are kept beside the text: an Arrow file for each shard, with a row a document.

A column holds text, numbers or booleans. Shards need not agree: one may lack a column, or have
integers where another has floats, so readers ask for the schema of the whole corpus first.
CSV cells have no type. They are stored as text, and a column's `parses_as` metadata names a type
that all its cells have. They are read as that type if the whole corpus agrees, and else as text.
"""

from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpus_pipeline.corpus.shards import Shard
from corpus_pipeline.errors import InputError

_KINDS = {pa.bool_(): "true or false", pa.string(): "text"}


def kind_of(column_type: pa.DataType) -> str:
    """What a column holds, in the words of a message."""
    return _KINDS.get(column_type, "a number")


def write_fields(path: Path, table: pa.Table) -> None:
    with pa.OSFile(bytes(path), "wb") as file, pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table)


def _stored(shard: Shard) -> pa.Table:
    """Memory-mapped, so only the columns that are used get read."""
    if not shard.fields_file.exists():
        return pa.Table.from_arrays([], names=[])
    return pa.ipc.open_file(pa.memory_map(bytes(shard.fields_file))).read_all()


def read_fields(shard: Shard, rows: NDArray[np.int64], schema: pa.Schema | None) -> pa.Table:
    """These rows of the shard's stored table, with the columns and types of `schema`."""
    table = _stored(shard)
    schema = table.schema if schema is None else schema
    indices = pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows.copy())])
    if not len(schema):  # a table keeps its length when its last column is removed
        return pa.Table.from_arrays([indices], names=["row"]).select([])
    columns = []
    for name, wanted in zip(schema.names, schema.types, strict=True):
        column = table[name].take(indices) if name in table.schema.names else pa.nulls(len(rows))
        try:
            columns.append(column.cast(wanted))
        except pa.ArrowInvalid as error:
            raise InputError(
                f"{_first_place(shard, name)}: the field {name!r} has fractions elsewhere, and "
                f"integers here that a float would round ({error}). Store them as text."
            ) from None
    return pa.Table.from_arrays(columns, schema=schema)


def common_schema(shards: Iterable[Shard], names: Collection[str] | None) -> pa.Schema:
    """Every column, or those among `names`, in order of first appearance and at its widest type."""
    types: dict[str, pa.DataType] = {}
    first_seen: dict[str, Shard] = {}
    typed: set[str] = set()  # the columns that some shard stores as numbers or booleans
    for shard in {shard.stem: shard for shard in shards}.values():
        for column in _stored(shard).schema:
            name, new = column.name, column.type
            if names is not None and name not in names:
                continue
            if new in (pa.string(), pa.large_string()):
                new = pa.type_for_alias(
                    (column.metadata or {}).get(b"parses_as", b"string").decode()
                )
            elif new != pa.null():
                typed.add(name)
            if (old := types.get(name, pa.null())) == pa.null():
                types[name], first_seen[name] = new, shard
            elif new not in (old, pa.null()):
                agree = kind_of(new) == kind_of(old)
                if not agree and name in typed:
                    raise InputError(
                        f"{_first_place(shard, name)}: the field {name!r} is {kind_of(new)} here, "
                        f"but {kind_of(old)} at {_first_place(first_seen[name], name)}. "
                        "Give it one type, or remove it from keep_fields."
                    )
                types[name] = pa.float64() if agree else pa.string()
                first_seen[name] = shard if new == pa.string() else first_seen[name]
    return pa.schema(types.items())


def _first_place(shard: Shard, name: str) -> str:
    """The file and line of the first stored document that has this field."""
    present = _stored(shard)[name].is_valid().to_numpy()
    whole = Shard(shard.stem, len(present), 0, lines_before=shard.lines_before)
    return whole.origins().place(int(present.argmax()))
