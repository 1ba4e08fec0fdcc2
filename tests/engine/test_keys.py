"""Each setting of each stage is changed in turn: the key and the output change together."""

import json
import shutil
from contextlib import chdir
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

import pytest

import corpus_pipeline
from corpus_pipeline.stages.registry import KINDS, stage_class
from tests.engine import key_cases
from tests.engine.key_cases import STORED
from tests.engine.runs import artifacts
from tests.stages.selecting import documents_of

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
GROUPS = [
    import_module(f"{key_cases.__name__}.{module.name}")
    for module in iter_modules(key_cases.__path__)
]
CASES = [case for group in GROUPS for case in group.CASES]
INPUTS |= {name: stage for g in GROUPS for name, stage in getattr(g, "INPUTS", {}).items()}


def run_with_inputs(stage):
    stages = {"it": stage}
    for _ in range(3):  # inputs, and their inputs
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
        for group in GROUPS:
            if hasattr(group, "prepare"):
                group.prepare()
        return Path.cwd()


def key_and_output(stage):
    run = run_with_inputs(stage)
    output = {name: data for name, data in artifacts(run.path).items() if name.startswith("it/")}
    model = stage_class(stage["kind"])
    if model.output_type.label == "corpus":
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
    covered |= {pair for group in GROUPS for pair in getattr(group, "TESTED_ELSEWHERE", ())}
    fields = {(kind, name) for kind in KINDS for name in stage_class(kind).model_fields}
    assert {field for field in fields - covered if field[1] != "kind"} == set()
