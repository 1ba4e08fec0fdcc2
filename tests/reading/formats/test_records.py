"""Records of every ordinary shape, written by pyarrow, pandas and `datasets`."""

import io
import json
import re
from datetime import date, datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.reading.formats.columnar import files
from tests.reading.saving import arrow, batches_of, parquet, read, stream_of, texts_of


def as_table(records):
    return pa.Table.from_struct_array(pa.array(records))


WRITERS = {
    "jsonl": lambda records: "".join(json.dumps(record) + "\n" for record in records),
    "json": lambda records: json.dumps(records, indent=1),
    "parquet": lambda records: parquet(as_table(records), rows=2),
    "arrow": lambda records: arrow(as_table(records)),
}


@pytest.fixture(params=[*WRITERS, "compiled"])
def saved(request, save):
    """Save records in each format in turn."""
    suffix = request.param
    if suffix == "compiled":
        request.getfixturevalue("compiled")
        suffix = "jsonl"
    return lambda records: save(f"a.{suffix}", WRITERS[suffix](records))


def turns(*contents):
    return {"messages": [{"role": "user", "content": content} for content in contents]}


ALPACA = [
    {"output": "5", "input": "2, 3", "instruction": "Add"},
    {"instruction": "Go", "input": ""},
]
SHAPES = {
    "chat": (
        [turns("क", "b"), turns("", None, "c"), turns("")],
        "messages.content",
        ["क|b", "c", ""],
    ),
    "several fields": (ALPACA, ["instruction", "input", "output"], ["Add|2, 3|5", "Go"]),
    "list of strings": ([{"text": ["a", None, "b"]}, {"text": ["c"]}], "text", ["a|b", "c"]),
    "list of lists": ([{"d": {"s": [["a"], [], ["b", "c"]]}}], "d.s", ["a|b|c"]),
    "content parts": (
        [turns([{"text": "a"}, {"url": "x"}], [{"text": "b"}])],
        "messages.content.text",
        ["a|b"],
    ),
    "a list, then a field": (
        [{"title": "t", **turns("a", "b")}, {"title": "u"}],
        ["messages.content", "title"],
        ["a|b|t", "u"],
    ),
    "strings before the path's end": ([turns("a", "b")], "messages.content.text", ["a|b"]),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_strings_of_a_record_are_joined_in_order(saved, shape):
    records, field, expected = SHAPES[shape]
    assert read(saved(records), text_field=field, text_separator="|") == expected


def test_a_record_with_no_string_is_dropped_by_its_line(saved):
    path = saved([turns("a"), turns(), turns(None), {"messages": None}, turns("b")])
    stream = stream_of(path, text_field="messages.content", skip_bad_records=True)
    assert texts_of(stream) == ["a", "b"]
    assert stream.metrics()["dropped"] == 3


@pytest.mark.parametrize(
    ("record", "field", "paths"),
    [
        (turns("Is it far?"), "text", "'messages.role', 'messages.content'"),
        (turns("Is it far?"), "messages", "role.*content"),
        (turns("Is it far?"), "messages.text", "'messages.role', 'messages.content'"),
        (ALPACA[0], "text", "'output', 'input', 'instruction'"),
    ],
)
def test_a_wrong_field_gets_the_paths_that_the_record_has(saved, record, field, paths):
    with pytest.raises(InputError, match=f"{paths}.* Set text_field"):
        read(saved([record]), text_field=field)


def test_a_listed_field_that_no_record_has_gets_a_warning(saved):
    stream = stream_of(saved(ALPACA), text_field=["instruction", "outptu", "input"])
    texts_of(stream)
    [warning] = stream.warnings()
    assert warning.endswith("no record has any text in 'outptu'. Check text_field.")


def test_a_text_field_that_is_always_empty_gets_a_warning(saved):
    stream = stream_of(saved([{"text": "", "body": "a"}] * 2))
    assert texts_of(stream) == ["", ""]
    [warning] = stream.warnings()
    assert "no record has any text in 'text'" in warning


def test_turns_without_text_are_counted(saved):
    stream = stream_of(
        saved([turns("a", None, "b"), turns("", "c")]), text_field="messages.content"
    )
    assert texts_of(stream) == ["a\nb", "c"]
    assert stream.metrics()["items_without_text"] == 2
    assert [warning[:12] for warning in stream.warnings()] == ["2 of 5 turns"]


def test_json_in_a_string_is_followed_and_a_turn_s_own_text_is_not(saved):
    messages = [{"content": "a"}, {"tool_calls": []}, {"content": '{"text": "b"}'}]
    path = saved([{"messages": list(map(json.dumps, messages)), "meta": '{"n": 7}', "text": "c"}])
    for field in ("messages.content", "messages.content.text"):
        assert read(path, text_field=field) == ['a\n{"text": "b"}']
    assert kept(path, "meta.n").to_pylist() == [{"meta.n": 7}]


def test_uneven_chats_saved_by_datasets(tmp_path):
    from datasets import Dataset

    records = [turns("a", [{"text": "ब"}]) | {"meta": {"n": 1}}, turns("c") | {"meta": {"x": ""}}]
    dataset = Dataset.from_list(records, on_mixed_types="use_json")
    assert "arrow.json" in str(dataset.data.schema)
    dataset.to_parquet(tmp_path / "a.parquet")
    dataset.save_to_disk(tmp_path / "saved")
    for name in ("a.parquet", "saved"):
        stream = stream_of(
            tmp_path / name, text_field="messages.content.text", keep_fields=("meta.n",)
        )
        [batch] = batches_of(stream)
        assert batch.texts.strings() == ["a\nब", "c"]
        assert batch.fields["meta.n"].to_pylist() == [1, None]


def test_chats_saved_by_datasets(tmp_path):
    from datasets import Dataset

    dataset = Dataset.from_list([turns("a", "b"), turns("c")])
    dataset.to_json(tmp_path / "a.json")
    dataset.to_parquet(tmp_path / "a.parquet")
    dataset.save_to_disk(tmp_path / "saved")
    for name in ("a.json", "a.parquet", "saved"):
        assert read(tmp_path / name, text_field="messages.content") == ["a\nb", "c"]


FRAME = pd.DataFrame({"n": [1, 2, 3], "text": ["a", "ब", "c"]})
SQUAD = {"data": [{"p": [{"text": "a"}, {"text": "ब"}], "x": [1]}, {"p": [{"text": "c"}]}]}


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    ("content", "field"),
    [
        (FRAME.to_json(), "text"),
        (FRAME.to_json(orient="index"), "."),
        (FRAME.to_json(orient="table"), "data"),
        (json.dumps({"v": {"rows": ["a", "ब", "c"]}}), "v.rows"),
        (json.dumps({"by_id": json.loads(FRAME.to_json(orient="index"))}), "by_id"),
        (json.dumps(SQUAD), "data.p"),
    ],
)
def test_records_under_a_key_are_read_with_records_field(save, content, field, indent):
    path = save("a.json", json.dumps(json.loads(content), indent=indent))
    with pytest.raises(InputError, match="or records_field"):
        read(path)
    assert read(path, records_field=field) == ["a", "ब", "c"]


def test_a_mapping_of_splits_is_no_list_of_documents(save):
    with pytest.raises(InputError, match=r"is a list, not an object.* records_field"):
        read(save("a.json", '{"train": ["a"], "test": ["b"]}'), records_field=".")


def test_records_under_a_key_are_streamed_past_the_limit_for_one_record(save, monkeypatch):
    monkeypatch.setattr(blocks, "MAX_RECORD_BYTES", 1 << 16)
    rows = [{"text": "x" * 1000}] * 1500
    path = save("a.json", json.dumps({"other": rows, "data": rows}))
    assert len(read(path, records_field="data")) == 1500


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"rows": []}', "no 'data' field (the value has 'rows')"),
        ('{"data": ["a"', "cut off"),
        ('{"data": {"a" "b"}}', "colon is missing"),
    ],
)
def test_a_file_without_its_records_names_the_cause(save, content, words):
    with pytest.raises(InputError, match=re.escape(words)):
        read(save("a.json", content), records_field="data", skip_bad_records=True)


def kept(path, *names):
    return pa.concat_tables(b.fields for b in batches_of(stream_of(path, keep_fields=names)))


def test_kept_fields_keep_their_types_and_are_null_where_missing(saved):
    records = [
        {"id": 2**53 + 1, "text": "a", "url": 'क"\n', "ok": True, "meta": {"score": 1e-30}},
        {"id": -1, "text": "b", "url": "", "ok": False, "meta": {"score": 3}},
        {"text": "c", "url": None, "meta": None},
    ]
    table = kept(saved(records), "id", "url", "ok", "meta.score", "text")
    assert list(map(str, table.schema.types[:4])) == ["int64", "large_string", "bool", "double"]
    assert table.to_pydict() == {
        "id": [2**53 + 1, -1, None],
        "url": ['क"\n', "", None],
        "ok": [True, False, None],
        "meta.score": [1e-30, 3.0, None],
        "text": ["a", "b", "c"],
    }


def test_other_arrow_types_are_kept_as_the_nearest_plain_one(save):
    columns = {
        "text": ["a"],
        "small": pa.array([7], pa.uint8()),
        "single": pa.array([0.7], pa.float32()),
        "lang": pa.array(["hi"]).dictionary_encode(),
        "day": [date(2020, 1, 2)],
    }
    table = kept(save("a.parquet", parquet(columns)), "small", "single", "lang", "day")
    assert table.to_pylist() == [{"small": 7, "single": 0.7, "lang": "hi", "day": "2020-01-02"}]


def test_string_views_as_polars_writes_them_are_read_in_large_steps(save, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1 << 20)
    texts, out = [f"{i:0100}" for i in range(10_000)], io.BytesIO()
    table = pa.table({"text": pa.array(texts, pa.string_view())})
    with pa.ipc.new_file(out, table.schema) as writer:
        writer.write_table(table)
    steps, real = [], files.read_table
    monkeypatch.setattr(files, "read_table", lambda *args: steps.append(1) or real(*args))
    assert read(save("a.arrow", out.getvalue())) == texts
    assert len(steps) < 20


def test_a_kept_timestamp_is_iso_8601(save):
    path = save("a.parquet", parquet({"text": ["a"], "at": [datetime(2020, 1, 2, 3, 4, 5)]}))
    assert kept(path, "at").to_pylist() == [{"at": "2020-01-02T03:04:05.000000"}]


def test_a_number_among_several_text_fields_is_named(save):
    with pytest.raises(InputError, match="'a' field holds a number, not a string"):
        read(save("a.jsonl", '{"q": "Sum?", "a": 5}'), text_field=["q", "a"])


@pytest.mark.parametrize("field", ["tags", "tags.name", "meta"])
def test_a_kept_list_or_object_is_an_error(saved, field):
    with pytest.raises(InputError, match=f"'{field}' is a list or an object"):
        kept(saved([{"text": "a", "tags": [{"name": "x"}], "meta": {"a": 1}}]), field)


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        (1, "1", "is text here, but a number in an earlier record"),
        (True, 0, "is a number here, but true or false"),
        (1, 2**63, "does not fit int64"),
        (0.5, 2**53 + 1, "does not fit double"),
    ],
)
def test_a_kept_value_of_another_type_is_named_by_its_line(save, compiled, first, second, words):
    records = [{"text": "a", "n": value} for value in (None, first, second)]
    with pytest.raises(InputError, match=f"a.jsonl:3: the field 'n' .*{words}"):
        kept(save("a.jsonl", WRITERS["jsonl"](records)), "n")


@pytest.fixture
def decoded_tables(save, monkeypatch):
    """Save a column as Parquet and read it. Return the texts of each table that was decoded."""
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 100_000)
    real = files.read_table

    def decoded_tables(column, **settings):
        out, tables = io.BytesIO(), []
        pq.write_table(pa.table({"text": column}), out, **settings)

        def read_table(table, *rest):
            tables.append(table["text"].to_pylist())
            return real(table, *rest)

        monkeypatch.setattr(files, "read_table", read_table)
        assert read(save("a.parquet", out.getvalue())) == column.to_pylist()
        return tables

    return decoded_tables


@pytest.mark.parametrize("store_schema", [False, True])
def test_parquet_is_decoded_in_tables_sized_by_bytes(decoded_tables, store_schema):
    texts = [c * size for size in (5000, 500, 50, 1) for c in "ab" * 512]
    tables = decoded_tables(pa.array(texts).dictionary_encode(), store_schema=store_schema)
    assert max(len("".join(rows)) for rows in tables) < 250_000
    assert max(map(len, tables)) > 256


@pytest.mark.parametrize("use_dictionary", [False, True])
def test_short_first_rows_do_not_let_a_whole_group_be_decoded_at_once(
    decoded_tables, use_dictionary
):
    column = pa.array([""] * 32 + ["a" * 2000] * 2000)
    tables = decoded_tables(column, use_dictionary=use_dictionary)
    assert max(map(len, tables)) <= (256 if use_dictionary else 70)


def test_a_group_of_long_rows_does_not_take_the_step_of_the_short_ones_before(decoded_tables):
    column = pa.array(["a"] * 1000 + [f"{number:2000}" for number in range(1000)])
    tables = decoded_tables(column, row_group_size=1000)
    assert max(map(len, tables)) > 256
    assert max(len("".join(rows)) for rows in tables) <= 100_000
