"""Taking the text and the kept fields out of Arrow tables.

`json.records` defines what a field's path means. Structs, lists and strings are read here in bulk,
with the same result. Values of any other type are converted to JSON's, and passed to that module.

Arrays are built from buffers where that is easy, since `pa.array` and `to_numpy` import pandas, and
a cast imports `pyarrow.compute`. Either takes longer than reading a small file.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.reading.formats import kept_values as kinds
from corpus_pipeline.reading.formats.advice import quoted_names, text_field_remedy
from corpus_pipeline.reading.formats.batches import Batch, Problem, collect, invalid_documents
from corpus_pipeline.reading.formats.json.records import DECODER, document_of, kept_value, null_text
from corpus_pipeline.reading.formats.kept_values import Column
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.sources.files import Unreadable

Indices = NDArray[np.int64]

_TEXT_TYPES = ("string", "large_string", "string_view", "binary", "large_binary", "binary_view")
_LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
# The families of types that only their Python values can be followed into.
_OTHER_TYPES = (
    *("extension", "map", "dense_union", "sparse_union", "run_end_encoded"),
    *("list_view", "large_list_view", "fixed_size_binary"),
)
# The families that a cast to string writes as the same value.
_KINDS = {
    kinds.STRING: (*_TEXT_TYPES, "date", "time"),
    kinds.INTEGER: ("int", "uint"),
    kinds.FLOAT: ("float", "double", "decimal"),
    kinds.BOOLEAN: ("bool",),
}
KERNEL_FILE_BYTES = 64 << 20  # from here, a faster check of UTF-8 repays loading compiled code
_NOT_UTF8 = Problem("invalid_encoding", "the text is not valid UTF-8")


class _Path(NamedTuple):
    keys: list[str]  # as far as structs and lists lead
    type: pa.DataType  # of the values there
    first_list: int | None  # how many keys lead to the first list on the way
    rest: list[str]  # the keys that remain


class Columns:
    """Where a schema holds the fields that the options name."""

    def __init__(self, schema: pa.Schema, options: ReadOptions, file_bytes: int) -> None:
        self._options, self._file_bytes = options, file_bytes
        self._text = [_find(schema, field) for field in options.text_fields]
        self._kept = [_find(schema, field) for field in options.keep_fields]
        self._in_bulk = True
        for field, path in zip(options.text_fields, self._text, strict=True):
            # Before the path's end, a string may hold JSON, unless it is a field of a list's item.
            is_plain = path and (not path.rest or 0 < (path.first_list or 0) < len(path.keys))
            if path and (str(path.type).startswith(_OTHER_TYPES) or not is_plain):
                self._in_bulk = False
            elif path and str(path.type) not in (*_TEXT_TYPES, "null"):
                remedy = text_field_remedy(_text_paths(path.type, field) or _text_paths(schema))
                problem = f"the {field!r} column holds {str(path.type)[:200]!r}, not strings"
                raise Unreadable(f"{problem}. {remedy}.")
        if not any(self._text):
            there = f"there are {quoted_names(schema.names)}"
            remedy = text_field_remedy(_text_paths(schema))
            raise Unreadable(f"there is no {options.text_names} column ({there}). {remedy}.")
        paths = [path for path in self._text + self._kept if path]
        for path in paths:
            if "sparse_union<" in str(path.type):  # pyarrow 21 misplaces the nulls of their slices
                raise Unreadable(
                    f"the {path.keys[0]!r} column is a sparse union. Give it one type."
                )
        self.prefixes = list(dict.fromkeys(".".join(p.keys[: p.first_list]) for p in paths))
        self.names = list(dict.fromkeys(path.keys[0] for path in paths))
        self._shares_values = any(
            _plain_type(f.type) != f.type for f in map(schema.field, self.names)
        )

    def expanded(self, table: pa.RecordBatch) -> pa.RecordBatch:
        """Give each row its own values, where dictionaries or views share them."""
        if not self._shares_values:
            return table
        return table.cast(pa.schema(f.with_type(_plain_type(f.type)) for f in table.schema))

    def batches(self, table: pa.RecordBatch, first_row: int) -> Iterator[Batch]:
        """Yield the table's documents. Their lines count from `first_row`."""
        kept = [_kept(table, path) for path in self._kept]
        read = self._in_arrays if self._in_bulk else self._row_by_row
        for batch in read(table, first_row):
            if (long := batch.texts.sizes > blocks.MAX_RECORD_BYTES).any():
                raise Unreadable(blocks.too_large("text"), int(batch.lines[long][0]))
            yield batch._replace(columns=[column.take(batch.lines - first_row) for column in kept])

    def _row_by_row(self, table: pa.RecordBatch, first_row: int) -> Iterator[Batch]:
        table = table.select(list(dict.fromkeys(path.keys[0] for path in self._text if path)))
        options, row_type = self._options._replace(keep_fields=()), pa.struct(table.schema)
        records = (document_of(_as_json(row, row_type), "", options) for row in table.to_pylist())
        return collect(enumerate(records, first_row), options)

    def _in_arrays(self, table: pa.RecordBatch, first_row: int) -> Iterator[Batch]:
        found = {index: _strings(table, path) for index, path in enumerate(self._text) if path}
        text, items, items_with_text = next(iter(found.values()))[0], 0, 0
        if len(found) > 1 or any(path and path.first_list for path in self._text):
            text = self._joined([part[:2] for part in found.values()], table.num_rows)
        for strings, _, owners, item_rows in found.values():
            if len(item_rows):
                items += int(_valid(text)[item_rows].sum())
                items_with_text += int(
                    np.count_nonzero(np.diff(owners[_has_text(strings)], prepend=-1))
                )
        used = sum(bool(_has_text(part[0]).any()) << index for index, part in found.items())
        lines = np.arange(first_row, first_row + len(text))
        batch = Batch(_texts(text), lines, (), (), 0, used, items, items_with_text)
        bad = dict.fromkeys(np.flatnonzero(~_valid(text)).tolist(), null_text(self._options))
        if not _is_utf8(batch.texts, self._file_bytes >= KERNEL_FILE_BYTES):
            invalid = invalid_documents(batch.texts, self._options.skip_bad_records)
            bad |= {index: _NOT_UTF8 for index, _ in invalid}
        yield batch.without(bad)

    def _joined(self, found: list[tuple[pa.Array, Indices]], count: int) -> pa.Array:
        """Return each row's strings joined, or null if it has none."""
        import pyarrow.compute as pc

        strings = pa.concat_arrays([strings for strings, _ in found])
        rows = np.concatenate([rows for _, rows in found])
        has_string = np.bincount(rows[_valid(strings)], minlength=count) > 0
        order = np.flatnonzero(_has_text(strings))
        order = order[np.argsort(rows[order], kind="stable")]
        offsets = np.searchsorted(rows[order], np.arange(count + 1))
        buffers = [pa.py_buffer(np.packbits(has_string, bitorder="little")), pa.py_buffer(offsets)]
        indices = pa.Array.from_buffers(pa.int64(), len(order), [None, pa.py_buffer(order)])
        items = strings.take(indices)
        lists = pa.Array.from_buffers(pa.large_list(items.type), count, buffers, children=[items])
        separator = Texts.of([self._options.text_separator])
        return pc.binary_join(lists, _array(separator, items.type)[0])


def _is_list(kind: pa.DataType) -> bool:
    return type(kind) in _LIST_TYPES  # a map is a subclass


def _plain_type(kind: pa.DataType) -> pa.DataType:
    """Return the same type without its dictionaries and string views."""
    if pa.types.is_dictionary(kind):
        return kind.value_type
    if kind in (pa.string_view(), pa.binary_view()):
        return pa.large_binary()
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_plain_type(field.type)) for field in kind])
    if _is_list(kind) and _plain_type(kind.value_type) != kind.value_type:
        return pa.large_list(_plain_type(kind.value_type))
    return kind


def _find(schema: pa.Schema, field: str) -> _Path | None:
    keys = [field] if field in schema.names else field.split(".")
    kind, first_list = pa.struct(list(schema)), None
    for depth, key in enumerate(keys):
        if str(kind) in _TEXT_TYPES or str(kind).startswith(_OTHER_TYPES):
            return _Path(keys[:depth], kind, first_list, keys[depth:])
        if not pa.types.is_struct(kind) or kind.get_field_index(key) < 0:
            return None
        kind = _plain_type(kind.field(key).type)
        while _is_list(kind):
            kind, first_list = kind.value_type, first_list or depth + 1
    return _Path(keys, kind, first_list, [])


def _text_paths(kind: pa.DataType | pa.Schema, path: str = "") -> dict[str, int]:
    """Return the paths to strings, for `text_field_remedy`."""
    if isinstance(kind, (*_LIST_TYPES, pa.DictionaryType)):
        return _text_paths(kind.value_type, path)
    if isinstance(kind, (pa.Schema, pa.StructType)):
        inner = (_text_paths(f.type, f"{path}.{f.name}" if path else f.name) for f in kind)
        return {name: 0 for paths in inner for name in paths}
    return {path: 0} if str(kind) in _TEXT_TYPES or isinstance(kind, pa.JsonType) else {}


def _values(table: pa.RecordBatch, path: _Path) -> tuple[pa.Array, Indices, Indices, Indices]:
    """Return the values at a path, the row and list item of each, and the row of each list item.

    The items are those of the first list, if the path goes on from there.
    """
    values, rows = table.column(path.keys[0]), np.arange(table.num_rows)
    owners, item_rows = rows, None
    for key in [*path.keys[1:], None]:
        while _is_list(values.type):
            lengths = values.value_lengths().cast(pa.int64())
            counts = np.frombuffer(lengths.buffers()[1], np.int64, len(rows), 8 * lengths.offset)
            parents = np.repeat(np.arange(len(rows)), counts * _valid(lengths))
            values, rows, owners = values.flatten(), rows[parents], owners[parents]
            if item_rows is None and key is not None:
                owners, item_rows = np.arange(len(rows)), rows
        if key is not None:  # unlike `field`, `flatten` passes a null parent on to its children
            values = values.flatten()[values.type.get_field_index(key)]
    return values, rows, owners, rows[:0] if item_rows is None else item_rows


def _strings(table: pa.RecordBatch, path: _Path) -> tuple[pa.Array, Indices, Indices, Indices]:
    values, rows, owners, item_rows = _values(table, path)
    if values.type in (pa.string(), pa.binary()) and not values.null_count:
        values = _array(_texts(values), pa.large_binary())
    strings = values if values.type == pa.large_binary() else values.cast(pa.large_binary())
    strings.validate(full=True)
    return strings, rows, owners, item_rows


def _kept(table: pa.RecordBatch, path: _Path | None) -> Column:
    import pyarrow.compute as pc

    if path is None or path.first_list:
        return Column.filled(kinds.NESTED if path else kinds.MISSING, table.num_rows)
    values = _values(table, path)[0]
    if isinstance(values.type, pa.ExtensionType):  # such as pandas defines, if it is imported
        values = values.storage
    kind = next((kind for kind in _KINDS if str(values.type).startswith(_KINDS[kind])), None)
    if path.rest or not kind:
        plain = (_as_json(value, values.type) for value in values.to_pylist())
        return Column.of([kept_value(value, path.rest, "surrogatepass") for value in plain])
    if pa.types.is_decimal(values.type) and not values.type.scale:
        kind = kinds.INTEGER
    strings = values  # `field_table` checks that text is UTF-8
    if str(values.type) not in _TEXT_TYPES:
        strings = values.cast(pa.large_string())  # a float32 gets its shortest form: 0.7 stays 0.7
    if pa.types.is_timestamp(values.type):
        strings = pc.replace_substring(strings, " ", "T")
    strings = strings.cast(pa.large_binary())
    strings.validate(full=True)
    return Column(np.where(_valid(values), kind, kinds.NULL).astype(np.uint8), _texts(strings))


def _as_json(value: Any, kind: Any) -> Any:
    """Convert a value from `to_pylist` to what `json.records.DECODER` returns for its JSON."""
    while isinstance(kind, (pa.DictionaryType, pa.RunEndEncodedType)):
        kind = kind.value_type
    match value:
        case str() if isinstance(kind, pa.JsonType):
            with suppress(ValueError, RecursionError):
                return DECODER.decode(value)
            return value
        case None | str() | bool():
            return value
        case list() if isinstance(kind, pa.MapType):
            return {str(key): _as_json(item, kind.item_type) for key, item in value}
        case list() | tuple():
            return [_as_json(item, getattr(kind, "value_type", None)) for item in value]
        case dict():
            types = {f.name: f.type for f in kind} if isinstance(kind, pa.StructType) else {}
            return {key: _as_json(item, types.get(key)) for key, item in value.items()}
        case bytes():
            return value.decode(errors="surrogateescape")
        case timedelta():
            return str(value.total_seconds()).encode()
        case int() | float() | Decimal():
            return str(value).encode()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def _texts(strings: pa.Array) -> Texts:
    """Return a view of an array of strings or bytes."""
    if not len(strings):
        return Texts.of_bytes([])
    _, offset_buffer, data = strings.buffers()
    width = 8 if strings.type == pa.large_binary() else 4
    offsets = np.frombuffer(offset_buffer, f"i{width}", len(strings) + 1, width * strings.offset)
    whole = np.frombuffer(memoryview(data or b"").toreadonly(), np.uint8)
    own = offsets.astype(np.int64) - offsets[0]
    return Texts(whole[offsets[0] : offsets[-1]], own[:-1], own[1:])


def _array(texts: Texts, kind: pa.DataType) -> pa.Array:
    """Return texts that lie end to end as an array of a type with 64-bit offsets."""
    offsets = np.r_[0, texts.ends]
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(texts.data)]
    return pa.Array.from_buffers(kind, len(texts), buffers)


def _is_utf8(texts: Texts, compiled: bool) -> bool:
    """Check texts that lie end to end. On Hindi the kernel is many times as fast as Arrow."""
    if compiled:
        from corpus_pipeline.reading.formats.utf8_kernel import scan_text

        begins_mid_character = texts.data[texts.starts[texts.sizes > 0]] & 0xC0 == 0x80
        return scan_text(texts.data.data)[0] and not begins_mid_character.any()
    try:
        _array(texts, pa.large_string()).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _valid(values: pa.Array) -> NDArray[np.bool_]:
    """Return which values are not null."""
    if not values.null_count:
        return np.ones(len(values), np.bool_)
    bits = np.unpackbits(np.frombuffer(values.buffers()[0], np.uint8), bitorder="little")
    return bits[values.offset : values.offset + len(values)].view(np.bool_)


def _has_text(strings: pa.Array) -> NDArray[np.bool_]:
    return _valid(strings) & (_texts(strings).sizes > 0)
