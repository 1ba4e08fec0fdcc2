"""Every Arrow type, as text and as a kept field, against pyarrow's own `to_pylist`."""

import io
import json
import random
import uuid
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from corpus_pipeline.errors import InputError
from tests.reading.saving import arrow, batches_of, stream_of

ROWS = 40
MOMENT = datetime(2020, 1, 2, 3, 4, 5)


def words(rng):
    return "".join(rng.choices('aक😀 "\n', k=rng.choice([0, 2, 20])))


def column(kind, value):
    return lambda rng, count: pa.array(
        [value(rng) if rng.random() < 0.8 else None for _ in range(count)], kind
    )


def extension(kind, storage):
    return lambda rng, count: pa.ExtensionArray.from_storage(kind, storage(rng, count))


def integers(kind):
    limits = np.iinfo(kind.to_pandas_dtype())
    return column(kind, lambda rng: rng.randint(limits.min, min(limits.max, 2**63 - 1)))


STRING = column(pa.string(), words)
TEXTS = {
    **{name: column(pa.type_for_alias(name), words) for name in ("string", "large_string")},
    **{name: column(pa.type_for_alias(name), words) for name in ("binary", "large_binary")},
    **{name: column(pa.type_for_alias(name), words) for name in ("string_view", "binary_view")},
    "fixed_size_binary": column(pa.binary(3), lambda rng: rng.choice(["क", "abc"])),
    "dictionary": lambda rng, count: STRING(rng, count).dictionary_encode(),
    "run_end_encoded": lambda rng, count: pc.run_end_encode(STRING(rng, count)),
    "json": extension(pa.json_(), column(pa.string(), lambda rng: json.dumps(words(rng)))),
    "opaque": extension(pa.opaque(pa.string(), "a", "b"), STRING),
    "uuid": extension(pa.uuid(), column(pa.binary(16), lambda rng: rng.randbytes(16))),
    "dense_union": lambda rng, count: pa.UnionArray.from_dense(
        pa.array([0] * count, pa.int8()), pa.array(range(count), pa.int32()), [STRING(rng, count)]
    ),
}
OTHERS = {
    **{
        name: integers(pa.type_for_alias(name))
        for name in (f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
    },
    "null": lambda rng, count: pa.nulls(count),
    "bool": column(pa.bool_(), lambda rng: rng.random() < 0.5),
    "bool8": extension(pa.bool8(), column(pa.int8(), lambda rng: rng.randrange(3))),
    "float16": column(pa.float16(), lambda rng: np.float16(rng.random())),
    "float32": column(pa.float32(), lambda rng: rng.randrange(-99, 99) / 8),
    "float64": column(pa.float64(), lambda rng: rng.choice([rng.random(), 1e300, -np.inf])),
    **{
        str(kind): column(kind, lambda rng: Decimal(rng.randrange(-999, 999)) / 100)
        for kind in (
            pa.decimal32(5, 2),
            pa.decimal64(9, 4),
            pa.decimal128(30, 20),
            pa.decimal256(50, 9),
        )
    },
    "decimal id": column(pa.decimal128(38, 0), lambda rng: Decimal(rng.getrandbits(62))),
    **{str(kind): column(kind, lambda rng: MOMENT.date()) for kind in (pa.date32(), pa.date64())},
    **{str(k): column(k, lambda rng: MOMENT.time()) for k in (pa.time32("s"), pa.time64("ns"))},
    **{
        str(kind): column(kind, lambda rng: MOMENT + timedelta(seconds=rng.randrange(10**9)))
        for kind in (pa.timestamp("s"), pa.timestamp("ns"), pa.timestamp("ms", "Asia/Kolkata"))
    },
    "duration": column(pa.duration("ms"), lambda rng: rng.randrange(10**6)),
}


def offsets(count, kind="int32"):
    return pa.array(range(0, 2 * count + 1, 2), kind)


def nulls(rng, count):
    return pa.array([rng.random() < 0.2 for _ in range(count)])


# Each makes `count` values out of twice as many, and has the keys that lead back to those.
RECORDS = {
    "plain": (lambda rng, values, count: values[count:], ""),
    "struct": (
        lambda rng, values, count: pa.StructArray.from_arrays(
            [values[:count]], ["k"], mask=nulls(rng, count)
        ),
        ".k",
    ),
    "map": (
        lambda rng, values, count: pa.MapArray.from_arrays(
            offsets(count), ["j", "k"] * count, values
        ),
        ".k",
    ),
}
LISTS = {
    "list": lambda rng, values, count: pa.ListArray.from_arrays(
        offsets(count), values, mask=nulls(rng, count)
    ),
    "large_list": lambda _, values, n: pa.LargeListArray.from_arrays(offsets(n, "int64"), values),
    "fixed_size_list": lambda _, values, n: pa.FixedSizeListArray.from_arrays(values, 2),
    "list_view": lambda _, values, n: pa.ListViewArray.from_arrays(offsets(n)[:n], [2] * n, values),
}
CONTAINERS = RECORDS | {name: (wrap, "") for name, wrap in LISTS.items()}


def nested(rng, leaf, containers):
    """Return a column of leaves inside two random containers, and the path to the leaves."""
    values, path = leaf(rng, 4 * ROWS), ""
    for count in (2 * ROWS, ROWS):
        wrap, key = containers[rng.choice(sorted(containers))]
        values, path = wrap(rng, values, count), key + path
    return values, "x" + path


def saved_forms(save, values):
    """Yield each file that pyarrow can write and read back, with the values that it finds."""
    columns = {"x": values, "text": ["a"] * len(values)}
    data = arrow(columns)
    yield save("a.arrow", data), pa.ipc.open_stream(data).read_all()["x"].to_pylist()
    try:
        pq.write_table(pa.table(columns), out := io.BytesIO())
        found = pq.read_table(out)["x"].to_pylist()
    except pa.ArrowException:  # Parquet has no unions, for example
        return
    yield save("a.parquet", out.getvalue()), found


def leaves(value, is_json):
    match value:
        case {"k": inner} | [("j", _), ("k", inner)]:
            return leaves(inner, is_json)
        case list():
            return [leaf for item in value for leaf in leaves(item, is_json)]
        case bytes() | uuid.UUID():
            return [value.decode() if isinstance(value, bytes) else str(value)]
    return [] if value is None else [json.loads(value) if is_json else value]


@pytest.mark.parametrize("name", TEXTS)
def test_text_is_the_strings_that_pyarrow_finds(save, name):
    rng = random.Random(name)
    for _ in range(12):
        values, field = nested(rng, TEXTS[name], CONTAINERS)
        for path, rows in saved_forms(save, values):
            strings = [leaves(row, name == "json") for row in rows]
            batches = batches_of(stream_of(path, text_field=field, skip_bad_records=True))
            found = [text for batch in batches for text in batch.texts.strings()]
            assert found == ["\n".join(filter(None, row)) for row in strings if row], values.type


def as_written(found, expected):
    if isinstance(expected, date | time):
        return type(expected).fromisoformat(found) == expected
    if isinstance(expected, timedelta):
        return found == expected.total_seconds()
    if isinstance(expected, Decimal):
        return found == (float(expected) if expected.as_tuple().exponent else int(expected))
    return found == expected and isinstance(found, bool) == isinstance(expected, bool)


@pytest.mark.parametrize("name", TEXTS | OTHERS)
def test_a_kept_field_is_the_value_that_pyarrow_finds(save, name):
    rng = random.Random(name)
    for containers in (RECORDS, RECORDS, {"plain": RECORDS["plain"]}):
        values, field = nested(rng, (TEXTS | OTHERS)[name], containers)
        for path, rows in saved_forms(save, values):
            [batch] = batches_of(stream_of(path, keep_fields=(field,)))
            for found, row in zip(batch.fields[field].to_pylist(), rows, strict=True):
                [expected] = leaves(row, name == "json") or [None]
                assert as_written(found, expected), (values.type, found, expected)


@pytest.mark.parametrize("name", [name for name in OTHERS if name != "null"])
def test_other_types_are_not_text(save, name):
    for path, _ in saved_forms(save, OTHERS[name](random.Random(0), 1)):
        with pytest.raises(InputError, match=r"not strings|not a string|is null"):
            batches_of(stream_of(path, text_field="x"))


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (pa.array([(1, 2, 3)], pa.month_day_nano_interval()), "is a list or an object"),
        (pa.array([[1]], pa.list_view(pa.int8())), "is a list or an object"),
        (pa.array([2**63], pa.uint64()), "does not fit int64"),
        (pa.array([b"\xff"]), "holds bytes that are not text"),
    ],
)
def test_a_value_that_cannot_be_kept_names_the_cause(save, values, words):
    for path, _ in saved_forms(save, values):
        with pytest.raises(InputError, match=f":1: the field 'x' .*{words}"):
            batches_of(stream_of(path, keep_fields=("x",)))


def test_a_sparse_union_is_refused(save):
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array(["a"])])
    with pytest.raises(InputError, match=r"text: sparse_union.* has a sparse union"):
        batches_of(stream_of(save("a.arrow", arrow({"text": union}))))
