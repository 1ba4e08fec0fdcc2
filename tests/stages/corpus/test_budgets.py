"""Budgets in tokens, checked against the encoding of each document on its own."""

import random

import numpy as np
import pytest

from corpus_pipeline import ConfigError, PipelineError
from corpus_pipeline.corpus.hashing import hash_positions
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.stages.corpus import pools
from corpus_pipeline.stages.corpus.mix import tempered
from corpus_pipeline.tokenizer.encoders.encoder import open_encoder
from tests.stages.selecting import documents_of


def made_up(words, count):
    rng = random.Random(count)
    return [" ".join(rng.choices(words.split(), k=rng.randrange(1, 30))) for _ in range(count)]


TEXTS = {"hi": made_up("नदी पानी घर आम", 400), "en": made_up("the river ran by a house", 60)}


@pytest.fixture
def run(run_stages, load_documents):
    stages = {name: load_documents(texts, f"{name}.jsonl") for name, texts in TEXTS.items()}
    stages["bpe"] = {"kind": "train_bpe", "input": "hi", "vocab_size": 270}
    stages["both"] = {"kind": "mix", "inputs": ["hi", "en"]}

    def run(kind, cache_dir=None, **settings):
        out = {"kind": kind, "tokenizer": "bpe", **settings}
        return run_stages(stages | {"out": out}, cache_dir=cache_dir)

    return run


@pytest.fixture
def encoded(monkeypatch):
    """The tokens that each task of measuring has encoded."""
    tokens, count = [], pools.TokenLengths._count

    def counting(*arguments):
        counts = count(*arguments)
        tokens.append(counts["tokens"])
        return counts

    monkeypatch.setattr(pools.TokenLengths, "_count", counting)
    return tokens


def lengths(done, texts):
    return open_encoder(done.path / "bpe/tokenizer.json").reference.encode(Texts.of(texts))[1]


def draw_plainly(done, texts, budget):
    order = np.argsort(hash_positions(0, 0, len(texts)))
    fits = np.cumsum(lengths(done, texts)[order]) <= budget
    return [texts[index] for index in sorted(order[fits])]


def test_whole_documents_are_drawn_until_the_next_would_pass_the_budget(run):
    texts = TEXTS["hi"] + TEXTS["en"]
    first = run("sample", input="both", tokens=2000)
    exact, total = first.metrics["out"]["tokens"], int(lengths(first, texts).sum())
    for budget in (2000, exact, exact - 1, 9000, 500, total - 1, total):
        done = run("sample", input="both", tokens=budget)
        kept, metrics = documents_of(done, "out"), done.metrics["out"]
        assert kept == draw_plainly(done, texts, budget)
        assert (metrics["tokens"], metrics["wanted_tokens"]) == (lengths(done, kept).sum(), budget)
        assert metrics["left_out.not_drawn"] == len(texts) - len(kept)


def test_little_more_is_encoded_than_the_budget_needs_and_nothing_twice(run, encoded):
    run("sample", input="hi", tokens="2k")
    assert 2000 < (first := sum(encoded)) < 2300
    run("sample", input="hi", tokens=700)
    assert sum(encoded) == first
    run("sample", input="hi", tokens=5000)
    assert 5000 < sum(encoded) < 5500


def test_a_short_corpus_is_repeated_kept_or_refused(run):
    done = run("sample", input="en", tokens="1M")
    total = int(lengths(done, TEXTS["en"]).sum())
    assert documents_of(done, "out") == TEXTS["en"]
    assert f"has {total:,} tokens, less" in done.manifest["stages"]["out"]["warnings"][0]
    done = run("sample", input="en", tokens=2 * total + 900, when_short="repeat")
    assert documents_of(done, "out") == TEXTS["en"] * 2 + draw_plainly(done, TEXTS["en"], 900)
    assert done.metrics["out"]["repeated"] == done.metrics["out"]["documents"] - 60
    with pytest.raises(PipelineError, match=r"2,500,000,000 tokens wanted. Lower tokens"):
        run("sample", input="en", tokens="2.5B", when_short="error")


def test_a_budget_that_whole_documents_cannot_fill_gets_a_warning(run):
    done = run("sample", input="en", tokens=1)
    assert "fill only 0 of the 1 tokens" in done.manifest["stages"]["out"]["warnings"][0]


@pytest.mark.parametrize("budget", [{"tokens": 3000}, {}])
def test_a_mix_s_shares_follow_the_tempered_token_counts(run, budget):
    done = run("mix", inputs=["hi", "en"], temperature=2, **budget)
    metrics, expected = done.metrics["out"], []
    roots = {name: lengths(done, texts).sum() ** 0.5 for name, texts in TEXTS.items()}
    for name, texts in TEXTS.items():
        share, wanted = roots[name] / sum(roots.values()), metrics[f"{name}.wanted_tokens"]
        assert metrics[f"{name}.wanted_share"] == pytest.approx(share)
        assert wanted == pytest.approx(share * metrics["wanted_tokens"], abs=1)
        expected += (kept := draw_plainly(done, texts, wanted))
        assert metrics[f"{name}.share"] == lengths(done, kept).sum() / metrics["tokens"]
    assert documents_of(done, "out") == expected
    assert budget or metrics["en.left_out"] <= 1


def test_a_large_source_s_size_is_estimated_alike_whatever_is_cached(
    run, encoded, monkeypatch, tmp_path
):
    monkeypatch.setattr(pools, "ESTIMATE_BYTES", 8000)
    settings = {"inputs": ["hi", "en"], "tokens": 1000}
    fresh = run("mix", cache_dir=tmp_path / "fresh", **settings)
    hi, en = (lengths(fresh, texts).sum() for texts in TEXTS.values())
    assert sum(encoded) < en + hi / 4
    assert fresh.metrics["out"]["hi.wanted_share"] == pytest.approx(hi / (hi + en), rel=0.02)
    run("sample", input="hi", tokens=9000)
    assert run("mix", **settings).metrics["out"] == fresh.metrics["out"]


def test_extreme_temperatures_take_the_largest_or_all_alike():
    assert tempered([10, 1000], 1e-300) == [0, 1]
    assert tempered([10, 1000], 1e300) == [0.5, 0.5]


@pytest.mark.parametrize(
    ("kind", "settings", "words"),
    [
        ("sample", {"input": "hi", "tokens": "2GB"}, "like 300k, 500M, 2B"),
        ("sample", {"input": "hi", "tokens": 5, "tokenizer": None}, "set tokenizer too"),
        ("sample", {"input": "hi", "tokens": 5, "bytes": 5}, "bytes and tokens clash"),
        ("sample", {"input": "hi"}, "'bytes' is missing"),
        ("mix", {"inputs": ["hi"], "bytes": 5}, "bytes and tokenizer clash"),
        ("mix", {"inputs": ["hi"], "weights": {"hi": 1}}, "either weights"),
        ("mix", {"weights": {"hi": 1}, "temperature": 2}, "applies to inputs"),
    ],
)
def test_settings_that_do_not_fit_together_are_refused(run, kind, settings, words):
    with pytest.raises(ConfigError, match=words):
        run(kind, **settings)
