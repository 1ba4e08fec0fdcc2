import json
import random
import unicodedata

import pytest
import regex

from corpus_pipeline import PipelineError
from corpus_pipeline.stages.corpus import decontaminate
from tests.curation import reference
from tests.stages.selecting import documents_of, dropped_rows


@pytest.fixture
def check(run_stages, load_documents):
    def check(documents, items, **settings):
        stage = {"kind": "decontaminate", "input": "web", "against": ["exam"], **settings}
        web, exam = load_documents(documents, "web.jsonl"), load_documents(items, "exam.jsonl")
        return run_stages({"web": web, "exam": exam, "out": stage})

    return check


def leaked(run):
    lines = (run.path / "out/leaked_items.jsonl").read_bytes().splitlines()
    return list(map(json.loads, lines))


def words(text):
    return sum(unit.quarters for unit in reference.units(text)) / 4


def quotes(document, item, n):
    if words(item) >= min(n, 8) and words(item) < n:
        whole, within = (
            "\0".join(["", *(u.text for u in reference.units(t)), ""]) for t in (item, document)
        )
        return whole in within
    return bool(set(reference.ngrams(item, n)) & set(reference.ngrams(document, n)))


@pytest.mark.parametrize("n", [2, 7, 8, 13])
def test_it_equals_the_reference(check, n):
    rng = random.Random(n)
    parts = [*(f" {letter} " for letter in "abcdefg"), *"東京都กขค"]
    items = [["!"], *(rng.choices(parts, k=rng.randint(1, 30)) for _ in range(25))]
    documents = ["?", *("".join(item) for item in items[:8])]
    for item in items * 2:
        passage = item[rng.choice([0, 0, 1, 4]) : rng.choice([None, None, -1])]
        documents.append("".join(rng.choices(parts, k=2) + passage + rng.choices(parts, k=2)))
    items = list(map("".join, items))
    run = check(documents, items, ngram=n)
    pairs = [
        (d, i)
        for d, text in enumerate(documents, 1)
        for i, item in enumerate(items, 1)
        if quotes(text, item, n)
    ]
    rows = dropped_rows(run, "out")
    assert [line for _, line, _, _ in rows] == sorted({d for d, _ in pairs})
    assert all((line, match["line"]) in pairs for _, line, _, match in rows)
    firsts = {i: d for d, i in reversed(pairs)}
    assert {row["line"]: row["first_found_in"]["line"] for row in leaked(run)} == firsts


DISGUISES = [
    str.upper,
    lambda text: text.replace(" ", " \n\u00a0"),
    lambda text: regex.sub(r"\p{P}", " * ", text),
    *(lambda text, form=form: unicodedata.normalize(form, text) for form in ("NFC", "NFD", "NFKC")),
]


@pytest.mark.parametrize("language", ["hin", "tam", "tha", "zho", "eng"])
def test_disguised_news_is_found_and_other_news_stays(check, shared_data, language):
    lines = (shared_data / f"parallel/{language}.txt").read_text("utf-8").splitlines()
    items, others = [line for line in lines[:120] if words(line) >= 8], lines[500:]
    planted = [
        f"{others[n]} {DISGUISES[n % len(DISGUISES)](item)} {others[-n]}"
        for n, item in enumerate(items)
    ]
    run = check(others + planted, items)
    assert documents_of(run, "out") == others
    assert [row["ngrams_found"] / row["ngrams"] for row in leaked(run)] == [1] * len(items)


def test_matches_are_named_and_short_items_are_counted(check):
    eight, long = "a b c d e f g h", " ".join(map(str, range(20)))
    documents = [
        f"so {eight} it is",
        "a b c d e f g",
        "the secret is out",
        f"{long[:35]} and",
        "Secret",
    ]
    run = check(documents, ["secret", eight, long, eight.upper()])
    assert documents_of(run, "out") == documents[1:3]
    match = {"corpus": "exam", "file": "exam.jsonl"}
    assert dropped_rows(run, "out") == [
        ("web.jsonl", line, "leak", match | {"line": item})
        for line, item in [(1, 2), (4, 3), (5, 1)]
    ]
    found = [(row["line"], row["ngrams_found"], row["ngrams"]) for row in leaked(run)]
    assert found == [(1, 1, 1), (2, 1, 1), (3, 3, 8), (4, 1, 1)]
    (warning,) = run.manifest["stages"]["out"]["warnings"]
    assert warning.startswith("1 of the 4 items in against have under 8 words")


def test_test_sets_whose_table_cannot_fit_are_refused(check, monkeypatch):
    monkeypatch.setattr(decontaminate, "available_memory", lambda: 1000)
    monkeypatch.setattr(decontaminate, "_ALWAYS_FITS", 0)
    with pytest.raises(PipelineError, match=r"against has 100 B of text.*near_dedup"):
        check(["a"], ["word " * 20])
