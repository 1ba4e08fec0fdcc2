import pytest

from corpus_pipeline.config.checks import Bound, Check
from corpus_pipeline.report.comparison import comparisons
from corpus_pipeline.report.findings.opening import opening
from corpus_pipeline.report.findings.recommendation import recommendations
from corpus_pipeline.report.lineage import balanced_on, trained_on
from tests.report.made_up import checked, evaluation, failed, stage, summary, training


def answer(*stages, checks=()):
    run = summary(*stages, checks=checks)
    [found] = recommendations(run, comparisons(run))
    return found


def test_the_fewest_tokens_win():
    found = answer(evaluation({"a": {"x": 200}, "b": {"x": 150}}))
    assert found.pick.tokenizer == "b"
    assert found.reasons == [
        "The tokenizer `b` needs 25.0% fewer tokens than `a` on the corpus `x`: "
        "1.500 tokens per word against 2.000."
    ]
    assert not found.cautions


def test_a_large_corpus_does_not_outvote_a_small_one():
    found = answer(evaluation({"a": {"big": 9000, "tiny": 40}, "b": {"big": 10000, "tiny": 10}}))
    assert found.pick.tokenizer == "b"
    assert "47.3% fewer" in found.reasons[0]  # 1 - sqrt(10/9 * 1/4)
    assert "`a` on `big` (by 10.0%)" in found.reasons[1]


@pytest.mark.parametrize(("low", "said"), [(0.99, "may be chance"), (1.01, "1.0% to 4.8%")])
def test_the_lead_is_judged_on_the_same_documents(low, said):
    paired = {"b": {"against_best": {"tokenizer": "a", "low": low, "high": 1.05}}}
    found = answer(evaluation({"a": {"x": 100}, "b": {"x": 102}}, profiles=paired))
    assert said in found.reasons[1]


def test_a_tokenizer_cannot_win_by_not_knowing_the_text():
    tokens = {"lossy": {"x": 100}, "whole": {"x": 300}}
    found = answer(evaluation(tokens, unknown_tokens={"lossy": 0.4}))
    assert found.reasons[0] == "The tokenizer `whole` is the only one that is not ruled out."
    assert "`lossy`: at worst, 40.0%" in found.cautions[0]
    assert found.comparison.panels[0].best.tokenizer == "whole"


def test_a_winner_that_changes_text_comes_with_the_best_that_does_not():
    tokens = {"nfc": {"x": 100}, "exact": {"x": 110}}
    found = answer(evaluation(tokens, round_trip_corrupted={"nfc": 3}))
    assert found.pick.tokenizer == "nfc"
    assert "3 of 10 documents" in found.cautions[0]
    assert "`exact`, with 10.0% more tokens" in found.cautions[0]


def test_the_smallest_vocabulary_that_comes_close_is_offered():
    tokens = {"l": {"x": 100}, "m": {"x": 101}, "s": {"x": 102}, "xs": {"x": 120}}
    found = answer(evaluation(tokens, sizes={"l": 8000, "m": 4000, "s": 2000, "xs": 1000}))
    assert "take `s`: 2,000 rows in place of 8,000" in found.reasons[-1]


def test_a_tie_goes_to_the_smaller_vocabulary():
    found = answer(evaluation({"l": {"x": 100}, "s": {"x": 100}}, sizes={"l": 900, "s": 300}))
    assert found.reasons[0].startswith("The tokenizer `s` needs as many tokens as `l`")


def test_counts_of_different_corpora_are_not_ranked():
    run = summary(
        stage("a", "load_tokenizer"),
        stage("b", "load_tokenizer"),
        stage("one", "count", {"tokens": 5, "bytes_per_token": 2}, tokenizer="a", input="x"),
        stage("two", "count", {"tokens": 9, "bytes_per_token": 2}, tokenizer="b", input="y"),
    )
    [said] = opening(run, comparisons(run))
    assert said.sentences[0].startswith(
        "None is recommended, because no corpus was counted alike with every one of `a` and `b`."
    )


@pytest.mark.parametrize(
    "setting", [{"add_special_tokens": True}, {"special_tokens_in_text": "match"}]
)
def test_only_counts_that_were_made_alike_are_ranked(setting):
    def count(name, tokenizer, tokens, settings=None):
        metrics = {"tokens": tokens, "bytes_per_token": 2}
        return stage(name, "count", metrics, settings=settings, tokenizer=tokenizer, input="x")

    stages = [stage("a", "load_tokenizer"), stage("b", "load_tokenizer")]
    stages += [count("plain-b", "b", 6), count("special-a", "a", 9, setting)]
    run = summary(*stages)
    assert opening(run, comparisons(run))[-1].sentences[0].startswith("None is recommended")
    run = summary(count("plain-a", "a", 5), *stages)
    plain, special = opening(run, comparisons(run))
    assert (plain.heading, special.heading) == ("Use a", "a")
    assert special.comparison.title.startswith("Counts with special tokens ")


def test_training_text_is_traced_through_splits_and_samples():
    stages = [
        stage("text", "load"),
        stage("other", "load"),
        stage("parts", "split", input="text"),
        stage("some", "sample", input="parts.train"),
        training("bpe", {256: 9}, input="some"),
    ]
    corpora = ["text", "other", "parts.train", "parts.holdout", "some"]
    seen = [name for name in corpora if trained_on(summary(*stages), "bpe", name)]
    assert seen == ["text", "parts.train", "some"]
    [caution] = answer(*stages, evaluation({"bpe": {"text": 9}})).cautions
    assert "`bpe` comes from the same files as `text`" in caution


def test_two_filters_of_one_corpus_are_not_said_to_overlap():
    filters = [stage(name, "filter", input="raw") for name in ("seen", "unseen")]
    stages = [stage("raw", "load"), *filters, training("bpe", {256: 9}, input="seen")]
    assert answer(*stages, evaluation({"bpe": {"unseen": 9}})).cautions == [
        "The training text of `bpe` comes from the same files as `unseen`, with no `split` between "
        "them. Any overlap flatters the figures, so measure on held-out text."
    ]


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
    assert "50.0% fewer tokens than `old`, the best existing" in found.reasons[1]


def test_a_configured_tokenizer_is_still_an_existing_one():
    stages = [stage(name, "load_tokenizer") for name in ("old", "older")]
    stages.append(stage("ready", "configure_tokenizer", input="old"))
    tokens = {"new": {"x": 100}, "next": {"x": 150}, "ready": {"x": 200}, "older": {"x": 400}}
    assert "than `ready`, the best existing" in answer(*stages, evaluation(tokens)).reasons[1]


def test_dropped_text_counts_like_unknown_tokens():
    found = answer(
        evaluation({"drops": {"x": 100}, "whole": {"x": 300}}, lost_bytes={"drops": 0.2})
    )
    assert found.heading == "Use whole"
    assert "`drops`: at worst, 20.0% of a corpus's bytes" in found.cautions[0]


@pytest.mark.parametrize("metric", ["large.vocab_size", "scores.large.x.tokens", "n.entropy"])
def test_a_tokenizer_that_fails_a_check_is_not_recommended(metric):
    scores = evaluation({"small": {"x": 200}, "large": {"x": 100}})
    found = answer(
        scores, stage("n", "count", {"tokens": 1}, tokenizer="large"), checks=[failed(metric)]
    )
    assert found.heading == "Use small"
    assert found.cautions == [
        f"The tokenizer `large` is ruled out by a check: `{metric}` is too high. "
        "It would be the best choice: it needs 50.0% fewer tokens than `small`."
    ]


@pytest.mark.parametrize("metric", ["x.bytes", "scores.large.x.documents", "large-2.vocab_size"])
def test_a_failed_check_on_something_else_rules_out_no_tokenizer(metric):
    scores = evaluation({"small": {"x": 200}, "large": {"x": 100}})
    assert answer(scores, checks=[failed(metric)]).heading == "Use large"


@pytest.mark.parametrize(
    ("multiple_of", "heading"), [("scores.a.eng.tokens", "Use b"), ("x.bytes", "Use none of these")]
)
def test_a_limit_that_is_a_multiple_of_a_tokenizers_own_metric_is_each_ones_own(
    multiple_of, heading
):
    tokens = {
        "a": {"eng": 100, "hin": 120},
        "b": {"eng": 200, "hin": 201},
        "c": {"eng": 90, "hin": 130},
    }
    stages = [evaluation(tokens), stage("x", "load", {"bytes": 100})]
    check = Check("scores.a.hin.tokens", {"max": Bound(1.05, multiple_of)})
    assert answer(*stages, checks=checked([check], stages)).heading == heading


@pytest.mark.parametrize(
    "check",
    [
        Check("scores.large.x.tokenz", {"max": Bound(5)}),
        Check("scores.large.x.premium", {"max": Bound(5)}),
        Check("scores.large.x.tokens", {"max": Bound(1, "scores.small.x.premium")}),
    ],
)
def test_a_check_that_fails_for_want_of_a_figure_rules_out_no_tokenizer(check):
    scores = evaluation({"small": {"x": 200}, "large": {"x": 100}})
    scores.metrics.update({"small.x.premium": None, "large.x.premium": None})
    [result] = checked([check], [scores])
    assert not result["passed"]
    assert answer(scores, checks=[result]).heading == "Use large"


def test_a_limit_on_one_count_holds_for_the_other_counts_of_that_corpus():
    stages = [
        stage(
            f"n-{name}",
            "count",
            {"tokens": n, "bytes_per_token": 2, "entropy": entropy},
            tokenizer=name,
            input="x",
        )
        for name, n, entropy in (("a", 6, 5), ("b", 5, 6), ("c", 9, 1))
    ]
    found = answer(*stages, checks=checked([Check("n-a.entropy", {"max": Bound(4)})], stages))
    assert found.heading == "Use c"
    assert (
        "is 6, above the max of 4 that follows from the check on `n-a.entropy`" in found.cautions[0]
    )


def test_none_is_recommended_if_none_is_usable():
    scores = evaluation({"a": {"x": 200}, "b": {"x": 100}}, unknown_tokens={"a": 0.5})
    found = answer(scores, checks=[failed("b.vocab_size")])
    assert (found.heading, found.pick, len(found.cautions)) == ("Use none of these", None, 2)


def test_the_last_step_in_size_is_priced_in_embedding_rows():
    tokens = {"s": {"x": 200}, "m": {"x": 150}, "l": {"x": 135}}
    found = answer(evaluation(tokens, sizes={"s": 500, "m": 1000, "l": 2000}))
    assert found.reasons[1] == (
        "The step up from `m` costs 1,000 embedding rows: 100 for each 1% of tokens saved, "
        "against 20 a step earlier."
    )


def extension(**options):
    tokens = {"old": {"eng": 100, "hin": 500}, "new": {"eng": 99, "hin": 150}}
    old = stage("old", "load_tokenizer", origin="owner/model")
    return [old, training("new", {256: 9}, input="text", base="old"), evaluation(tokens, **options)]


def test_an_extension_that_changes_the_ids_of_old_text_gets_a_caution():
    stages = extension(baseline="old")
    stages[-1].metrics.update({"new.hin.changed_documents": 1})
    found = answer(*stages)
    assert "Every document of `eng` keeps the ids that `old` gives it." in found.reasons
    assert not found.cautions
    stages[-1].metrics.update({"new.eng.changed_documents": 0.184})
    assert "changes the ids of 18.4% of the documents of `eng`," in answer(*stages).cautions[0]


def test_an_extension_with_no_baseline_is_not_taken_to_be_harmless():
    assert "Evaluate both with `baseline: old`" in answer(*extension()).cautions[0]


def test_the_pick_is_traced_to_its_text_and_its_repository():
    assert answer(*extension()).origin == (
        "The tokenizer `new` was trained on 9 B of the corpus `text` with the o200k pattern, "
        "extending `old`, which was loaded from `owner/model` on the Hugging Face Hub."
    )


def test_measuring_on_the_text_that_was_balanced_on_gets_a_caution():
    stages = [
        stage("text", "load"),
        stage("news", "load"),
        stage("halves", "split", input="news"),
        training("bpe", {256: 9}, input="text", balance_on=["halves.train"]),
    ]
    corpora = ["text", "news", "halves.train", "halves.holdout"]
    seen = [name for name in corpora if balanced_on(summary(*stages), "bpe", name)]
    assert seen == ["news", "halves.train"]
    [caution] = answer(*stages, evaluation({"bpe": {"news": 9}})).cautions
    assert caution.startswith("The `balance_on` text of `bpe` comes from the same files as `news`")


def test_one_file_loaded_twice_is_the_same_text():
    stages = [stage("one", "load"), stage("two", "load"), training("bpe", {256: 9}, input="one")]
    for loader in stages[:2]:
        loader.source_digests.append("same")
    stages[0].source_digests.append("another")
    assert trained_on(summary(*stages), "bpe", "two")
    stages[1].settings["text_field"] = "translation"
    assert not trained_on(summary(*stages), "bpe", "two")


@pytest.mark.parametrize(
    ("tokens", "cost"),
    [
        (1073, "7.3% more tokens than"),
        (1000, "as many tokens as"),
        (900, "10.0% fewer tokens than"),
    ],
)
def test_changed_ids_come_with_what_they_cost_or_save(tokens, cost):
    counts = {"big": {"x": 1000}, "pruned": {"x": tokens}}
    scores = evaluation(counts, baseline="big", changed_documents={"pruned": 0.5})
    assert answer(scores, checks=[failed("big.vocab_size")]).cautions[-1] == (
        "The tokenizer `pruned` changes the ids of 50.0% of the documents of `x`, where it needs "
        f"{cost} `big`. A model that was trained with `big` has not seen that text in this form."
    )


@pytest.mark.parametrize(("times", "heading"), [(0.1, "Use base"), (0.6, "Use new")])
def test_a_tokenizer_is_not_held_to_a_fraction_of_itself(times, heading):
    stages = [evaluation({"base": {"x": 200}, "new": {"x": 100}, "other": {"x": 150}})]
    check = Check("scores.new.x.tokens", {"max": Bound(times, "scores.base.x.tokens")})
    found = answer(*stages, checks=checked([check], stages))
    assert found.heading == heading
    assert {s.tokenizer for s in found.comparison.standings if not s.breaches} <= {"base", "new"}
    assert not next(s for s in found.comparison.standings if s.tokenizer == "base").breaches


def test_a_failed_limit_on_a_tokenizer_outside_the_comparison_holds_inside_it():
    stages = [
        stage("small", "load_tokenizer", {"vocab_size": 400}),
        stage("big", "load_tokenizer", {"vocab_size": 1200}),
        stage("ready", "configure_tokenizer", {"vocab_size": 1280}, input="big"),
        evaluation({"small": {"x": 200}, "ready": {"x": 100}}),
    ]
    found = answer(*stages, checks=checked([Check("big.vocab_size", {"max": Bound(1000)})], stages))
    assert found.heading == "Use small"
    assert "`ready.vocab_size` is 1,280, above the max of 1,000" in found.cautions[0]


def test_a_configured_extension_is_still_an_extension():
    run = summary(
        stage("old", "load_tokenizer", {"vocab_size": 256}),
        training("new", {256: 9, 300: 5}, input="text", base="old"),
        stage("chat", "configure_tokenizer", {"vocab_size": 301}, input="new"),
        stage("ready", "configure_tokenizer", {"vocab_size": 320}, input="chat"),
        evaluation({"old": {"x": 200}, "ready": {"x": 150}}),
    )
    gain, pick = opening(run, comparisons(run))
    assert gain.sentences == [
        "The tokenizer `ready` adds 64 tokens to its base and needs 25.0% fewer tokens than `old` "
        "on the corpus `x`."
    ]
    assert pick.cautions[0].startswith(
        "The tokenizer `ready` extends `old`, and may change the ids"
    )
