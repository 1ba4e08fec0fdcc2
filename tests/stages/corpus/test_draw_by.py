import pytest

from tests.stages.selecting import documents_of
from tests.support import ROOT

TEXTS = [f"{number:04}" for number in range(600)]


@pytest.fixture
def drawn(run_stages, load_documents):
    def drawn(texts, kind="sample", **settings):
        source = {"input": "a"} if kind == "sample" else {"inputs": ["a"]}
        stages = {
            "a": load_documents(texts),
            "t": {"kind": "load_tokenizer", "path": str(ROOT / "tests/stored/run/bpe")},
            "out": {"kind": kind, "draw_by": "text", **source, **settings},
        }
        return documents_of(run_stages(stages), "out")

    return drawn


@pytest.mark.parametrize("kind", ["sample", "mix"])
@pytest.mark.parametrize("budget", [{"bytes": 400}, {"tokens": 400, "tokenizer": "t"}])
def test_a_change_to_the_corpus_leaves_the_other_documents_places_alone(drawn, kind, budget):
    before, after = drawn(TEXTS, kind, **budget), drawn(TEXTS[:99:-1], kind, **budget)
    assert 50 < len(before) < 300
    assert set(before) - set(TEXTS[:100]) < set(after)


def test_the_seed_matters_and_equal_documents_do_not_overrun_the_budget(drawn):
    assert drawn(TEXTS, bytes=400) != drawn(TEXTS, bytes=400, seed=1)
    assert drawn(["same"] * 50, bytes=10) == ["same", "same", "sa"]


def test_draws_by_text_are_independent_of_each_other_and_of_a_split(run_stages, load_documents):
    by_text = {"kind": "sample", "draw_by": "text", "bytes": 400}
    run = run_stages(
        {
            "a": load_documents(TEXTS),
            "parts": {"kind": "split", "input": "a", "holdout": 0.2},
            "small": by_text | {"input": "a"},
            "half": by_text | {"input": "a", "bytes": 1200},
            "again": by_text | {"input": "half"},
        }
    )
    small = set(documents_of(run, "small"))
    assert small < set(documents_of(run, "half"))
    assert 8 < len(small & set(documents_of(run, "parts.holdout"))) < 35
    assert 20 < len(small & set(documents_of(run, "again"))) < 50
