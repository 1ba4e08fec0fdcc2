import json

import pytest

from corpus_pipeline import ConfigError, PipelineError, token_probabilities
from tests.token_files.reference import byte_tokenizer, write_indexed


@pytest.fixture
def stages(load_documents, tmp_path):
    return {
        "vocab": byte_tokenizer(tmp_path / "bytes"),
        "text_a": load_documents(["xxxy"], "a.jsonl"),
        "text_b": load_documents(["xy"], "b.jsonl"),
        "a": {"kind": "count", "input": "text_a", "tokenizer": "vocab"},
        "b": {"kind": "count", "input": "text_b", "tokenizer": "vocab"},
        "gap": {"kind": "compare", "inputs": ["a", "b"]},
    }


def test_the_worked_example(run_stages, stages):
    run = run_stages(stages)
    expected = {
        "a.entropy": 0.562335,
        "a.b.cross_entropy": 0.693147,
        "a.b.kl": 0.130812,
        "b.a.kl": 0.143841,
        "a.b.jensen_shannon": 0.033822,
        "b.a.jensen_shannon": 0.033822,
        "max_jensen_shannon": 0.033822,
        "a.b.unseen_share": 0,
    }
    assert {key: round(run.metrics["gap"][key], 6) for key in expected} == expected
    differences = json.loads((run.path / "gap/differences.json").read_text())
    (pair,) = differences["pairs"]
    assert [(row["token"], row["counts"]) for row in pair["tokens"]] == [
        ("y", [1, 1]),
        ("x", [3, 1]),
    ]
    assert "0.5 occurrences" in differences["smoothing"]


def test_a_runs_counts_as_probabilities(run_stages, stages):
    run = run_stages(stages)
    assert token_probabilities(run, "a")[120:122].tolist() == [0.75, 0.25]
    assert token_probabilities(str(run.path / "b"))[120] == 0.5
    assert token_probabilities(run.path, "b", smoothing=1)[[0, 120]].tolist() == [1 / 260, 2 / 260]
    with pytest.raises(ConfigError, match="name one of its count stages: a, b"):
        token_probabilities(run)
    with pytest.raises(ConfigError, match="no count stage is called 'gap'"):
        token_probabilities(run, "gap")


def test_two_vocabularies_of_one_size_are_refused(run_stages, stages, tmp_path):
    stages["other"] = byte_tokenizer(tmp_path / "other", ["<a>", "<b>"])
    stages["b"]["tokenizer"] = "other"
    with pytest.raises(PipelineError, match="different vocabularies"):
        run_stages(stages)


def test_counts_without_a_tokenizer_are_lined_up_by_id(run_stages, stages, tmp_path):
    write_indexed(tmp_path / "set", [[[120, 121]]])
    stages |= {
        "ids": {"kind": "load_tokens", "path": "set"},
        "b": {"kind": "count", "input": "ids"},
    }
    assert round(run_stages(stages).metrics["gap"]["a.b.kl"], 6) == 0.130812
    write_indexed(tmp_path / "set", [[[258]]])
    with pytest.raises(PipelineError, match="holds id 258"):
        run_stages(stages)


def test_one_input_is_a_config_error(run_stages, stages):
    stages["gap"]["inputs"] = ["a"]
    with pytest.raises(ConfigError, match="at least two"):
        run_stages(stages)
