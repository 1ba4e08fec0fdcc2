import random

import pytest

from corpus_pipeline import ConfigError, PipelineError
from corpus_pipeline.corpus import user_regex
from corpus_pipeline.curation import exact_duplicates, join
from tests.stages.selecting import documents_of, dropped_rows


def test_steps_run_in_order_and_each_loss_is_accounted_for(apply):
    texts = [" cafe\u0301 1 \n\tx ", "café \nx", "12", "नमस्ते!", "a", "नमस्ते?"]
    run = apply(
        texts,
        "clean",
        normalize="NFC",
        strip_lines=True,
        keep_matches=r"(\p{L})[\p{L}\p{M}]*|\n",
        min_document_bytes=2,
        dedup=True,
    )
    assert documents_of(run, "out") == ["café\nx", "नमस्ते"]
    assert [row[:3] for row in dropped_rows(run, "out")] == [
        ("p0.jsonl", 2, "duplicate"),
        ("p1.jsonl", 1, "too_short"),
        ("p2.jsonl", 1, "too_short"),
        ("p2.jsonl", 2, "duplicate"),
    ]
    expected = {"dropped": 4, "dropped.duplicate": 2, "stripped_bytes": 5, "unmatched_bytes": 6}
    assert expected.items() <= run.metrics["out"].items()


@pytest.mark.parametrize("partition_size", [1, 7, 1000])
def test_dedup_keeps_the_first_of_each(apply, monkeypatch, partition_size):
    monkeypatch.setattr(join, "ROWS_PER_PARTITION", partition_size)
    monkeypatch.setattr(join, "ROWS_PER_SPAN", partition_size)
    rng = random.Random(0)
    texts = ["".join(rng.choices("aक", k=rng.randrange(5))) for _ in range(90)]
    assert documents_of(apply(texts, "clean", dedup=True), "out") == list(dict.fromkeys(texts))


def test_documents_that_share_half_a_fingerprint_are_not_duplicates(apply, monkeypatch):
    real = exact_duplicates.fingerprints
    monkeypatch.setattr(exact_duplicates, "fingerprints", lambda texts: real(texts) * [[0], [1]])
    texts = list("abcabcdadbeeca")
    assert documents_of(apply(texts, "clean", dedup=True), "out") == list("abcde")


def test_replacements_apply_in_order_after_strip_lines(apply):
    rules = {r"(?m)^(?P<word>\w+)@\S+$": r"<\g<word>>", "<(.)": r"[\1", "!": ""}
    run = apply([" राम@x.in \nb@y ", "no", "hi!!"], "clean", strip_lines=True, replace=rules)
    assert documents_of(run, "out") == ["[राम>\n[b>", "no", "hi"]
    expected = {"replacements": 6, "replaced_documents": 2, "replaced_bytes": 5}
    assert expected.items() <= run.metrics["out"].items()


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ({"(a": ""}, "not a valid regex"),
        ({"(a)": r"\2"}, "not a valid replacement"),
        ({"a": r"\g<b>"}, "not a valid replacement"),
        ({"a": "C:\\dir"}, "a backslash as"),
        ({"a": r"\ud800"}, "not a valid replacement"),
        ({"a": None}, "expected text"),
    ],
)
def test_a_bad_replacement_is_refused_before_any_data_is_read(apply, rules, words):
    with pytest.raises(ConfigError, match=words):
        apply(["b"], "clean", replace=rules)


@pytest.mark.parametrize(
    ("rules", "words"), [({"(a|aa)+$": ""}, "ran for over"), ({"b?": "xx"}, "the limit is 100")]
)
def test_replacing_has_limits_and_names_the_document(apply, monkeypatch, rules, words):
    monkeypatch.setattr(user_regex, "BASE_SECONDS", 0.2)
    monkeypatch.setattr(user_regex, "MAX_REPLACED_CHARACTERS", 100)
    with pytest.raises(PipelineError, match=f"p1.jsonl:1: .*{words}"):
        apply(["x", "a" * 80 + "b", "y"], "clean", replace=rules)


def test_dropping_everything_is_an_error(apply):
    with pytest.raises(PipelineError, match="all 3 documents are under min_document_bytes"):
        apply(["a", "b", "c"], "clean", min_document_bytes=5)


def test_a_regex_that_loses_most_of_the_text_gets_a_warning(apply):
    run = apply(["हिन्दी a"] * 3, "clean", keep_matches="[a-z]+")
    assert "removes 95% of the text" in run.manifest["stages"]["out"]["warnings"][0]


@pytest.mark.parametrize(
    ("rule", "hint"),
    [("\ba\b", "Use single quotes"), ("é", r"Write it as 'e\u0301'"), ("z", "matches nothing.")],
)
def test_a_rule_that_matches_nothing_is_warned_of(apply, rule, hint):
    run = apply(["a é", "a a", "b"], "clean", normalize="nfd", replace={rule: "x", "a": "y"})
    [warning] = run.manifest["stages"]["out"]["warnings"]
    assert warning.startswith("rule 1 of replace") and hint in warning
    assert [run.metrics["out"][f"rule_matches.{n}"] for n in (1, 2)] == [0, 3]


@pytest.mark.parametrize(("written", "meant"), [("<$1>", r"\\1"), ("$${x}", r"\\g<x>")])
def test_a_dollar_sign_for_a_group_is_refused(apply, written, meant):
    with pytest.raises(PipelineError, match=f"Write {meant} for the group"):
        apply(["a"], "clean", replace={"(?P<x>a)": written})


def test_a_dollar_sign_can_still_be_written(apply):
    run = apply(["a b c"], "clean", replace={"a": "$1", "(b)": r"\x241", "(c)": r"$\1"})
    assert documents_of(run, "out") == ["$1 $1 $c"]
