"""Files as people save them, and files that are wrong."""

import gzip
import os
import re
from types import SimpleNamespace

import pyarrow as pa
import pytest

from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.formats import blocks, utf8_kernel
from corpus_pipeline.reading.formats.columnar import columns
from tests.reading.saving import COMPRESSORS, WRITERS, arrow, parquet, read, stream_of, texts_of

DOCUMENTS = ["नमस्ते, दुनिया", "one\u2028two\x85three; four"]
A, B = DOCUMENTS
CLEAN = {
    "a.txt": f"{A}\n{B}\n",
    "a.jsonl": f'{{"text": "{A}"}}\n{{"text": "{B}"}}\n',
    "lines.json": f'{{"text": "{A}"}}\n{{"text": "{B}"}}\n',
    "array.json": f'[\n{{"text": "{A}"}},\n{{"text": "{B}"}}\n]\n',
    "a.csv": f'id,text\n1,"{A}"\n2,{B}\n',
    "a.tsv": f"id\ttext\n1\t{A}\n2\t{B}\n",
}
SAVED = {
    "clean": lambda text: text,
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n  \n"),
    "no final newline": lambda text: text[:-1],
    "all at once": lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n")[:-4],
}


@pytest.fixture(params=["plain", "compiled"], autouse=True)
def parser(request, monkeypatch):
    if request.param == "compiled":
        request.getfixturevalue("compiled")
        monkeypatch.setattr(utf8_kernel, "_MIN_BYTES", 0)


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("name", CLEAN)
def test_a_file_as_saved_reads_like_a_clean_one(save, name, form):
    path = save(f"मेरा डेटा [1]/{name.upper()}", SAVED[form](CLEAN[name]))
    assert read(path, document_per="line") == DOCUMENTS


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32", "gb18030"])
@pytest.mark.parametrize("name", CLEAN)
def test_encoding_is_honoured(save, name, encoding):
    path = save(name, CLEAN[name].encode(encoding))
    assert read(path, document_per="line", encoding=encoding) == DOCUMENTS


@pytest.mark.parametrize("name", CLEAN)
def test_utf16_without_the_setting_names_it_even_when_skipping(save, name):
    with pytest.raises(InputError, match=f"{name}: .*Set encoding: utf-16"):
        read(save(name, CLEAN[name].encode("utf-16")), skip_bad_records=True)


@pytest.mark.parametrize("suffix", COMPRESSORS)
@pytest.mark.parametrize("name", CLEAN)
def test_every_member_of_an_archive_is_read(save, name, suffix):
    data, compress = CLEAN[name].encode(), COMPRESSORS[suffix]
    path = save(
        f"{name}.{suffix.upper()}", compress(data[:13]) + compress(b"") + compress(data[13:])
    )
    assert read(path, document_per="line") == DOCUMENTS


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_an_archive_that_expands_enormously_is_read_to_its_end(save, suffix):
    text = "a" * (3 << 20)
    assert read(save(f"a.txt.{suffix}", COMPRESSORS[suffix](text.encode()) * 2)) == [text * 2]


@pytest.mark.parametrize("suffix", COMPRESSORS)
@pytest.mark.parametrize("damage", ["cut", "empty", "second cut", "second damaged", "not packed"])
def test_a_damaged_archive_is_an_error_even_when_skipping(save, suffix, damage):
    data = CLEAN["a.jsonl"].encode()
    whole = COMPRESSORS[suffix](data)
    damaged = {
        "cut": whole[:-3],
        "empty": b"",
        "second cut": whole + whole[:12],
        "second damaged": whole + b"?" + whole[1:],
        "not packed": data,
    }
    with pytest.raises(InputError, match=f"a.jsonl.{suffix}: .*(cut off|damaged)"):
        read(save(f"a.jsonl.{suffix}", damaged[damage]), skip_bad_records=True)


@pytest.mark.parametrize("suffix", ["json", "parquet", "arrow", "feather"])
def test_a_cut_off_file_is_an_error_even_when_skipping(save, suffix):
    data = WRITERS[suffix](DOCUMENTS)
    for missing in (3, 20):
        with pytest.raises(InputError, match=r"cut off|not valid JSON"):
            read(save(f"a.{suffix}", data[:-missing]), skip_bad_records=True)


NESTED = pa.array([{"body": "a", "n": 1}, {"body": "b", "n": 2}])
ODD_FIELDS = '{"x": NaN, "text": "a"}\n{"x": [-Infinity], "y": "\\ud800", "text": "b"}'
FORMS = [
    ("a.jsonl", ODD_FIELDS, {}, ["a", "b"]),
    ("a.json", f"[{ODD_FIELDS.replace(chr(10), ',')}]", {}, ["a", "b"]),
    ("a.jsonl", '{"x": %s, "text": "a"}' % ("9" * 5000), {}, ["a"]),
    ("a.jsonl", b'{"x": "\xff", "text": "a"}', {}, ["a"]),
    ("a.jsonl", '{"text": "a"}\n\ufeff{"text": "b"}\n', {}, ["a", "b"]),
    ("a.jsonl", '{"text": ""}\n{"text": "\\r\\n\\u0000"}', {}, ["", "\r\n\0"]),
    ("a.jsonl", '{"d": {"body": "a"}}\n{"d.body": "b"}', {"text_field": "d.body"}, ["a", "b"]),
    ("a.json", '[{"d": {"body": "a"}}]', {"text_field": "d.body"}, ["a"]),
    ("a.json", '{\n "text": "a"\n}\n{\n "text": "b"\n}', {}, ["a", "b"]),
    ("a.json", '{"id": 1,\n "text": "a"}', {}, ["a"]),
    ("a.json", '["a", "b"]', {}, ["a", "b"]),
    ("a.dat", '{"text": "a"}', {"format": "jsonl"}, ["a"]),
    ("a.csv", "id;text\n1;a, b\n2;c\n", {}, ["a, b", "c"]),
    ("a.csv", 'id, "text"\n1, "a, b"\n2, c\n', {}, ["a, b", "c"]),
    ("a.csv", "id,text\n1, a\n", {}, [" a"]),
    ("a.json", '{"text": "a"}\r{"text": "b"}\r', {}, ["a", "b"]),
    ("a.csv", "sep=;\nid;text\n1;a\n", {}, ["a"]),
    ("a.csv", "Our corpus, 2024,\n,,\nid,text,\n1,a,\n,,\n2,b,\n", {}, ["a", "b"]),
    ("a.csv", "id, Text \r1,a\r2,b\r", {}, ["a", "b"]),
    ("a.csv", 'id,text\n1,"a\n\n""b"""\n2,\n', {}, ['a\n\n"b"', ""]),
    ("a.csv", 'text\na\n\n""\n', {}, ["a", ""]),
    ("a.csv", "d.body\na\n", {"text_field": "d.body"}, ["a"]),
    ("a.csv", b"text\ncaf\xe9\n", {"encoding": "cp1252"}, ["café"]),
    ("a.tsv", 'text\tn\n"Go," he said\t1\n"Open\t2\nc\t3\n', {}, ['"Go," he said', '"Open', "c"]),
    ("a.parquet", parquet({"d": NESTED}), {"text_field": "d.body"}, ["a", "b"]),
    ("a.arrow", arrow({"d": NESTED}), {"text_field": "d.body"}, ["a", "b"]),
    ("a.parquet", parquet({"d.body": ["a"]}), {"text_field": "d.body"}, ["a"]),
    ("a.parquet", parquet({"text": pa.array(["a", "a"]).dictionary_encode()}), {}, ["a", "a"]),
    ("a.arrow", arrow({"text": pa.array(["a"], pa.string_view())}), {}, ["a"]),
    ("a.parquet.gz", gzip.compress(parquet({"text": [b"a"]})), {}, ["a"]),
    ("a.txt", "", {}, [""]),
    ("a.py", "a\r\n\rb\n", {}, ["a\n\nb\n"]),
    ("a.txt", "a\r\n\rb\n", {"newlines": "keep"}, ["a\r\n\rb\n"]),
    ("a.txt", "\n a\r\nb\r\n \t\r\n\r\nc", {"document_per": "paragraph"}, [" a\nb", "c"]),
    ("a.txt", "a<|x|><|x|>b\n<|x|>\n", {"separator": "<|x|>"}, ["a", "b\n"]),
    ("a.txt", "a\r\n--\r\nb", {"separator": "\n--\n"}, ["a", "b"]),
]


@pytest.mark.parametrize(("name", "data", "options", "expected"), FORMS, ids=range(len(FORMS)))
def test_forms_of_each_format(save, name, data, options, expected):
    assert read(save(name, data), **options) == expected


@pytest.mark.parametrize("newlines", ["lf", "keep"])
def test_small_files_read_together_as_they_do_alone(save, newlines):
    contents = ["", "\ufeffक\r\n", "a\rb", "x" * 70_000]
    paths = [save(f"data/{i}.txt", content) for i, content in enumerate(contents)]
    assert read("data", newlines=newlines) == [read(p, newlines=newlines)[0] for p in paths]
    stream = stream_of("data")
    os.utime("data/2.txt", (1, 1))  # as after an edit that keeps the size
    with pytest.raises(InputError, match=r"2\.txt: the file changed"):
        texts_of(stream)
    save("data/2.txt", b"a\n\xff")
    with pytest.raises(InputError, match=r"2\.txt:2: the text is not valid UTF-8"):
        read("data")


@pytest.mark.parametrize(
    ("content", "places"), [("a\r\nb\rc\n", ["a.txt:2"]), ("a\rb\rc", []), ("a\r\nb\r\nc", [])]
)
def test_a_carriage_return_inside_a_line_is_named(save, content, places):
    stream = stream_of(save("a.txt", content), document_per="line")
    assert texts_of(stream) == ["a", "b", "c"]
    assert [warning.partition(": a carriage")[0] for warning in stream.warnings()] == places


def in_jsonl(record):
    return "a.jsonl", b'{"text": "a"}\n\n%s\n{"text": "b"}\n' % record


def in_array(record):
    return "a.json", b'[{"text": "a"},\n\n%s,\n{"text": "b"}]' % record


BAD_JSON = [
    (b'{"id": 1, "content": "x"}', "missing_text", "no 'text' field (it has 'id', 'content')"),
    (b'{"text": null}', "null_text", "is null"),
    (b'{"text": 5}', "not_a_string", "holds a number"),
    (b'{"text": [{"x": "y"}]}', "not_a_string", "holds an object, not a string (it has 'text.x')"),
    (b"7", "not_an_object", "is a number"),
    (b'{"text": "caf\xe9"}', "invalid_encoding", "Set encoding"),
    (b'{"text": "\\udc80"}', "lone_surrogate", "'\\udc80'"),
    (b'{"text": "x", "y": %s}' % (b"[" * 200 + b"]" * 200), "too_deep", "200 levels"),
]
BAD = [
    *((*wrap(record), *rest) for record, *rest in BAD_JSON for wrap in (in_jsonl, in_array)),
    (*in_jsonl(b'{"text": "x'), "broken_json", "Unterminated string"),
    (*in_jsonl(b"[" * 100_000), "too_deep", "200 levels"),
    ("a.txt", b"a\n\ncaf\xe9\nb", "invalid_encoding", "Set encoding"),
    ("a.csv", b"n,text\n1,a\n2,caf\xe9\n3,b", "invalid_encoding", "Set encoding"),
    ("a.csv", b"n,text\n1,a\n2\n3,b", "missing_text", "ends before"),
    ("a.csv", b"n,text\n1,a\n2,x,y\n3,b", "broken_row", "3 cells and the table has 2"),
    ("a.csv", b'n,text\n1,a\n2,"x\n3,b', "broken_row", "quoted cell"),
]


@pytest.mark.parametrize(("name", "data", "reason", "words"), BAD, ids=range(len(BAD)))
def test_a_bad_record_stops_the_run_or_costs_only_itself(save, name, data, reason, words):
    path = save(name, data)
    with pytest.raises(InputError, match=f"^{name}:3: .*{re.escape(words)}.*, or skip it"):
        read(path, document_per="line")
    stream = stream_of(path, document_per="line", skip_bad_records=True)
    assert texts_of(stream) == ["a", "b"]
    assert stream.summary.dropped == {reason: 1}


@pytest.mark.parametrize(("name", "write"), [("a.parquet", parquet), ("a.arrow", arrow)])
@pytest.mark.parametrize(("value", "words"), [(None, "is null"), (b"\xff", "not valid UTF-8")])
def test_a_bad_row_is_named_by_its_number(save, name, write, value, words):
    path = save(name, write({"text": [b"a"] * 4 + [value, b"b"]}))
    with pytest.raises(InputError, match=f"{name}:5: .*{words}"):
        read(path)
    assert read(path, skip_bad_records=True) == ["a"] * 4 + ["b"]


@pytest.mark.parametrize(
    "first", ["a", "क" * 50_000], ids=len
)  # pyarrow checks text that is mostly ASCII
@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
def test_rows_are_utf8_just_when_python_can_decode_them(save, monkeypatch, first, kind):
    monkeypatch.setattr(columns, "sys", SimpleNamespace(modules={}))  # as if no kernel were loaded
    bad = [b"\xc0\x80", b"\xe0\x9f\xbf", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xe0\xa4"]
    for row in bad:
        raw = pa.binary() if kind == pa.string() else pa.large_binary()
        rows = pa.array([first.encode(), row, "\U0010ffff".encode()], raw).view(kind)
        path = save("a.arrow", arrow({"text": rows}))
        assert read(path, skip_bad_records=True) == [first, "\U0010ffff"]


def test_a_character_that_is_split_between_two_rows_is_not_valid(save):
    path = save("a.parquet", parquet({"text": [b"a", b"\xc3", b"", b"\xa9", b"b"]}))
    assert read(path, skip_bad_records=True) == ["a", "", "b"]


AMBIGUOUS = [
    ("a.jsonl", '[{"text": "a"}]', "set format: json"),
    ("a.jsonl", '{\n "text": "a"\n}', "set format: json"),
    ("a.jsonl", '{"text": "a"}\r{"text": "b"}\r', "not one to a line, set format: json"),
    ("a.jsonl", '```json\n{"text": "a"}', "Expecting value at '```json'"),
    ("a.csv", "id;body\n1;a", "(the first row has 'id', 'body'). Set text_field"),
    ("a.csv", "text,text\na,b", "2 columns are called 'text'"),
    ("a.parquet", parquet({"body": ["a"]}), "(there are 'body'). Set text_field"),
    ("a.parquet", parquet({"text": [1]}), "holds 'int64', not strings"),
    ("a.json", '[{"text": "a"}\n{"text": "b"}]', "a.json:2: a comma or ] is missing"),
    ("a.json", "[" * 100_000, "deeper than 200 levels"),
    ("a.dat", "a", "Set format"),
]


@pytest.mark.parametrize(("name", "data", "words"), AMBIGUOUS, ids=range(len(AMBIGUOUS)))
def test_an_ambiguous_file_names_the_cause(save, name, data, words):
    with pytest.raises(InputError, match=re.escape(words)):
        read(save(name, data))


LONG = [
    ("a.jsonl", '{"text": "a"}\n{"text": "%s"}\n'),
    ("a.json", '[{"text": "a"},\n{"text": "%s"}]'),
    ("a.txt", "a\n%s\nb"),
    ("a.csv", "text\n%s\n"),
]


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(("name", "template"), LONG)
def test_a_record_past_the_limit_is_refused(save, monkeypatch, name, template, packed):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1 << 17)
    monkeypatch.setattr(blocks, "MAX_RECORD_BYTES", 1 << 20)

    def read_with(size):
        data = (template % ("x" * size)).encode()
        path = save(name + ".gz" * packed, gzip.compress(data, 1) if packed else data)
        return read(path, document_per="line", skip_bad_records=True)

    assert "x" * 1_000_000 in read_with(1_000_000)
    with pytest.raises(InputError, match=r":2: the \w+ is longer than 1 MiB"):
        read_with(5_000_000)
