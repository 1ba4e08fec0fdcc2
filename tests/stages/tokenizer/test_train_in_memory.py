import tracemalloc

import pytest

from corpus_pipeline import ConfigError, PipelineError, Tokenizer, train_bpe
from corpus_pipeline.tokenizer.encoders import strings
from corpus_pipeline.tokenizer.training import memory
from tests.pretokenize.tricky_text import random_documents
from tests.stages.trained import training
from tests.tokenizer.samples import END, small_bpe, written
from tests.tokenizer.training.test_balance import LINES

DOCUMENTS = [document for document in random_documents(150) if document.strip()]
FILES = ("tokenizer.json", "tokenizer_config.json")


def assert_saves_the_same(tokenizer, run, tmp_path):
    tokenizer.save(tmp_path / "saved")
    for name in FILES:
        assert (tmp_path / "saved" / name).read_bytes() == (run.path / "bpe" / name).read_bytes()


@pytest.mark.library
@pytest.mark.parametrize(
    "settings",
    [
        {"special_tokens": [END], "normalize": "NFC", "min_word_count": 2},
        {"pattern": "qwen35", "superwords_from": 400, "max_token_bytes": 9, "min_pair_count": 2},
        {"pattern": "none", "tie_break": "first_seen"},
        {"pattern": {"regex": r"\p{L}+"}},
        {"base": "base", "scripts": ["Devanagari"]},
    ],
)
def test_it_saves_the_stages_files(run_stages, load_documents, tmp_path, monkeypatch, settings):
    base = written(small_bpe("gpt2"), tmp_path / "base")
    stages = {
        "base": {"kind": "load_tokenizer", "path": str(base)},
        "corpus": load_documents(DOCUMENTS),
    }
    run = run_stages(stages | {"bpe": training(vocab_size=500, **settings)})
    monkeypatch.setattr(strings, "BATCH_CHARACTERS", 1000)
    assert_saves_the_same(train_bpe(iter(DOCUMENTS), vocab_size=500, **settings), run, tmp_path)


def test_a_tokenizer_can_be_the_base_of_the_next():
    further = train_bpe(DOCUMENTS, 400, base=train_bpe(DOCUMENTS, 300))
    assert isinstance(further, Tokenizer)
    assert further.encode(DOCUMENTS[1]) == train_bpe(DOCUMENTS, 400).encode(DOCUMENTS[1])


def test_it_balances_as_the_stage_does(run_stages, load_documents, tmp_path):
    stages = {name: load_documents(lines, f"{name}.jsonl") for name, lines in LINES.items()}
    stages["corpus"] = {"kind": "mix", "inputs": list(LINES)}
    run = run_stages(stages | {"bpe": training(vocab_size=350, balance_on=list(LINES))})
    assert_saves_the_same(train_bpe(LINES, 350, balance_on=list(LINES.values())), run, tmp_path)


def test_memory_does_not_grow_with_the_text(monkeypatch):
    monkeypatch.setattr(strings, "BATCH_CHARACTERS", 20_000)  # batches grow to eight times this
    monkeypatch.setattr(strings, "_cores", lambda: 1)

    def peak(megabytes):
        tracemalloc.start()
        try:
            train_bpe(("some words " * 10_000 for _ in range(9 * megabytes)), 260)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(5) + 10e6 > peak(60)


def test_text_that_cannot_fit_is_refused_before_the_rest_is_read(monkeypatch):
    monkeypatch.setattr(memory, "available_memory", lambda: 100_000)
    monkeypatch.setattr(strings, "BATCH_CHARACTERS", 1000)
    numbers = iter(range(10**6))
    with pytest.raises(PipelineError, match="not enough memory"):
        train_bpe((f"document {n}" for n in numbers), 300, pattern="none")
    assert next(numbers) < 10**5


def test_warnings_are_logged(caplog):
    train_bpe(["हिन्दी विकिपीडिया"], 1000, pattern="gpt2")
    assert "Use pattern: o200k" in caplog.text
    assert "stopped early" in caplog.text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vocab_size": 100}, "vocab_size: 100 is too small"),
        ({"min_pair_count": 0}, "min_pair_count: .*, but it is 0"),
        ({"patern": "gpt2"}, "Did you mean 'pattern'"),
        ({"pattern": "gpt"}, "pattern: unknown pattern 'gpt'"),
        ({"pattern": "none", "superwords_from": 280}, "superwords_from: .*cross words already"),
        ({"checkpoint_every": 100}, "only the stage writes"),
        ({"balance_on": [["a"], ["b"]]}, "a mapping of sources"),
    ],
)
def test_a_wrong_setting_is_refused_before_any_text_is_read(settings, message):
    texts = iter(["first"])
    with pytest.raises(ConfigError, match=message):
        train_bpe(texts, **{"vocab_size": 300} | settings)
    assert list(texts) == ["first"]


@pytest.mark.parametrize(
    ("texts", "error", "message"),
    [
        ("one string", TypeError, "Put a single text in a list"),
        (["a", {"text": "b"}], TypeError, r"texts\[1\] must be a str"),
        (["a", "b\ud800"], PipelineError, r"texts\[1\] has the lone surrogate"),
        (iter([]), PipelineError, "has no text"),
    ],
)
def test_wrong_input_is_named(texts, error, message):
    with pytest.raises(error, match=message):
        train_bpe(texts, 300)
