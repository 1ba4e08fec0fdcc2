import json

import pyarrow.parquet as pq
import pytest

from corpus_pipeline.corpus import writers
from corpus_pipeline.errors import ConfigError, InputError
from tests.tokenizer.samples import DOCUMENTS, END

FILLED = [document for document in DOCUMENTS if document.strip()]


@pytest.fixture
def export(run_stages, load_documents):
    def run(documents, format, **options):
        stages = {
            "corpus": load_documents(documents),
            "out": {"kind": "export", "input": "corpus", "format": format},
        }
        return run_stages(stages, **options)

    return run


def test_jsonl_holds_each_document_and_keeps_scripts_readable(export):
    documents = [*FILLED, '"\\' + "".join(map(chr, range(32)))]
    run = export(documents, "jsonl")
    lines = (run.path / "out/corpus.jsonl").read_bytes().splitlines()
    assert [json.loads(line) for line in lines] == [{"text": text} for text in documents]
    assert "हिन्दी".encode() in lines[0]
    assert run.metrics["out"] == {
        "documents": len(documents),
        "bytes": len("".join(documents).encode()),
    }


def test_parquet_comes_in_bounded_files_whose_bytes_do_not_depend_on_workers(
    run_stages, load_documents, tmp_path, monkeypatch
):
    monkeypatch.setattr(writers, "PARQUET_FILE_BYTES", 1)
    monkeypatch.setattr(writers, "ROW_GROUP_BYTES", 10)
    stages = {
        "corpus": load_documents(FILLED),
        "twice": {
            "kind": "sample",
            "input": "corpus",
            "bytes": 2 * len("".join(FILLED).encode()),
            "when_short": "repeat",
        },
        "out": {"kind": "export", "input": "twice", "format": "parquet"},
    }
    runs = [run_stages(stages, workers=n, cache_dir=tmp_path / f"cache{n}") for n in (1, 2)]
    first, second = (sorted((run.path / "out").glob("*.parquet")) for run in runs)
    assert [file.name for file in first] == ["corpus-00000.parquet", "corpus-00001.parquet"]
    assert pq.read_table(first)["text"].to_pylist() == FILLED * 2
    assert pq.ParquetFile(first[0]).num_row_groups == len(FILLED)
    assert [file.read_bytes() for file in first] == [file.read_bytes() for file in second]


def test_text_has_one_document_a_line_where_it_can(export):
    run = export(["एक", f"two {END}"], "text")
    assert (run.path / "out/corpus.txt").read_bytes() == f"एक\ntwo {END}\n".encode()


@pytest.mark.parametrize("line_break", ["\n\n", "\r"])
def test_text_with_line_breaks_gets_a_separator_and_reads_back(line_break, export, run_stages):
    documents = ["one", f"two{line_break}lines\n", "\nthree"]
    run, separator = export(documents, "text"), f"\n{END}\n"
    assert f"separator: {json.dumps(separator)}" in (run.path / "run.log").read_text("utf-8")
    load = {
        "kind": "load",
        "path": str(run.path / "out/corpus.txt"),
        "separator": separator,
        "newlines": "keep",
    }
    back = run_stages(
        {"corpus": load, "out": {"kind": "export", "input": "corpus", "format": "jsonl"}}
    )
    lines = (back.path / "out/corpus.jsonl").read_bytes().splitlines()
    assert [json.loads(line)["text"] for line in lines] == documents


def test_text_that_cannot_be_kept_apart_is_refused(export):
    with pytest.raises(InputError, match=r"documents\.jsonl:2: .* Use format: jsonl"):
        export(["a\nb", f"c {END}"], "text")


def test_the_format_must_suit_the_input(export):
    with pytest.raises(ConfigError, match="exports as jsonl, parquet or text"):
        export(["a"], "tiktoken")


def test_a_number_that_json_cannot_hold_gets_a_warning(run_stages, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "a", "s": 0.5}\n{"text": "b", "s": Infinity}\n')
    load = {"kind": "load", "path": "a.jsonl", "keep_fields": "s"}
    run = run_stages({"a": load, "out": {"kind": "export", "input": "a", "format": "jsonl"}})
    (warning,) = run.manifest["stages"]["out"]["warnings"]
    assert "no NaN or Infinity" in warning and "a.jsonl:2" in warning
