"""Taking the text and the kept fields out of Arrow tables.

`json.records` defines what a field's path means. Structs, lists and strings are read here in bulk,
with the same result. Values of any other type are converted to JSON's, and passed to that module.

Arrays are built from buffers, since `pa.array` and `to_numpy` import pandas, and a plain column of
strings does without `pyarrow.compute`. Either import takes longer than reading a small file.
"""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.reading.formats import kept_values as kinds
from corpus_pipeline.reading.formats.batches import Batch, Problem, collect
from corpus_pipeline.reading.formats.json import records
from corpus_pipeline.reading.formats.kept_values import Column
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.sources.files import Unreadable

Indices = NDArray[np.int64]

LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
_TEXT_TYPES = ("string", "large_string", "string_view", "binary", "large_binary", "binary_view")
# The families of types that a cast to string writes as the same value.
_KINDS = {
    kinds.STRING: (*_TEXT_TYPES, "date", "time"),
    kinds.INTEGER: ("int", "uint"),
    kinds.FLOAT: ("float", "double", "decimal"),
    kinds.BOOLEAN: ("bool",),
}
_NOT_TEXT = ("int", "uint", "halffloat", "float", "double", "decimal", "bool", "date", "time")
_NOT_UTF8 = Problem("invalid_encoding", "the text is not valid UTF-8")


def read_table(table: pa.RecordBatch, first_row: int, options: ReadOptions) -> Iterator[Batch]:
    """Yield a table's documents. Their lines count from `first_row`."""
    rows, names = table.to_struct_array(), table.schema.names
    kept = [_kept(rows, records.keys_of(field, names)) for field in options.keep_fields]
    try:
        batches = iter([_in_bulk(rows, names, first_row, options)])
    except NotImplementedError:  # here or in pyarrow, as for a map or a string that holds JSON
        only_text = options._replace(keep_fields=())
        parsed = (records.document_of(row, "", only_text) for row in _json_values(rows))
        batches = collect(enumerate(parsed, first_row), only_text)
    for batch in batches:
        yield batch._replace(columns=[column.take(batch.lines - first_row) for column in kept])


def _in_bulk(rows: pa.Array, names: list[str], first_row: int, options: ReadOptions) -> Batch:
    lists: list[tuple[Indices, pa.Array]] = []
    keys = (records.keys_of(field, names) for field in options.text_fields)
    found = [_text(rows, path, options, lists) for path in keys]
    text, numbers = found[0], np.arange(len(rows))
    if len(found) > 1:
        strings = pa.concat_arrays([part.cast(pa.large_binary()) for part in found])
        text = _joined(strings, np.tile(numbers, len(found)), len(rows), options)
    texts = _texts(text)
    batch = Batch(
        texts,
        numbers + first_row,
        used_fields=sum(bool(_has_text(part).any()) << index for index, part in enumerate(found)),
        items=sum(int(_valid(text)[owners].sum()) for owners, _ in lists),
        items_with_text=sum(int(_has_text(items).sum()) for _, items in lists),
    )
    bad = dict.fromkeys(_not_utf8(text, texts), _NOT_UTF8)
    nulls = np.flatnonzero(~_valid(text)).tolist()
    return batch.without(bad | dict.fromkeys(nulls, records.null_text(options)))


def _not_utf8(strings: pa.Array, texts: Texts) -> Iterable[int]:
    """Return the indices of the strings that are not UTF-8. `texts` is a view of them.

    pyarrow checks a gigabyte of ASCII in the time that a process's first kernel takes to load.
    Once one is loaded, ours is the quicker. On other text pyarrow is 30 times as slow.
    """
    sample, has_kernels = texts.data[::997], "llvmlite.binding" in sys.modules
    if not has_kernels and np.count_nonzero(sample > 127) <= 64 + len(sample) // 20:
        with suppress(pa.ArrowInvalid):
            is_large = strings.type == pa.large_binary()
            strings.view(pa.large_string() if is_large else pa.string()).validate(full=True)
            return ()
    from corpus_pipeline.reading.formats.utf8_kernel import invalid_documents

    return invalid_documents(texts)


def _text(
    values: pa.Array,
    keys: list[str],
    options: ReadOptions,
    lists: list[tuple[Indices, pa.Array]] | None,
) -> pa.Array:
    """Return the text that the keys lead to in each value, as bytes, or null if there is none.

    If the keys go through a list, append to `lists` the row and the text of each of its items.
    Inside that list `lists` is None.
    """
    values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
    if type(values.type) in LIST_TYPES:  # a map is a subclass
        items = _text(values.flatten(), keys, options, None)
        lengths = values.value_lengths().cast(pa.int64())
        counts = np.frombuffer(lengths.buffers()[1], np.int64, len(values), 8 * lengths.offset)
        owners = np.repeat(np.arange(len(values)), counts * _valid(lengths))
        if keys and lists is not None:
            lists.append((owners, items))
        return _joined(items, owners, len(values), options)
    if keys and pa.types.is_struct(values.type):
        child = _child(values, keys[0])
        is_text = lists is None and str(child.type) in _TEXT_TYPES  # as a chat turn's content is
        return _text(child, [] if is_text else keys[1:], options, lists)
    if pa.types.is_null(values.type) or (not keys and str(values.type) in _TEXT_TYPES):
        return _as_bytes(values)
    if not keys and str(values.type).startswith((*_NOT_TEXT, "duration", "struct")):
        problem = f"the {options.text_names} column holds {str(values.type)[:200]!r}, not strings"
        raise Unreadable(f"{problem}. Set text_field.")
    raise NotImplementedError


def _joined(strings: pa.Array, owners: Indices, count: int, options: ReadOptions) -> pa.Array:
    """Join the strings that each of `count` owners has. One that has none gets null."""
    import pyarrow.compute as pc

    from corpus_pipeline.corpus.fields import label_column, number_column

    order = np.flatnonzero(_has_text(strings))
    order = order[np.argsort(owners[order], kind="stable")]
    groups = pa.LargeListArray.from_arrays(
        number_column(np.searchsorted(owners[order], np.arange(count + 1))),
        strings.cast(pa.large_binary()).take(number_column(order)),
    )
    # A null separator makes the result null.
    has_string = np.bincount(owners[_valid(strings)], minlength=count) > 0
    separators = label_column([options.text_separator], np.where(has_string, 0, -1))
    return pc.binary_join(groups, separators.cast(pa.large_binary()))


def _child(values: pa.StructArray, key: str) -> pa.Array:
    """Return a field of structs. Unlike `field`, `flatten` makes it null where they are."""
    index = values.type.get_field_index(key)
    return values.flatten()[index] if index >= 0 else pa.nulls(len(values))


def _kept(values: pa.Array, keys: list[str]) -> Column:
    import pyarrow.compute as pc

    if keys and pa.types.is_struct(values.type):
        if values.type.get_field_index(keys[0]) < 0:
            return Column.missing(len(values))
        return _kept(_child(values, keys[0]), keys[1:])
    if isinstance(values.type, pa.ExtensionType):  # such as pandas defines, if it is imported
        values = values.storage
    values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
    kind = next((kind for kind in _KINDS if str(values.type).startswith(_KINDS[kind])), None)
    if keys or not kind:
        return Column.of(
            [records.kept_value(v, keys, "surrogatepass") for v in _json_values(values)]
        )
    if pa.types.is_decimal(values.type) and not values.type.scale:
        kind = kinds.INTEGER
    # `field_table` checks that text is UTF-8. A float32 gets its shortest form: 0.7 stays 0.7.
    strings = values if str(values.type) in _TEXT_TYPES else values.cast(pa.string())
    if pa.types.is_timestamp(values.type):
        strings = pc.replace_substring(strings, " ", "T")
    found = np.where(_valid(values), kind, kinds.NULL).astype(np.uint8)
    return Column(found, _texts(_as_bytes(strings)))


def _json_values(values: pa.Array) -> Iterator[Any]:
    if "sparse_union<" in str(values.type):  # pyarrow 21 misplaces the nulls of their slices
        raise Unreadable(f"{str(values.type)[:200]!r} has a sparse union. Give it one type.")
    return (_as_json(value, values.type) for value in values.to_pylist())


def _as_json(value: Any, kind: Any) -> Any:
    """Convert a value from `to_pylist` to what `json.records.DECODER` returns for its JSON."""
    while isinstance(kind, (pa.DictionaryType, pa.RunEndEncodedType)):
        kind = kind.value_type
    match value:
        case str() if isinstance(kind, pa.JsonType):
            with suppress(ValueError, RecursionError):
                return records.DECODER.decode(value)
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


def _as_bytes(strings: pa.Array) -> pa.Array:
    """Return strings as bytes, with their offsets checked. Plain ones are not copied."""
    is_plain = strings.type == pa.string()
    strings = strings.view(pa.binary()) if is_plain else strings.cast(pa.large_binary())
    strings.validate(full=True)
    return strings


def _texts(strings: pa.Array) -> Texts:
    """Return a view of an array of bytes."""
    if not len(strings):
        return Texts.of_bytes([])
    _, offset_buffer, data = strings.buffers()
    width = 8 if strings.type == pa.large_binary() else 4
    offsets = np.frombuffer(offset_buffer, f"i{width}", len(strings) + 1, width * strings.offset)
    whole = np.frombuffer(memoryview(data or b"").toreadonly(), np.uint8)
    own = offsets.astype(np.int64) - offsets[0]
    return Texts(whole[offsets[0] : offsets[-1]], own[:-1], own[1:])


def _valid(values: pa.Array) -> NDArray[np.bool_]:
    """Return which values are not null."""
    if not values.null_count:
        return np.ones(len(values), np.bool_)
    bits = np.unpackbits(np.frombuffer(values.buffers()[0], np.uint8), bitorder="little")
    return bits[values.offset : values.offset + len(values)].view(np.bool_)


def _has_text(strings: pa.Array) -> NDArray[np.bool_]:
    return _valid(strings) & (_texts(strings).sizes > 0)
