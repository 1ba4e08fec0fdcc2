import hashlib
import json

import pytest

from corpus_pipeline import PipelineError
from tests.stages.selecting import documents_of


def test_a_hash_of_the_text_decides_so_equal_documents_stay_together(apply):
    texts = [f"वाक्य {number % 100}" for number in range(300)]
    run = apply(texts, "split", holdout=0.25, seed=3)

    def is_held(text):
        return hashlib.sha256(f"3:{text}".encode()).digest()[7] < 64

    assert documents_of(run, "out.holdout") == [text for text in texts if is_held(text)]
    assert documents_of(run, "out.train") == [text for text in texts if not is_held(text)]
    metrics = run.metrics["out"]
    assert metrics["train.bytes"] + metrics["holdout.bytes"] == len("".join(texts).encode())


@pytest.mark.parametrize(("holdout", "remedy"), [(1e-9, "Raise"), (1 - 1e-9, "Lower")])
def test_an_empty_side_is_an_error_with_a_remedy(apply, holdout, remedy):
    with pytest.raises(PipelineError, match=f"none of the 3 documents.*{remedy} holdout"):
        apply(["a", "b", "c"], "split", holdout=holdout)


@pytest.fixture
def split_records(run_stages, tmp_path):
    def split(records, **settings):
        (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
        load = {"kind": "load", "path": "a.jsonl", "keep_fields": ["site"]}
        stage = {"kind": "split", "input": "a", "holdout": 0.25, "by": "site"} | settings
        return run_stages({"a": load, "out": stage})

    return split


@pytest.mark.parametrize("spelled", [str, int, float])
def test_by_hashes_a_field_whatever_its_type(split_records, spelled):
    run = split_records([{"text": f"{n}", "site": spelled(n % 50)} for n in range(200)])
    held = [n for n in range(200) if hashlib.sha256(b"0:%d" % (n % 50)).digest()[7] < 64]
    assert documents_of(run, "out.holdout") == list(map(str, held))
    assert not run.manifest["stages"]["out"]["warnings"]


@pytest.mark.parametrize("lacking", [{}, {"site": None}])
def test_a_document_without_the_field_is_an_error(split_records, lacking):
    with pytest.raises(PipelineError, match=r"a\.jsonl:2: the field 'site' is missing or null"):
        split_records([{"text": "a", "site": "x"}, {"text": "b", **lacking}])


def test_a_field_that_is_not_kept_or_too_coarse_is_reported(split_records):
    records = [{"text": "a", "site": max(n, 90)} for n in range(100)]
    with pytest.raises(PipelineError, match="Did you mean 'site'"):
        split_records(records, by="sites")
    with pytest.raises(PipelineError, match="a field with more values than 'site'"):
        split_records(records[:9])
    assert "and not 25.00%" in split_records(records).manifest["stages"]["out"]["warnings"][0]


@pytest.mark.parametrize("between", [{"min_document_bytes": 1}, {"replace": {r"\.|x$": "!"}}])
@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_a_cut_copy_follows_its_original(run_stages, tmp_path, name, between):
    records = [{"text": f"{n:02}. {'x' * 36}"} for n in range(20)]
    lines = "\n".join(map(json.dumps, records))
    (tmp_path / name).write_text(json.dumps(records) if name == "a.json" else lines)
    stages = {
        "a": {"kind": "load", "path": name},
        "mixed": {"kind": "mix", "inputs": ["a"], "bytes": 1020, "when_short": "repeat"},
        "tidy": {"kind": "clean", "input": "mixed", **between},
    }
    splits = {
        f"s{n}": {"kind": "split", "input": "tidy", "holdout": 0.5, "seed": n} for n in range(6)
    }
    run = run_stages(stages | splits)
    assert sorted(map(len, documents_of(run, "tidy")))[:2] == [20, 40]
    for split in splits:
        train, held = (
            {t[:2] for t in documents_of(run, f"{split}.{s}")} for s in ("train", "holdout")
        )
        assert not train & held
