import json
import math
from importlib.util import find_spec
from pathlib import Path

import pytest

from corpus_pipeline.errors import ConfigError, InputError
from corpus_pipeline.metrics import tally
from tests.metrics.tiny_tokenizers import byte_bpe, space_prepending, word_piece
from tests.support import unavailable


@pytest.fixture
def evaluate(run_stages, load_documents):
    """Corpora are lists of documents or whole stages. Returns the run."""

    def run(tokenizers, corpora, /, *, cache_dir=None, workers=None, **settings):
        loads = {
            name: corpus if isinstance(corpus, dict) else load_documents(corpus, f"{name}.jsonl")
            for name, corpus in corpora.items()
        }
        stage = {"kind": "evaluate", "tokenizers": list(tokenizers), "inputs": list(corpora)}
        stages = {**tokenizers, **loads, "scores": stage | settings}
        return run_stages(stages, cache_dir=cache_dir, workers=workers)

    return run


@pytest.fixture
def bpe(tmp_path):
    return {"bpe": byte_bpe(tmp_path / "bpe", (b" ", b"a"), (b" a", b"b"), special=["<|e|>"])}


def test_each_metric_of_a_byte_level_tokenizer(evaluate, bpe):
    # a | " ab" | " ab"    and    \xc3 | \xa9 | " a" | " " | b
    metrics = evaluate(bpe, {"text": ["a ab ab", "é a b"]}).metrics["scores"]
    renyi = math.log(6 * (1 / 8) ** 2.5 + (2 / 8) ** 2.5) / -1.5 / math.log(259)
    expected = {
        "documents": 2,
        "bytes": 13,
        "words": 6,
        "tokens": 8,
        "tokens_per_word": 8 / 6,
        "tokens_per_word_low": None,
        "tokens_per_word_high": None,
        "bytes_per_token": 13 / 8,
        "bytes_per_token_low": None,
        "bytes_per_token_high": None,
        "single_token_words": 4 / 6,
        "utilisation": 7 / 259,
        "renyi_efficiency": pytest.approx(renyi),
        "partial_characters": 2 / 8,
        "unknown_tokens": 0,
        "lost_bytes": 0,
        "round_trip_failures": 0,
        "round_trip_normalized": 0,
        "round_trip_corrupted": 0,
    }
    assert metrics == {f"bpe.text.{key}": value for key, value in expected.items()}


@pytest.mark.library
def test_unknown_tokens_and_changed_text_are_counted_and_shown(evaluate, tmp_path):
    pieces = {"bert": word_piece(tmp_path / "bert", "a", "##b")}
    run = evaluate(pieces, {"text": ["a ab", *["a Ab"] * 4, "a zz"]})
    assert run.metrics["scores"]["bert.text.unknown_tokens"] == 1 / 17
    kinds = ("failures", "normalized", "corrupted")
    assert [run.metrics["scores"][f"bert.text.round_trip_{kind}"] for kind in kinds] == [5, 4, 1]
    examples = json.loads((run.path / "scores" / "round_trip_failures.json").read_bytes())
    assert [(e["place"], e["text"], e["decoded"]) for e in examples] == [
        ("text.jsonl:6", "a zz", "a [UNK]"),
        ("text.jsonl:2", "a Ab", "a ab"),
        ("text.jsonl:3", "a Ab", "a ab"),
    ]


@pytest.mark.library
def test_bytes_that_have_no_token_are_measured(evaluate, tmp_path):
    metrics = evaluate({"t": space_prepending(tmp_path / "t")}, {"text": ["abzz"]}).metrics[
        "scores"
    ]
    assert (metrics["t.text.lost_bytes"], metrics["t.text.unknown_tokens"]) == (0.5, 0)


@pytest.mark.parametrize(("mode", "tokens"), [("plain", 5), ("match", 1)])
def test_a_special_token_in_the_text_is_plain_unless_asked(evaluate, bpe, mode, tokens):
    metrics = evaluate(bpe, {"text": ["<|e|>"]}, special_tokens_in_text=mode).metrics["scores"]
    assert (metrics["bpe.text.tokens"], metrics["bpe.text.round_trip_failures"]) == (tokens, 0)


def test_documents_whose_ids_differ_from_the_baselines_are_counted(evaluate, tmp_path):
    tokenizers = {
        "old": byte_bpe(tmp_path / "old", (b"a", b"b")),
        "new": byte_bpe(tmp_path / "new", (b"x", b"y"), (b"a", b"b")),
    }
    # `ab` is one token under both, but with another id.
    corpora = {"mixed": ["ab", "xy", "c", "c c"], "untouched": ["c"]}
    metrics = evaluate(tokenizers, corpora, baseline="old").metrics["scores"]
    changed = [metrics[f"{t}.{c}.changed_documents"] for t in tokenizers for c in corpora]
    assert changed == [0, 0, 0.5, 0]


def test_the_baseline_must_be_measured_too(evaluate, bpe, tmp_path):
    tokenizers = bpe | {"other": byte_bpe(tmp_path / "other")}
    with pytest.raises(ConfigError, match="'other' is not among the tokenizers"):
        evaluate(tokenizers, {"text": ["a"]}, baseline="other", tokenizers="bpe")


def test_premium_and_gini_on_parallel_text(evaluate, bpe):
    lines = range(1, 21)
    corpora = {"long": ["xyz" * n for n in lines], "short": ["x" * n for n in lines]}
    metrics = evaluate(bpe, corpora, parallel=True, reference="short").metrics["scores"]
    # Lines are resampled together, so a ratio that holds on every line has no spread.
    assert [metrics[f"bpe.long.premium{end}"] for end in ("", "_low", "_high")] == [3, 3, 3]
    assert (metrics["bpe.short.premium"], metrics["bpe.gini"]) == (1, 0.25)
    assert metrics["bpe.worst_premium"] == 3
    assert evaluate(bpe, corpora, parallel=True).metrics["scores"]["bpe.short.premium"] == 1 / 3


@pytest.mark.parametrize(
    ("one", "other", "message"),
    [
        (["a", "b"], ["a", "b", "c"], "'one' has 2 documents, but 'other' has 3"),
        (["a\nb\n"], ["a\nb\nc"], "'one' has 2 lines, but 'other' has 3"),
    ],
)
def test_unequal_line_counts_are_refused(evaluate, bpe, one, other, message):
    with pytest.raises(InputError, match=message):
        evaluate(bpe, {"one": one, "other": other}, parallel=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reference": "one"}, "Add `parallel: true`"),
        (
            {"parallel": True, "reference": "three", "inputs": ["one", "two"]},
            "not among the inputs",
        ),
        ({"parallel": True, "inputs": ["one"]}, "two inputs or more"),
    ],
)
def test_parallel_settings_that_cannot_work_are_refused(evaluate, bpe, settings, message):
    with pytest.raises(ConfigError, match=message):
        evaluate(bpe, {"one": ["a"], "two": ["b"], "three": ["c"]}, **settings)


def test_parallel_text_on_different_lines_is_warned_of(evaluate, bpe, tmp_path):
    corpora = {}
    for name, text in {"one": "a\n\nb\n", "other": "a\nb\n"}.items():
        (file := tmp_path / f"{name}.txt").write_text(text)
        corpora[name] = {"kind": "load", "path": str(file), "document_per": "line"}
    assert (
        "not on the same lines"
        in (evaluate(bpe, corpora, parallel=True).path / "run.log").read_text()
    )


def test_text_without_words_has_no_figures_about_them(evaluate, bpe):
    metrics = evaluate(bpe, {"text": [" \n"] * 12}).metrics["scores"]
    assert metrics["bpe.text.bytes_per_token"] == 1
    assert metrics["bpe.text.tokens_per_word"] is metrics["bpe.text.single_token_words"] is None


def test_batches_and_workers_change_no_byte(evaluate, tmp_path, monkeypatch):
    tokenizers = {"nfc": byte_bpe(tmp_path / "nfc", (b" ", b"a"), normalize="nfc")}
    corpora = {"text": ["b a" * (n % 7) + "e\u0301" * (n % 900 == 0) + "c" for n in range(3000)]}
    whole = evaluate(tokenizers, corpora, workers=1)
    monkeypatch.setattr(tally, "BATCH_BYTES", 2000)
    cut = evaluate(tokenizers, corpora, workers=2, cache_dir=tmp_path / "second")
    files = [{f.name: f.read_bytes() for f in (r.path / "scores").iterdir()} for r in (whole, cut)]
    assert files[0] == files[1]
    assert cut.metrics["scores"]["nfc.text.round_trip_failures"] == 4


def test_shards_add_up_to_what_one_would_give(run_stages, load_documents, bpe):
    first, second = ["a ab" * n for n in range(1, 9)], ["é b" * n for n in range(1, 9)]
    stages = {
        **bpe,
        "first": load_documents(first, "first.jsonl"),
        "second": load_documents(second, "second.jsonl"),
        "shards": {"kind": "mix", "weights": {"first": 1, "second": 1}},
        "whole": load_documents(first + second),
        "scores": {"kind": "evaluate", "tokenizers": "bpe", "inputs": ["shards", "whole"]},
    }
    metrics = run_stages(stages).metrics["scores"]
    shards, whole = ([v for k, v in metrics.items() if name in k] for name in ("shards", "whole"))
    assert shards == whole
    assert None not in whole


def llama3():
    if not (package := find_spec("llama_models")):
        unavailable("Llama 3's rank file needs `pip install --no-deps llama-models`")
    file = Path(package.origin).parent / "llama3" / "tokenizer.model"
    return {"path": str(file), "pattern": "cl100k"}


@pytest.mark.parametrize(
    ("source", "tokens_per_word"),
    [
        pytest.param(
            lambda: {"hub": "openai-community/gpt2"}, 7.60, marks=pytest.mark.hub, id="gpt2"
        ),
        pytest.param(llama3, 2.65, id="llama3"),
        pytest.param(
            lambda: {"hub": "FacebookAI/xlm-roberta-base"}, 1.47, marks=pytest.mark.hub, id="xlmr"
        ),
    ],
)
def test_published_tokenizers_on_hindi_news(evaluate, shared_data, source, tokens_per_word):
    path = shared_data / "parallel" / "hin.txt"
    corpora = {"hin": {"kind": "load", "path": str(path), "document_per": "line"}}
    metrics = evaluate({"t": {"kind": "load_tokenizer", **source()}}, corpora).metrics["scores"]
    low, value, high = (metrics[f"t.hin.tokens_per_word{end}"] for end in ("_low", "", "_high"))
    assert round(value, 2) == tokens_per_word
    assert 0.98 * value < low < value < high < 1.02 * value
