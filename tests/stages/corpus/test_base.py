"""What holds for every corpus stage: fields and sources follow documents, and the sums add up."""

import json
from fnmatch import fnmatchcase

import pyarrow.parquet as pq
import pytest

from corpus_pipeline import PipelineError
from corpus_pipeline.config.loader import load_config
from tests.stages.selecting import corpus_of

A = [{"text": f" a{n} ", "id": f"{n:03}", "score": n} for n in range(40)]
B = [{"text": f" b{n} ", "score": n / 2, "meta": {"ok": n % 2 == 0}} for n in range(10)]
FIELDS = {
    **{row["text"].strip(): (row["id"], row["score"], None) for row in A},
    **{row["text"].strip(): (None, row["score"], row["meta"]["ok"]) for row in B},
}
STAGES = {
    "a": {"kind": "load", "path": "a.jsonl", "keep_fields": ["id", "score"]},
    "b": {"kind": "load", "path": "b.jsonl", "keep_fields": ["score", "meta.ok"]},
    "mixed": {"kind": "mix", "weights": {"a": 1, "b": 1}, "bytes": 240, "when_short": "repeat"},
    "chosen": {"kind": "filter", "input": "mixed", "where": {"score": {"min": 1}}},
    "cleaned": {"kind": "clean", "input": "chosen", "strip_lines": True, "dedup": True},
    "parts": {"kind": "split", "input": "cleaned", "holdout": 0.1},
    "again": {"kind": "sample", "input": "parts.train", "bytes": 300, "when_short": "repeat"},
    "fewer": {"kind": "sample", "input": "again", "bytes": 200},
    "first": {"kind": "truncate", "input": "fewer", "max_documents": 45, "max_document_lines": 1},
}


@pytest.fixture(autouse=True)
def files(tmp_path):
    for name, rows in (("a", A), ("b", B)):
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))


def test_fields_and_sources_follow_documents_through_every_stage_and_export(run_stages):
    exports = {f: {"kind": "export", "input": "first", "format": f} for f in ("jsonl", "parquet")}
    run = run_stages(STAGES | exports)
    rows = list(map(json.loads, (run.path / "jsonl/corpus.jsonl").read_bytes().splitlines()))
    assert rows == pq.read_table(run.path / "parquet/corpus-00000.parquet").to_pylist()
    assert list(rows[0]) == ["text", "id", "score", "meta.ok"]
    wrong = {row["text"] for row in rows if FIELDS.get(row["text"]) != tuple(row.values())[1:]}
    assert len(rows) == 45
    assert len(wrong) <= 3  # the mix and each sample cut one document short
    sources = corpus_of(run, "first").sources
    assert list(sources) == ["a", "b"]
    for name, corpus in sources.items():
        assert {text[0] for shard in corpus.shards for text in shard.texts().strings()} == {name}


def test_what_goes_in_comes_out_or_is_counted_under_a_reason(run_stages):
    metrics, stages = run_stages(STAGES).metrics, load_config({"stages": STAGES}).stages
    for name in list(STAGES)[2:]:
        own, globs = metrics[name], list(stages[name].metric_names())
        assert all(any(fnmatchcase(key, glob) for glob in globs) for key in own)
        reasons = sum(n for key, n in own.items() if key.startswith(("dropped.", "left_out.")))
        assert own["input_documents"] + own.get("repeated", 0) == own["documents"] + reasons
        assert reasons == own["dropped"] + own.get("left_out", 0)
    mixed = metrics["mixed"]
    assert (mixed["a.repeated"], mixed["b.repeated"], mixed["b.left_out"]) == (0, 20, 0)
    assert mixed["a.left_out"] == 40 - mixed["a.documents"] > 0
    assert (mixed["a.wanted_share"], mixed["a.share"]) == (0.5, 0.5)
    assert metrics["first"]["left_out.past_limit"] > 0


def test_exports_that_cannot_hold_the_fields_say_so(run_stages):
    run = run_stages({"a": STAGES["a"], "out": {"kind": "export", "input": "a", "format": "text"}})
    assert "leaves out the kept fields" in run.manifest["stages"]["out"]["warnings"][0]
    load = STAGES["a"] | {"text_field": "id", "keep_fields": ["text"]}
    with pytest.raises(PipelineError, match="a kept field is called 'text'"):
        run_stages({"a": load, "out": {"kind": "export", "input": "a", "format": "jsonl"}})
