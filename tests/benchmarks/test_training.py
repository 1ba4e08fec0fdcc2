"""Each comparison in the training benchmarks reports a problem when it should."""

import json

import pytest

from benchmarks import balance, harness, training, training_sentencepiece
from benchmarks.contenders import timing, train
from benchmarks.corpora import Corpus
from benchmarks.harness import OURS, Bench, Result


@pytest.fixture
def problems_of(monkeypatch, tmp_path):
    """Run a suite on made-up reports: `ours` for our contender, and `theirs` for each peer."""

    def run(suite, ours, theirs):
        def reported(contender, *_):
            details = ours if contender.name == OURS else theirs
            details = {"bytes_before": 0} | details
            return Result(contender.name, 1.0, 1, 1, details.get("answer"), details)

        monkeypatch.setattr(harness, "_run", reported)
        monkeypatch.setattr(training, "by_lines", lambda corpus: corpus)
        monkeypatch.setattr(training, "tiled", lambda corpus, _: corpus)
        monkeypatch.setattr(balance, "WORK", tmp_path)
        monkeypatch.setattr(balance, "read_languages", lambda: {"hin": {}})
        suite.run(bench := Bench([Corpus("hin", tmp_path, 10)], 1, 10, 10))
        return " ".join(bench.problems)

    return run


@pytest.mark.parametrize("suite", [training, training_sentencepiece])
def test_a_peer_with_other_tokens_or_another_number_of_them_is_a_problem(problems_of, suite):
    ours = {"learned": 100, "answer": "abc"}
    assert not problems_of(suite, ours, ours)
    assert "outputs differ" in problems_of(suite, ours, ours | {"answer": "abd"})
    assert "vocabulary sizes differ" in problems_of(suite, ours, ours | {"learned": 99})


def test_the_answer_follows_the_learned_tokens_and_their_order(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.jsonl").write_text('{"text": "abc"}\n')
    monkeypatch.setattr(train.Ffbpe, "train", lambda *_: None)

    def answer(*tokens):
        monkeypatch.setattr(train.Ffbpe, "tokens", lambda *_: tokens)
        train.main("ffbpe", "gpt2", "", 300, "text.jsonl")
        return json.loads((tmp_path / timing.REPORT).read_text())["answer"]

    assert answer(b"ab", b"abc") == answer(b"a", b"ab", b"abc")
    assert len({answer(b"ab", b"abc"), answer(b"abc", b"ab"), answer(b"ab", b"bc")}) == 3


@pytest.mark.parametrize(
    ("costs", "fails"), [([23_000, 23_100], False), ([20_000, 23_000], True), ([24_000] * 2, True)]
)
def test_uneven_or_high_costs_are_a_problem(problems_of, costs, fails):
    assert ("balance_on: Gini" in problems_of(balance, {"costs": costs}, {"costs": costs})) == fails
