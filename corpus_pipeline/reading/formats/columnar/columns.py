"""Taking the text and the kept fields out of Arrow tables, as `json.records` does for JSON."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.reading.formats import kept_values as kinds
from corpus_pipeline.reading.formats.advice import quoted_names, text_field_remedy
from corpus_pipeline.reading.formats.batches import BadRecord, Batch, invalid_documents, without
from corpus_pipeline.reading.formats.json.records import null_text
from corpus_pipeline.reading.formats.kept_values import Column
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.sources.streams import Unreadable

_TEXT_TYPES = ("string", "large_string", "string_view", "binary", "large_binary", "binary_view")
_LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
_NOT_UTF8 = BadRecord("invalid_encoding", "the text is not valid UTF-8")


class _Path(NamedTuple):
    keys: list[str]
    type: pa.DataType  # of the values at its end
    first_list: int | None  # how many keys lead to the first list on the way


class Columns:
    """Where a schema holds the fields that the options name."""

    def __init__(self, schema: pa.Schema, options: ReadOptions) -> None:
        self._options = options
        self._text = [_find(schema, field) for field in options.text_fields]
        self._kept = [_find(schema, field) for field in options.keep_fields]
        for field, path in zip(options.text_fields, self._text, strict=True):
            if path and str(path.type) not in (*_TEXT_TYPES, "null"):
                remedy = text_field_remedy(_text_paths(path.type, field) or _text_paths(schema))
                problem = f"the {field!r} column holds {str(path.type)[:200]!r}, not strings"
                raise Unreadable(f"{problem}. {remedy}.")
        if not any(self._text):
            there = f"there are {quoted_names(schema.names)}"
            remedy = text_field_remedy(_text_paths(schema))
            raise Unreadable(f"there is no {options.text_names} column ({there}). {remedy}.")
        paths = [path for path in self._text + self._kept if path]
        self.prefixes = list(dict.fromkeys(".".join(p.keys[: p.first_list]) for p in paths))
        self.schema = pa.schema(map(schema.field, dict.fromkeys(p.keys[0] for p in paths)))

    def expanded(self, table: pa.RecordBatch) -> pa.RecordBatch:
        """The same rows with each dictionary replaced by its values."""
        return table.cast(pa.schema(f.with_type(_plain_type(f.type)) for f in table.schema))

    def batches(self, table: pa.RecordBatch, first_row: int) -> Iterator[Batch]:
        """The table's documents, in slices of about a block."""
        text, used_fields = self._joined_text(table)
        kept = [_kept(table, path) for path in self._kept]
        whole = _texts(text)
        start = 0
        while start < len(whole):
            base = whole.starts[start]
            stop = min(int(np.searchsorted(whole.ends, base + blocks.BLOCK_BYTES)) + 1, len(whole))
            texts = _texts(text[start:stop])
            if texts.sizes[-1] > blocks.MAX_RECORD_BYTES:
                raise Unreadable(blocks.too_large("text"), first_row + stop - 1)
            columns = [column.take(slice(start, stop)) for column in kept]
            lines = np.arange(first_row + start, first_row + stop)
            batch = Batch(texts, lines, columns=columns, used_fields=used_fields)
            yield without(batch, self._bad_rows(text[start:stop], batch))
            start = stop

    def _joined_text(self, table: pa.RecordBatch) -> tuple[pa.Array, int]:
        """Each row's text, or null if it has no string; and a mask of the fields with any text."""
        found = {index: _strings(table, path) for index, path in enumerate(self._text) if path}
        used = sum((len(_texts(strings).data) > 0) << i for i, (strings, _) in found.items())
        if len(found) == 1 and all(path.first_list is None for path in self._text if path):
            return next(iter(found.values()))[0], used
        strings = pa.concat_arrays([strings for strings, _ in found.values()])
        rows = np.concatenate([rows for _, rows in found.values()])
        has_string = np.bincount(rows[_valid(strings)], minlength=table.num_rows) > 0
        order = np.flatnonzero(_valid(strings) & (_texts(strings).sizes > 0))
        order = order[np.argsort(rows[order], kind="stable")]
        offsets = np.searchsorted(rows[order], np.arange(table.num_rows + 1))
        buffers = [pa.py_buffer(np.packbits(has_string, bitorder="little")), pa.py_buffer(offsets)]
        items = strings.take(
            pa.Array.from_buffers(pa.int64(), len(order), [None, pa.py_buffer(order)])
        )
        lists = pa.Array.from_buffers(
            pa.large_list(items.type), table.num_rows, buffers, children=[items]
        )
        separator = pa.scalar(self._options.text_separator.encode(), items.type)
        return pc.binary_join(lists, separator), used

    def _bad_rows(self, text: pa.Array, batch: Batch) -> dict[int, BadRecord]:
        nulls = np.flatnonzero(~_valid(text)).tolist()
        bad = dict.fromkeys(nulls, null_text(self._options))
        for texts in (batch.texts, *(column.values for column in batch.columns)):
            if not _is_utf8(texts):
                invalid = invalid_documents(texts, self._options.skip_bad_records)
                bad |= {index: _NOT_UTF8 for index, _ in invalid}
        return bad


def has_dictionary(schema: pa.Schema) -> bool:
    return any(_plain_type(field.type) != field.type for field in schema)


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return kind.value_type
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_plain_type(field.type)) for field in kind])
    if isinstance(kind, _LIST_TYPES) and _plain_type(kind.value_type) != kind.value_type:
        return pa.large_list(_plain_type(kind.value_type))
    return kind


def _find(schema: pa.Schema, field: str) -> _Path | None:
    keys = [field] if field in schema.names else field.split(".")
    kind, first_list = pa.struct(list(schema)), None
    for depth, key in enumerate(keys, 1):
        if first_list and str(kind) in _TEXT_TYPES:
            return _Path(keys[: depth - 1], kind, first_list)
        if not pa.types.is_struct(kind) or kind.get_field_index(key) < 0:
            return None
        kind = _plain_type(kind.field(key).type)
        while isinstance(kind, _LIST_TYPES):
            kind, first_list = kind.value_type, first_list or depth
    return _Path(keys, kind, first_list)


def _text_paths(kind: pa.DataType | pa.Schema, path: str = "") -> dict[str, int]:
    """The paths to strings, for `text_field_remedy`."""
    if isinstance(kind, (*_LIST_TYPES, pa.DictionaryType)):
        return _text_paths(kind.value_type, path)
    if isinstance(kind, (pa.Schema, pa.StructType)):
        inner = (_text_paths(f.type, f"{path}.{f.name}" if path else f.name) for f in kind)
        return {name: 0 for paths in inner for name in paths}
    return {path: 0} if str(kind) in _TEXT_TYPES else {}


def _values(table: pa.RecordBatch, path: _Path) -> tuple[pa.Array, NDArray[np.int64]]:
    """Every value at the end of a path, in order, and the row of each."""
    values, rows = table.column(path.keys[0]), np.arange(table.num_rows)
    for key in [*path.keys[1:], None]:
        while isinstance(values.type, _LIST_TYPES):
            lengths = pc.list_value_length(values).cast(pa.int64())
            counts = np.frombuffer(lengths.buffers()[1], np.int64, len(rows), 8 * lengths.offset)
            values, rows = values.flatten(), np.repeat(rows, counts * _valid(lengths))
        if key is not None:  # unlike `field`, `flatten` passes a null parent on to its children
            values = values.flatten()[values.type.get_field_index(key)]
    return values, rows


def _strings(table: pa.RecordBatch, path: _Path) -> tuple[pa.Array, NDArray[np.int64]]:
    values, rows = _values(table, path)
    strings = values.cast(pa.large_binary())
    strings.validate(full=True)
    return strings, rows


def _kept(table: pa.RecordBatch, path: _Path | None) -> Column:
    column = Column.missing(table.num_rows)
    if path is None:
        return column
    if path.first_list or pa.types.is_nested(path.type):
        return column._replace(kinds=np.full_like(column.kinds, kinds.NESTED))
    values, kind = _values(table, path)[0], kinds.STRING
    if pa.types.is_floating(path.type) or pa.types.is_decimal(path.type):
        # A float32 goes straight to its shortest decimal form, so that 0.7 stays 0.7.
        values = values if path.type == pa.float32() else values.cast(pa.float64())
        kind = kinds.FLOAT
    elif pa.types.is_integer(path.type):
        kind = kinds.INTEGER
    elif pa.types.is_boolean(path.type):
        kind = kinds.BOOLEAN
    if str(path.type) not in _TEXT_TYPES:  # dates and times become text too
        values = values.cast(pa.large_string())
    if pa.types.is_timestamp(path.type):
        values = pc.replace_substring(values, " ", "T")
    values = values.cast(pa.large_binary())
    values.validate(full=True)
    return Column(np.where(_valid(values), kind, kinds.NULL).astype(np.uint8), _texts(values))


def _texts(strings: pa.Array) -> Texts:
    """A view of a large_binary array."""
    if not len(strings):
        return Texts.of_bytes([])
    _, offset_buffer, data = strings.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(strings) + 1, 8 * strings.offset)
    whole = np.frombuffer(memoryview(data or b"").toreadonly(), np.uint8)
    own = offsets - offsets[0]
    return Texts(whole[offsets[0] : offsets[-1]], own[:-1], own[1:])


def _valid(values: pa.Array) -> NDArray[np.bool_]:
    """Which values are not null. (`to_numpy` would import pandas.)"""
    if not values.null_count:
        return np.ones(len(values), np.bool_)
    bits = np.unpackbits(np.frombuffer(values.buffers()[0], np.uint8), bitorder="little")
    return bits[values.offset : values.offset + len(values)].view(np.bool_)


def _is_utf8(texts: Texts) -> bool:
    """For texts that lie end to end."""
    buffers = [None, pa.py_buffer(np.r_[texts.starts, texts.ends[-1:]]), pa.py_buffer(texts.data)]
    try:
        pa.Array.from_buffers(pa.large_string(), len(texts), buffers).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
