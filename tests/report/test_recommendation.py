import pytest

from corpus_pipeline.report.comparison import comparisons
from corpus_pipeline.report.lineage import trained_on
from corpus_pipeline.report.recommendation import recommendations
from tests.report.made_up import evaluation, stage, summary


def answer(*stages):
    run = summary(*stages)
    [found] = recommendations(run, comparisons(run))
    return found


def test_the_fewest_tokens_win():
    found = answer(evaluation({"a": {"x": 200}, "b": {"x": 150}}))
    assert found.pick.tokenizer == "b"
    assert found.reasons == [
        "b needs 25.0% fewer tokens than a on x: 1.500 tokens per word against 2.000."
    ]
    assert not found.cautions


def test_a_large_corpus_does_not_outvote_a_small_one():
    found = answer(evaluation({"a": {"big": 9000, "tiny": 40}, "b": {"big": 10000, "tiny": 10}}))
    assert found.pick.tokenizer == "b"
    assert "47.3% fewer" in found.reasons[0]  # 1 - sqrt(10/9 * 1/4)
    assert "a on big (by 10.0%)" in found.reasons[1]


@pytest.mark.parametrize(("low", "said"), [(0.99, "may be chance"), (1.01, "1.0% to 4.8%")])
def test_the_lead_is_judged_on_the_same_documents(low, said):
    paired = {"b": {"against_best": {"tokenizer": "a", "low": low, "high": 1.05}}}
    found = answer(evaluation({"a": {"x": 100}, "b": {"x": 102}}, profiles=paired))
    assert said in found.reasons[0]


def test_a_tokenizer_cannot_win_by_not_knowing_the_text():
    tokens = {"lossy": {"x": 100}, "whole": {"x": 300}}
    found = answer(evaluation(tokens, unknown_tokens={"lossy": 0.4}))
    assert found.reasons[0].startswith("whole is the only one that covers the text.")
    assert "lossy, which is ranked last: up to 40.0%" in found.cautions[0]
    assert found.comparison.panels[0].best.tokenizer == "whole"


def test_a_winner_that_changes_text_comes_with_the_best_that_does_not():
    tokens = {"nfc": {"x": 100}, "exact": {"x": 110}}
    found = answer(evaluation(tokens, round_trip_failures={"nfc": 3}))
    assert found.pick.tokenizer == "nfc"
    assert "3 of 10 documents" in found.cautions[0]
    assert "exact, with 10.0% more tokens" in found.cautions[0]


def test_the_smallest_vocabulary_that_comes_close_is_offered():
    tokens = {"l": {"x": 100}, "m": {"x": 101}, "s": {"x": 102}, "xs": {"x": 120}}
    found = answer(evaluation(tokens, sizes={"l": 8000, "m": 4000, "s": 2000, "xs": 1000}))
    assert "take s: 2,000 rows in place of 8,000" in found.reasons[1]


def test_a_tie_goes_to_the_smaller_vocabulary():
    found = answer(evaluation({"l": {"x": 100}, "s": {"x": 100}}, sizes={"l": 900, "s": 300}))
    assert found.reasons[0].startswith("s needs as many tokens as l")


def test_counts_of_different_corpora_are_not_ranked():
    run = summary(
        stage("one", "count", {"tokens": 5, "bytes_per_token": 2}, tokenizer="a", input="x"),
        stage("two", "count", {"tokens": 9, "bytes_per_token": 2}, tokenizer="b", input="y"),
    )
    assert recommendations(run, comparisons(run)) == []


def test_training_text_is_traced_through_splits_and_samples():
    stages = [
        stage("text", "load"),
        stage("other", "load"),
        stage("parts", "split", input="text"),
        stage("some", "sample", input="parts.train"),
        stage("bpe", "train_bpe", input="some"),
    ]
    corpora = ["text", "other", "parts.train", "parts.holdout", "some"]
    seen = [name for name in corpora if trained_on(summary(*stages), "bpe", name)]
    assert seen == ["text", "parts.train", "some"]
    assert "bpe overlaps text" in answer(*stages, evaluation({"bpe": {"text": 9}})).cautions[0]


def test_a_sweep_features_its_leaders_and_its_last():
    [found] = comparisons(summary(evaluation({f"t{n}": {"x": n} for n in range(1, 31)})))
    assert found.featured == ["t1", "t2", "t3", "t12", "t21", "t30"]


def test_a_lead_too_small_to_matter_is_called_a_tie():
    found = answer(evaluation({"a": {"x": 1000, "y": 1000}, "b": {"x": 1001, "y": 1001}}))
    assert found.reasons[1] == "In practice that is a tie."


def test_a_trained_pick_is_set_against_the_best_existing_tokenizer():
    stages = [stage(name, "load_tokenizer") for name in ("old", "older")]
    tokens = {"new": {"x": 100}, "next": {"x": 150}, "old": {"x": 200}, "older": {"x": 400}}
    found = answer(*stages, evaluation(tokens))
    assert found.reasons[1].startswith("It needs 50.0% fewer tokens than old, the best existing")
