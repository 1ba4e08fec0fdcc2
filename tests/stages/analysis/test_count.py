import json
import math
import shutil
from collections import Counter

import numpy as np
import pytest

from corpus_pipeline import ConfigError, PipelineError
from corpus_pipeline.stages.analysis import count as count_stage
from corpus_pipeline.token_files import mapping
from tests.token_files.reference import (
    EOD,
    byte_tokenizer,
    llmc_bytes,
    pack,
    tokenizer_without,
    word_tokenizer,
    write_indexed,
)

TEXTS = ["one two  three", "हिन्दी\u00a0में", "a </s> b"]
BYTES = "".join(TEXTS).encode()


def counts_of(run, stage="counts"):
    return np.load(run.path / stage / "token_counts.npy")


def read(run, name):
    return json.loads((run.path / "counts" / name).read_text())


@pytest.fixture
def stages(load_documents, tmp_path):
    return {"corpus": load_documents(TEXTS), "vocab": byte_tokenizer(tmp_path / "bytes")}


def count(input="corpus", **settings):
    return {"counts": {"kind": "count", "input": input, **settings}}


def test_counts_and_metrics_of_a_corpus(run_stages, stages):
    run = run_stages(stages | count(tokenizer="vocab"))
    tally, total = Counter(BYTES), len(BYTES)
    assert counts_of(run).dtype == np.int64
    assert counts_of(run).tolist() == [tally[i] for i in range(258)]
    assert run.metrics["counts"] == {
        "documents": 3,
        "bytes": total,
        "characters": len("".join(TEXTS)),
        "words": 8,
        "tokens": total,
        "bytes_per_token": 1,
        "tokens_per_word": total / 8,
        "entropy": pytest.approx(-sum(n / total * math.log(n / total) for n in tally.values())),
        "distinct_tokens": len(tally),
        "vocab_size": 258,
        "unknown_tokens": 0,
        "lost_bytes": 0,
        "special_token_strings": 1,
    }
    assert read(run, "unused_ids.json") == [i for i in range(258) if i not in tally]
    assert read(run, "token_byte_counts.json") == {"token_count": total, "byte_count": total}
    top = {"id": 0xE0, "token": "\\xe0", "count": 9, "share": 9 / total}
    assert read(run, "top_tokens.json")[0] == top


def test_special_tokens_in_text_are_matched_on_request(run_stages, stages):
    run = run_stages(stages | count(tokenizer="vocab", special_tokens_in_text="match"))
    assert (counts_of(run)[EOD], counts_of(run).sum()) == (1, len(BYTES) - 3)


def test_lost_text_is_measured_with_a_warning(run_stages, load_documents, tmp_path):
    stages = {
        "corpus": load_documents(["w1 w2 w3 \x04"]),
        "bytes": tokenizer_without(b"\x04", tmp_path / "bytes"),
        "words": word_tokenizer(tmp_path / "words", 5),
        "ids": {"kind": "tokenize", "input": "corpus", "tokenizer": "words"},
    }
    for counter, losses, warning in [
        (count(tokenizer="bytes"), (0, 0.1), "no token for 1 of 10 bytes"),
        (count(tokenizer="words"), (0.25, 0), "the unknown token makes up 1 of 4 tokens"),
        (count("ids"), (0.25, None), "the unknown token makes up 1 of 4 tokens"),
    ]:
        run = run_stages(stages | counter)
        metrics = run.metrics["counts"]
        assert (metrics["unknown_tokens"], metrics["lost_bytes"]) == losses
        log = (run.path / "run.log").read_text().splitlines()
        assert any("counts: the" in line and warning in line for line in log)


def test_ratios_of_nothing_are_null(run_stages, load_documents, tmp_path):
    stages = {"corpus": load_documents([" "]), "vocab": word_tokenizer(tmp_path / "words", 5)}
    metrics = run_stages(stages | count(tokenizer="vocab")).metrics["counts"]
    assert metrics["tokens"] == 0
    assert metrics["bytes_per_token"] is metrics["tokens_per_word"] is metrics["entropy"] is None


@pytest.mark.hub
@pytest.mark.library
def test_a_template_is_added_on_request_and_stored_padding_never(run_stages, load_documents):
    stages = {
        "corpus": load_documents(["hello world", "hello " * 300]),
        "vocab": {"kind": "load_tokenizer", "hub": "sentence-transformers/all-MiniLM-L6-v2"},
    }
    for add, tokens in ((False, 302), (True, 306)):
        run = run_stages(stages | count(tokenizer="vocab", add_special_tokens=add))
        assert (counts_of(run).sum(), counts_of(run)[101]) == (tokens, 2 * add)


@pytest.mark.parametrize("format", ["megatron", "nanogpt", "llmc", "parquet"])
def test_our_own_token_files_bring_their_tokenizer(run_stages, stages, monkeypatch, format):
    monkeypatch.setattr(count_stage, "_TASK_TOKENS", 7)
    monkeypatch.setattr(mapping, "_BLOCK", 3)
    settings = {"format": format, "eod": "</s>", "tokens_per_file": 30}
    stages["ids"] = {"kind": "tokenize", "input": "corpus", "tokenizer": "vocab", **settings}
    run = run_stages(stages | count("ids"))
    assert counts_of(run).tolist() == np.bincount([*BYTES, EOD, EOD, EOD]).tolist()
    assert (run.metrics["counts"]["documents"], run.metrics["counts"]["bytes"]) == (3, None)
    assert read(run, "top_tokens.json")[1]["token"] == "\\xa4"


def test_a_folder_of_datasets_is_loaded_and_counted(run_stages, tmp_path):
    (folder := tmp_path / "sets").mkdir()
    write_indexed(folder / "a", [[[1, 2], [2]], []])
    write_indexed(folder / "b", [[[70_000]]], "i")
    write_indexed(folder / "c", [])
    run = run_stages({"ids": {"kind": "load_tokens", "path": "sets"}} | count("ids"))
    assert run.metrics["ids"] == {"files": 3, "documents": 3, "sequences": 3, "tokens": 4}
    assert counts_of(run).tolist() == np.bincount([1, 2, 2, 70_000]).tolist()


def test_loaded_files_are_known_by_content_wherever_they_lie(run_stages, stages, tmp_path):
    (tmp_path / "old.bin").write_bytes(llmc_bytes([5, 6]))
    (tmp_path / "first").mkdir()
    shutil.move(tmp_path / "old.bin", tmp_path / "first")
    run_stages({"ids": {"kind": "load_tokens", "path": "first/*.bin"}})
    shutil.move(tmp_path / "first", tmp_path / "second")
    moved = {"ids": {"kind": "load_tokens", "path": "second/old"}} | count("ids")
    run = run_stages(moved)
    assert run.manifest["stages"]["ids"]["cached"]
    assert np.flatnonzero(counts_of(run)).tolist() == [5, 6]
    (tmp_path / "second/old.bin").write_bytes(llmc_bytes([5, 7]))
    assert np.flatnonzero(counts_of(run_stages(moved))).tolist() == [5, 7]


@pytest.mark.parametrize(
    ("ids", "kind", "tokenizer", "message"),
    [
        ([1, 258], "H", "vocab", "token 1 is id 258. The tokenizer's ids end at 257"),
        ([-100], "i", None, "token 0 is id -100"),
        ([2**31 - 1], "i", None, "ids from 0 to 16,777,215"),
        ([1, 0.5], "d", None, "token 1 is id 0.5"),
    ],
)
def test_values_that_are_no_ids(run_stages, stages, tmp_path, ids, kind, tokenizer, message):
    write_indexed(tmp_path / "set", [[ids]], kind)
    stages["ids"] = {"kind": "load_tokens", "path": "set"}
    with pytest.raises(PipelineError, match=message):
        run_stages(stages | count("ids", **({"tokenizer": tokenizer} if tokenizer else {})))


def test_nanogpt_files_must_be_named_as_such(run_stages, tmp_path):
    (tmp_path / "train.bin").write_bytes(pack("H", [3, 3]))
    loader = {"kind": "load_tokens", "path": "train.bin"}
    with pytest.raises(PipelineError, match="nanogpt"):
        run_stages({"ids": loader})
    run = run_stages({"ids": loader | {"format": "nanogpt"}} | count("ids"))
    assert (counts_of(run).tolist(), run.metrics["ids"]["documents"]) == ([0, 0, 0, 2], None)


@pytest.mark.parametrize(
    ("counter", "message"),
    [
        (count(), "needs a tokenizer"),
        (count("ids", add_special_tokens=True), "already encoded"),
        (count("ids", tokenizer="other"), "not the tokenizer that made 'ids'"),
    ],
)
def test_settings_that_do_not_suit_the_input(run_stages, stages, tmp_path, counter, message):
    stages["ids"] = {"kind": "tokenize", "input": "corpus", "tokenizer": "vocab"}
    stages["other"] = byte_tokenizer(tmp_path / "other", ["<a>", "<b>"])
    with pytest.raises(ConfigError, match=message):
        run_stages(stages | counter)
