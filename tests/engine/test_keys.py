"""Each setting of each stage is changed in turn: the key and the output change together."""

import json
import shutil
from contextlib import chdir
from pathlib import Path

import pytest

import corpus_pipeline
from corpus_pipeline.stages.registry import KINDS, stage_class
from tests.engine.runs import artifacts
from tests.stages.selecting import documents_of
from tests.support import ROOT

STORED = ROOT / "tests" / "stored" / "run"
TEXTS = [f" cafe\u0301 {n % 17} हिन्दी <e> it's\nline {'ab' * (n % 17)} " for n in range(40)]
INPUTS = {
    "a": {"kind": "load", "path": "a.jsonl"},
    "b": {"kind": "load", "path": "b.jsonl"},
    "t": {"kind": "train_bpe", "input": "a", "vocab_size": 290, "special_tokens": ["<e>", "<s>"]},
    "u": {"kind": "train_bpe", "input": "b", "vocab_size": 270, "special_tokens": ["<e>"]},
    "templated": {"kind": "load_tokenizer", "path": "templated.json"},
    "ranks": {"kind": "export", "input": "t", "format": "tiktoken"},
    "ids": {"kind": "tokenize", "input": "a", "tokenizer": "t", "format": "llmc", "bos": "<s>"},
    "count_a": {"kind": "count", "input": "a", "tokenizer": "t"},
    "count_b": {"kind": "count", "input": "b", "tokenizer": "t"},
}


def cases(kind, base, changes=(), same=(), marks=()):
    return [
        pytest.param(kind, base, setting, value, matters, id=f"{kind}-{setting}", marks=marks)
        for matters, variants in ((True, changes), (False, same))
        for setting, value in dict(variants).items()
    ]


CASES = [
    *cases(
        "load",
        {"path": "texts"},
        changes={
            "path": "texts/0.txt",
            "exclude": "1.txt",
            "encoding": "latin-1",
            "max_bytes": 20,
            "shuffle_files": True,
            "document_per": "line",
            "separator": "é",
            "newlines": "keep",
        },
        same={"path": "copy", "exclude": "*.no", "text_field": "x", "encoding": "UTF8", "seed": 1},
    ),
    *cases("load", {"path": "texts", "shuffle_files": True}, changes={"seed": 1}),
    *cases(
        "load",
        {"path": "a.jsonl"},
        changes={"format": "text", "text_field": "other"},
        same={"document_per": "line", "separator": "x", "newlines": "keep", "shuffle_files": True},
    ),
    *cases(
        "sample",
        {"input": "a", "bytes": 300},
        changes={"input": "b", "bytes": 400, "seed": 1},
        same={"bytes": "0.3kB"},
    ),
    *cases("sample", {"input": "a", "bytes": 9000}, changes={"when_short": "repeat"}),
    *cases(
        "truncate",
        {"input": "a", "max_documents": 9},
        changes={
            "input": "b",
            "max_documents": 8,
            "max_bytes": 50,
            "max_document_bytes": 9,
            "max_document_lines": 1,
        },
        same={"seed": 1},
    ),
    *cases("split", {"input": "a", "holdout": 0.5}, {"input": "b", "holdout": 0.2, "seed": 1}),
    *cases(
        "mix",
        {"weights": {"a": 1, "b": 1}},
        changes={"weights": {"a": 1, "b": 2}, "bytes": 200, "seed": 1},
        same={"weights": {"a": 0.5, "b": 0.5}, "when_short": "repeat"},
    ),
    *cases(
        "mix",
        {"weights": {"a": 1, "b": 1}, "bytes": 9000, "when_short": "keep"},
        changes={"when_short": "repeat", "weights": {"b": 1, "a": 1}},
    ),
    *cases(
        "clean",
        {"input": "a", "min_document_bytes": 1},
        changes={
            "input": "b",
            "normalize": "nfc",
            "strip_lines": True,
            "keep_matches": r"\S",
            "min_document_bytes": 60,
            "dedup": True,
        },
        same={"seed": 1},
    ),
    *cases(
        "count_words",
        {"input": "a"},
        changes={"input": "b", "pattern": "gpt2", "normalize": "nfc"},
        same={"seed": 1, "pattern": "o200k"},
    ),
    *cases(
        "train_bpe",
        {"input": "a", "vocab_size": 320},
        changes={
            "input": "b",
            "vocab_size": 300,
            "pattern": "gpt2",
            "normalize": "nfc",
            "special_tokens": ["<e>"],
            "min_pair_count": 30,
            "min_word_count": 30,
            "max_token_bytes": 3,
            "checkpoint_every": 270,
            "base": "u",
            "superwords_from": 280,
        },
        same={"seed": 1, "vocab_size": "3.2e2"},
    ),
    *cases(
        "train_bpe",
        {"input": "a", "vocab_size": 270, "pattern": "none"},
        {"tie_break": "first_seen"},
    ),
    *cases(
        "load_tokenizer",
        {"path": "ranks.tiktoken", "pattern": "o200k"},
        changes={"pattern": "gpt2", "special_tokens": ["<x>"]},
        same={"seed": 1},
    ),
    *cases(
        "load_tokenizer",
        {"path": "stored/bpe"},
        changes={"path": "templated.json"},
        same={"path": str(STORED / "bpe")},
    ),
    *cases(
        "load_tokenizer",
        {"hub": "openai-community/gpt2"},
        changes={"hub": "google-bert/bert-base-uncased"},
        same={"revision": "main"},
        marks=pytest.mark.hub,
    ),
    *cases(
        "tokenize",
        {"input": "a", "tokenizer": "t", "eod": "<e>"},
        changes={
            "input": "b",
            "tokenizer": "u",
            "format": "nanogpt",
            "dtype": "int32",
            "bos": "<s>",
            "eod": "<s>",
            "max_document_tokens": 5,
            "pack_to": 16,
            "tokens_per_file": 200,
            "shuffle": True,
            "special_tokens_in_text": "match",
        },
        same={"seed": 1},
    ),
    *cases("tokenize", {"input": "a", "tokenizer": "t", "shuffle": True}, changes={"seed": 1}),
    *cases(
        "load_tokens",
        {"path": "stored/dataset"},
        changes={"path": "llmc.bin"},
        same={"path": str(STORED / "dataset" / "tokens.idx"), "seed": 1},
    ),
    *cases(
        "count",
        {"input": "a", "tokenizer": "templated"},
        changes={
            "input": "b",
            "tokenizer": "u",
            "add_special_tokens": True,
            "special_tokens_in_text": "match",
        },
        same={"seed": 1},
    ),
    *cases(
        "compare",
        {"inputs": ["count_a", "count_b"]},
        changes={"inputs": ["count_b", "count_a"]},
        same={"seed": 1},
    ),
    *cases(
        "evaluate",
        {"tokenizers": ["t"], "inputs": ["a", "b"], "parallel": True},
        changes={
            "tokenizers": ["u"],
            "inputs": ["b", "a"],
            "parallel": False,
            "reference": "b",
            "special_tokens_in_text": "match",
            "seed": 1,
        },
    ),
    *cases(
        "export",
        {"input": "a", "format": "jsonl"},
        changes={"input": "b", "format": "parquet"},
        same={"seed": 1},
    ),
    *cases("report", {"inputs": ["a"]}, changes={"inputs": ["a", "b"]}, same={"seed": 1}),
]


def run_with_inputs(stage):
    stages = {"it": stage}
    for _ in range(2):  # inputs, and their inputs
        words = json.dumps(list(stages.values())).split('"')
        stages |= {name: INPUTS[name] for name in INPUTS if name in words}
    return corpus_pipeline.run({"stages": stages})


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("keys")):
        for name, texts in (("a", TEXTS), ("b", [text.upper()[2:] for text in TEXTS])):
            rows = [json.dumps({"text": text, "other": "x"}) + "\n" for text in texts]
            Path(f"{name}.jsonl").write_text("".join(rows))
        Path("texts").mkdir()
        for number in range(5):
            Path(f"texts/{number}.txt").write_bytes(f"café {number}\r\nline\r\n".encode())
        shutil.copytree("texts", "copy")
        shutil.copytree(STORED, "stored")
        shutil.copy(run_with_inputs(INPUTS["ids"]).path / "it/tokens.bin", "llmc.bin")
        ranks = run_with_inputs(INPUTS["ranks"]).path / "it/tokenizer.tiktoken"
        shutil.copy(ranks, "ranks.tiktoken")
        spec = json.loads((run_with_inputs(INPUTS["t"]).path / "it/tokenizer.json").read_bytes())
        spec["post_processor"] = {"type": "BertProcessing", "sep": ["<e>", 0], "cls": ["<s>", 1]}
        Path("templated.json").write_text(json.dumps(spec))
        return Path.cwd()


def key_and_output(stage):
    run = run_with_inputs(stage)
    output = {name: data for name, data in artifacts(run.path).items() if name.startswith("it/")}
    model = stage_class(stage["kind"])
    if model.gives == "corpus":
        for reference in [f"it.{part}" for part in model.parts] or ["it"]:
            output[reference] = documents_of(run, reference)
    return run.manifest["stages"]["it"]["key"], output


@pytest.mark.parametrize(("kind", "base", "setting", "value", "matters"), CASES)
def test_the_key_changes_exactly_when_the_output_does(project, kind, base, setting, value, matters):
    with chdir(project):
        key, output = key_and_output({"kind": kind, **base})
        # With the entry gone, an equal output is no mere echo of an equal key.
        shutil.rmtree(project / "runs" / ".cache" / "entries" / key)
        new_key, new_output = key_and_output({"kind": kind, **base, setting: value})
    assert (new_key != key, new_output != output) == (matters, matters)


def test_a_result_with_skipped_records_is_not_served_to_a_strict_run(run_stages, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "a"}\nbroken\n')
    stage = {"kind": "load", "path": "a.jsonl"}
    assert run_stages({"it": stage | {"on_bad_record": "skip"}}).metrics["it"]["dropped"] == 1
    with pytest.raises(corpus_pipeline.PipelineError, match=r"a\.jsonl:2"):
        run_stages({"it": stage})


def test_token_files_that_passed_as_one_format_are_not_served_as_another(run_stages):
    stage = {"kind": "load_tokens", "path": str(STORED / "dataset")}
    run_stages({"it": stage | {"format": "megatron"}})
    with pytest.raises(corpus_pipeline.PipelineError):
        run_stages({"it": stage | {"format": "llmc"}})


def test_every_setting_has_a_case():
    covered = {(case.values[0], case.values[2]) for case in CASES}
    covered |= {("load", "on_bad_record"), ("load_tokens", "format")}  # the two tests above
    fields = {(kind, name) for kind in KINDS for name in stage_class(kind).model_fields}
    assert {field for field in fields - covered if field[1] != "kind"} == set()
