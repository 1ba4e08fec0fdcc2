import pytest

from corpus_pipeline import PipelineError
from tests.stages.selecting import documents_of

DOCUMENTS = [f"{number:02}{'हिन्दी😀' * (number % 5)}" for number in range(60)]
TOTAL = len("".join(DOCUMENTS).encode())


def test_a_larger_budget_holds_a_smaller_one_in_source_order(apply):
    smaller = []
    for budget in (*range(200, 208), 1000, TOTAL):
        kept = documents_of(apply(DOCUMENTS, "sample", bytes=budget), "out")
        assert budget - 3 <= len("".join(kept).encode()) <= budget
        assert len([text for text in kept if text not in DOCUMENTS]) <= 1
        assert (numbered := [text for text in kept if len(text) > 1]) == sorted(numbered)
        assert all(any(text.startswith(head) for text in kept) for head in smaller)
        smaller = kept
    assert smaller == DOCUMENTS


def test_the_seed_chooses(apply):
    one, two = (documents_of(apply(DOCUMENTS, "sample", bytes=300, seed=s), "out") for s in (1, 2))
    assert one != two


@pytest.mark.parametrize(("when_short", "warnings"), [("warn", 1), ("keep", 0)])
def test_a_short_corpus_is_kept(apply, when_short, warnings):
    run = apply(DOCUMENTS, "sample", bytes="1GB", when_short=when_short)
    assert documents_of(run, "out") == DOCUMENTS
    assert len(run.manifest["stages"]["out"]["warnings"]) == warnings


def test_repeat_makes_further_passes(apply):
    rest = documents_of(apply(DOCUMENTS, "sample", bytes=100), "out")
    run = apply(DOCUMENTS, "sample", bytes=2 * TOTAL + 100, when_short="repeat")
    assert documents_of(run, "out") == DOCUMENTS * 2 + rest


@pytest.mark.parametrize(("when_short", "words"), [("error", "Lower bytes"), ("repeat", "10,000")])
def test_a_short_corpus_can_be_an_error(apply, when_short, words):
    with pytest.raises(PipelineError, match=f"{TOTAL:,} bytes.*{words}"):
        apply(DOCUMENTS, "sample", bytes="1TB", when_short=when_short)
