import gzip
import json
import os
import random
import shutil
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_pipeline.engine.cache import digests
from corpus_pipeline.errors import ConfigError, InputError
from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.reading.formats.json import records as json_records
from corpus_pipeline.reading.loading import reading, storing, summary
from tests.reading.saving import COMPRESSORS, WRITERS, jsonl
from tests.stages.selecting import corpus_of, documents_of, dropped_rows

CHARACTERS = "ab  ,;\t\"'\\\n\r\0{}[]é\x85\u2028\ufeffहिन्दी😀"


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1000)


@pytest.fixture
def load(run_stages, tmp_path):
    (tmp_path / "data").mkdir()

    def load(files=(), workers=None, **settings):
        for name in files:
            (tmp_path / "data" / name).write_bytes(files[name])
        stage = {"kind": "load", "path": "data", "allow_duplicate_files": True, **settings}
        return run_stages({"corpus": stage}, workers=workers)

    return load


def key(run):
    return run.manifest["stages"]["corpus"]["key"]


def cached(run):
    return run.manifest["stages"]["corpus"]["cached"]


@pytest.mark.parametrize("suffix", [*WRITERS, "txt"])
def test_load_then_export_returns_the_same_documents(run_stages, small_blocks, monkeypatch, suffix):
    rng, expected = random.Random(suffix), []
    monkeypatch.setattr(reading, "KERNEL_BYTES", 500)
    os.mkdir("data")
    for index, packing in enumerate([None, *COMPRESSORS] * 3):
        count = 1 if suffix == "txt" else rng.choice([1, 5, 60]) if index else 60
        sizes = rng.choices([0, 1, 8, 100], k=count)
        documents = ["".join(rng.choices(CHARACTERS, k=size)) for size in sizes]
        data = documents[0].encode("utf-8-sig") if suffix == "txt" else WRITERS[suffix](documents)
        with open(f"data/{index:02}.{suffix}" + (f".{packing}" if packing else ""), "wb") as file:
            file.write(COMPRESSORS[packing](data) if packing else data)
        expected += documents
    run = run_stages(
        {
            "corpus": {
                "kind": "load",
                "path": "data",
                "newlines": "keep",
                "quoting": "double",
                "allow_duplicate_files": True,
            },
            "out": {"kind": "export", "input": "corpus", "format": "jsonl"},
        }
    )
    lines = (run.path / "out" / "corpus.jsonl").read_bytes().splitlines()
    assert [json.loads(line)["text"] for line in lines] == expected
    assert run.metrics["corpus"]["bytes"] == len("".join(expected).encode())


def with_bad_lines(*numbers):
    lines = jsonl([f"document {i}" for i in range(1, 301)]).splitlines(keepends=True)
    return b"".join(b"oops\n" if i in numbers else line for i, line in enumerate(lines, 1))


@pytest.mark.parametrize("workers", [1, 3])
def test_the_first_error_in_source_order_is_the_one_reported(load, small_blocks, workers):
    files = {"a.jsonl": with_bad_lines(), "b.jsonl": with_bad_lines(157, 290), "c.jsonl": b"?"}
    with pytest.raises(InputError, match=r"^data/b.jsonl:157: .*, or on_bad_record: skip.$"):
        load(files, workers)


def test_every_record_is_kept_or_listed(load, small_blocks):
    data = with_bad_lines(1, 157, 300)
    files = {"a.jsonl": data, "b.jsonl.gz": gzip.compress(data), "c.jsonl": b'\n{"text": null}'}
    run = load(files, on_bad_record="skip")
    assert [row[:3] for row in dropped_rows(run, "corpus")] == [
        *((name, n, "broken_json") for name in ("a.jsonl", "b.jsonl.gz") for n in (1, 157, 300)),
        ("c.jsonl", 2, "null_text"),
    ]
    expected = {"documents": 594, "dropped": 7, "dropped.broken_json": 6, "dropped.null_text": 1}
    assert expected.items() <= run.metrics["corpus"].items()


def test_later_stages_know_each_documents_line(run_stages, small_blocks, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(jsonl(["long enough"] * 200 + ["x"]))
    clean = {"kind": "clean", "input": "corpus", "min_document_bytes": 2}
    run = run_stages({"corpus": {"kind": "load", "path": "a.jsonl"}, "clean": clean})
    assert dropped_rows(run, "clean")[0][:2] == ("a.jsonl", 201)


@pytest.mark.parametrize(
    ("data", "words"), [(b"{}\n{}", "a.jsonl:1: .*Every record was dropped"), (b"", "no documents")]
)
def test_a_corpus_with_no_document_is_an_error(load, data, words):
    with pytest.raises(InputError, match=words):
        load({"a.jsonl": data}, on_bad_record="skip")


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz"])
def test_a_text_too_large_for_one_document_is_cut_at_line_ends(load, small_blocks, name):
    data = "".join(f"पंक्ति {i}\n" for i in range(150)).encode()
    run = load({name: gzip.compress(data) if name.endswith("gz") else data})
    documents = documents_of(run, "corpus")
    assert "".join(documents).encode() == data
    assert [document[-1] for document in documents] == ["\n"] * 4
    assert run.metrics["corpus"]["cut"] == 3
    assert "cut at line ends" in (run.path / "run.log").read_text()


def test_a_file_that_changes_after_its_digest_is_an_error(load, monkeypatch, tmp_path):
    path, real = tmp_path / "data" / "a.txt", storing.read_batches

    def edit_then_read(*task):
        before = path.stat()
        path.write_bytes(b"two")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns + 1))
        return real(*task)

    with monkeypatch.context() as patch, pytest.raises(InputError, match="changed while"):
        patch.setattr(storing, "read_batches", edit_then_read)
        load({"a.txt": b"one"})
    assert documents_of(load({"a.txt": b"one"}), "corpus") == ["one"]


def test_keys_ignore_the_folder_and_settings_that_cannot_matter(load, tmp_path):
    first = load({"a.jsonl": jsonl(["a"])})
    shutil.move(tmp_path / "data", tmp_path / "moved")
    assert key(load(path="moved", document_per="line", exclude="*.md")) == key(first)
    for settings in ({"on_bad_record": "skip"}, {"keep_fields": "id"}, {"cache_text": False}):
        assert key(load(path="moved", **settings)) != key(first)


@pytest.mark.parametrize("suffix", ["jsonl", "jsonl.gz", "parquet", "csv"])
@pytest.mark.parametrize("budget", [4, 1400, 10**6])
def test_max_bytes_keeps_the_head_cut_between_characters(load, small_blocks, suffix, budget):
    documents = [f"कख{i:03}" for i in range(200)]
    data = WRITERS[suffix.removesuffix(".gz")](documents)
    data = gzip.compress(data) if suffix.endswith("gz") else data
    kept = documents_of(
        load({f"a.{suffix}": data, f"b.{suffix}": data}, max_bytes=budget), "corpus"
    )
    assert "".join(kept) == "".join(documents * 2).encode()[:budget].decode(errors="ignore")
    assert kept[:-1] == (documents * 2)[: len(kept) - 1]


def test_what_lies_past_max_bytes_is_neither_an_error_nor_a_drop(load):
    assert documents_of(load({"a.jsonl": with_bad_lines(2)}, max_bytes=10), "corpus") == [
        "document 1"
    ]
    assert load(max_bytes=10, on_bad_record="skip").metrics["corpus"]["dropped"] == 0
    assert load(max_bytes=11, on_bad_record="skip").metrics["corpus"]["dropped"] == 1


def test_max_bytes_digests_and_depends_on_only_what_it_reads(load, small_blocks, monkeypatch):
    digested, real = [], digests._hash
    monkeypatch.setattr(digests, "_hash", lambda *a, **k: digested.extend(a[-1]) or real(*a, **k))
    data = jsonl(["x" * 100] * 1000)
    first = load({"a.jsonl": data, "b.jsonl": data * 2}, max_bytes=2000)
    assert 2000 < sum(block.size for block in digested if block.path.endswith("a.jsonl")) < 6000
    assert not any(path.endswith("b.jsonl") for path, *_ in digested)
    assert cached(load({"a.jsonl": data[:-5] + b'y"}\n\n', "b.jsonl": data * 2}, max_bytes=2000))
    edited = load({"a.jsonl": data.replace(b"xx", b"yx", 1)}, max_bytes=2000)
    assert key(edited) != key(first)
    assert documents_of(edited, "corpus")[0].startswith("yx")


def test_shuffle_files_is_seeded_and_a_budget_takes_the_head_of_that_order(load):
    files = {f"{i:02}.txt": b"%02d" % i for i in range(20)}
    order = documents_of(load(files, shuffle_files=True), "corpus")
    assert order != sorted(order) == [data.decode() for data in files.values()]
    assert documents_of(load(shuffle_files=True, seed=1), "corpus") != order
    head = load(shuffle_files=True, max_bytes=10)
    assert documents_of(head, "corpus") == order[:5]
    assert head.metrics["corpus"]["files"] == 5


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"encoding": "utf-9"}, "not a text encoding"),
        ({"encoding": "base64"}, "not a text encoding"),
        ({"keep_fields": ["id", "id"]}, "listed twice"),
        ({"columns": ["id", "body"]}, "columns has no 'text'"),
        ({"separator": "--", "document_per": "line"}, "both say where documents end"),
    ],
)
def test_settings_are_checked_before_any_data(load, settings, words):
    with pytest.raises(ConfigError, match=words):
        load(**settings)


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz"])
def test_a_wrong_text_field_fails_early_even_when_skipping(load, monkeypatch, name):
    monkeypatch.setattr(summary, "MAX_LEADING_DROPS", 50)
    monkeypatch.setattr(reading, "KERNEL_BYTES", 0)
    parsed, real = [], json_records.parse_line
    monkeypatch.setattr(json_records, "parse_line", lambda *a: parsed.append(a) or real(*a))
    data = b'{"body": "a"}\n' * 30_000
    with pytest.raises(
        InputError, match=f"{name}:1: .*it has 'body'.*None of the first .*text_field"
    ):
        load({name: gzip.compress(data) if name.endswith("gz") else data}, on_bad_record="skip")
    assert len(parsed) < 10_000


def test_skipped_files_and_warnings_are_reported_by_cached_runs_too(load):
    files = {"a.csv": b"A title\nid,text\n1,a\n", "a.png": b"?"}
    for run in (load(files), load()):
        assert run.metrics["corpus"]["skipped_files"] == 1
        assert (
            json.loads((run.path / "corpus" / "skipped_files.jsonl").read_text())["file"] == "a.png"
        )
        assert "a.csv:2: this line was taken as the header" in (run.path / "run.log").read_text()
    assert cached(run)


def kept_rows(run_stages, tmp_path, files, *fields):
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    load = {"kind": "load", "path": list(files), "keep_fields": list(fields)}
    corpus = corpus_of(run_stages({"corpus": load}), "corpus")
    schema = corpus.field_schema()
    return [row for shard in corpus.shards for row in shard.fields(schema).to_pylist()]


def test_a_table_column_is_typed_only_if_all_of_it_is(run_stages, tmp_path, small_blocks):
    rows = "a,1,007,1984,True\n" * 100 + "b,2.5,8,Emma,\n"
    files = {"a.csv": "text,score,code,title,ok\n" + rows}
    first, *_, last = kept_rows(run_stages, tmp_path, files, "score", "code", "title", "ok")
    assert first == {"score": 1.0, "code": "007", "title": "1984", "ok": True}
    assert last == {"score": 2.5, "code": "8", "title": "Emma", "ok": None}


@pytest.mark.parametrize("repeats", [1, 30])
@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["NA", "7"], [None, 7]),
        (["0.5", "NaN"], [0.5, None]),
        (["#N/A", "-Inf"], [None, float("-inf")]),
        (["NULL", "TRUE"], [None, True]),
        (["NA", "IN"], ["NA", "IN"]),
        (["NA", "NA"], ["NA", "NA"]),
        (["1234567890123456789", "NA"], [1234567890123456789, None]),
        (["1234567890123456789", "1.5"], ["1234567890123456789", "1.5"]),
        (["9999999999999999999", "1"], ["9999999999999999999", "1"]),
    ],
)
def test_a_column_has_one_type_in_one_shard_or_many(
    run_stages, tmp_path, small_blocks, repeats, cells, values
):
    table = "text,x\n" + "".join(f"a,{cell}\n" * repeats for cell in cells)
    first, *_, last = kept_rows(run_stages, tmp_path, {"a.csv": table}, "x")
    assert [first["x"], last["x"]] == values


def test_a_kept_field_is_null_in_files_that_lack_it(run_stages, tmp_path):
    files = {"a.txt": "a", "b.jsonl": '{"text": "b", "id": 7, "note": null}', "c.csv": "text\nc"}
    rows = kept_rows(run_stages, tmp_path, files, "id", "note")
    assert [(row["id"], row["note"]) for row in rows] == [(None, None), (7, None), (None, None)]


def test_partition_folders_give_the_fields_that_pyarrow_finds(run_stages, tmp_path):
    table = pa.table({"text": list("abc"), "lang": ["हि न्दी/x", None, "en"], "year": [1, 20, 3]})
    pq.write_to_dataset(table, tmp_path / "data", ["lang", "year"])
    load = {"kind": "load", "path": "data", "keep_fields": table.column_names}
    corpus = corpus_of(run_stages({"corpus": load}), "corpus")
    found = pa.concat_tables(shard.fields(corpus.field_schema()) for shard in corpus.shards)
    assert found.sort_by("text") == table


def test_a_kept_field_that_no_record_has_is_an_error(load):
    with pytest.raises(InputError, match="no record has the field 'idd'"):
        load({"a.jsonl": jsonl(["a"])}, keep_fields=["id", "idd"])


def test_a_kept_field_whose_type_differs_between_shards_is_an_error(load, small_blocks):
    files = {"a.jsonl": jsonl(["a"] * 100), "b.jsonl": b'{"text": "b", "id": "x"}'}
    with pytest.raises(InputError, match=r"b\.jsonl:1: the field 'id' is text here"):
        load(files, keep_fields="id")


def test_a_cached_run_imports_nothing_heavy(load):
    load({"a.jsonl": jsonl(["a"]), "b.parquet": WRITERS["parquet"](["b"])})
    script = (
        "import sys, corpus_pipeline\n"
        "corpus_pipeline.run({'stages': {'corpus': {'kind': 'load', 'path': 'data'}}})\n"
        "print(*{'numpy', 'pyarrow', 'numba', 'fsspec'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"


@pytest.mark.parametrize(
    ("suffix", "full", "empty"), [("csv", "id,text\n1,a\n", "id,text\n"), ("txt", "a", "\n")]
)
def test_identical_files_without_text_are_no_copies(run_stages, tmp_path, suffix, full, empty):
    (tmp_path / "data").mkdir()
    for name, content in {"a": full, "b": empty, "c": empty}.items():
        (tmp_path / f"data/{name}.{suffix}").write_text(content)
    stages = {"it": {"kind": "load", "path": "data", "document_per": "line"}}
    assert run_stages(stages).metrics["it"]["documents"] == 1
    (tmp_path / f"data/d.{suffix}").write_text(full)
    with pytest.raises(InputError, match="are identical"):
        run_stages(stages)


def test_a_file_without_one_of_the_text_fields_is_named(run_stages, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"q": "1", "output": "2"}\n{"q": "3"}\n')
    (tmp_path / "b.jsonl").write_text('{"q": "4", "response": "5"}\n')
    run = run_stages({"it": {"kind": "load", "path": "*.jsonl", "text_field": ["q", "output"]}})
    [warning] = run.manifest["stages"]["it"]["warnings"]
    assert warning.startswith("b.jsonl: no record has any text in 'output'")


@pytest.mark.parametrize("suffix", ["csv", "json"])
def test_a_shard_of_records_ends_once_it_fills_a_block(load, small_blocks, suffix):
    """Parquet files have a row group for each shard, so a rerun's bytes depend on this."""
    run = load({f"a.{suffix}": WRITERS[suffix](["x" * 72] * 12)})
    assert [shard.documents for shard in corpus_of(run, "corpus").shards] == [5, 5, 2]


@pytest.mark.parametrize("suffix", ["csv", "json", "jsonl"])
@pytest.mark.parametrize("budget", [25, 1225, 2425])
def test_a_field_past_the_budget_has_no_effect_on_its_type(load, small_blocks, suffix, budget):
    """The budget ends in the first unit of a round, or in a later one."""
    count = budget // 10 + 1
    rows = [{"g": 1 if i < count else "x", "text": "0123456789"} for i in range(400)]
    write = {
        "csv": lambda part: "g,text\n" + "".join(f"{r['g']},{r['text']}\n" for r in part),
        "json": json.dumps,
        "jsonl": lambda part: "\n".join(map(json.dumps, part)),
    }[suffix]
    files = {f"{i:03}.{suffix}": write(rows[i : i + 50]).encode() for i in range(0, 400, 50)}
    corpus = corpus_of(load(files, keep_fields="g", max_bytes=budget), "corpus")
    assert (corpus.documents, corpus.bytes) == (count, budget)
    assert corpus.field_schema().field("g").type == pa.int64()


def test_a_field_that_first_occurs_just_past_the_budget_is_null(load):
    files = {"a.jsonl": b'{"text": "abc"}\n{"text": "d", "rare": 1}\n'}
    [shard] = corpus_of(load(files, keep_fields="rare", max_bytes=2), "corpus").shards
    assert shard.fields().to_pylist() == [{"rare": None}]


def test_under_a_budget_a_stream_is_read_in_whole_windows(small_blocks, monkeypatch):
    """The digest of what was read is in the manifest, and `rerun` compares it."""
    monkeypatch.setattr(blocks, "_PEEK_BYTES", 100)
    chunks = iter([b"123456789\n"] * 500)
    next(blocks.stream_blocks(chunks, blocks.line_end))
    assert len(list(chunks)) == 300
