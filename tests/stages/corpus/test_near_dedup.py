import json
import random

import numpy as np
import pytest

from corpus_pipeline import PipelineError
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.curation import join, minhash
from tests.curation.reference import jaccard
from tests.stages.selecting import documents_of, dropped_rows

SCRIPTS = {
    "Latin": [f"w{number} " for number in range(2000)],
    "Devanagari": [f"{a}{sign}{b} " for a in "कखगचजतदनपम" for sign in "ािीुूेैोौं" for b in "लरसवह"],
    "Han": list(map(chr, range(0x4E00, 0x5000))),
}


def page(rng, words=200, script="Latin"):
    return rng.choices(SCRIPTS[script], k=words)


def changed(rng, words, count):
    words = list(words)
    for at in rng.sample(range(len(words)), count):
        words[at] = rng.choice(words)
    return words


@pytest.mark.parametrize("script", SCRIPTS)
def test_close_copies_go_and_distant_ones_stay(apply, script):
    rng = random.Random(0)
    pages = [page(rng, 300, script) for _ in range(60)]
    copies = ["".join(changed(rng, words, n % 30)) for n, words in enumerate(pages)]
    pages = list(map("".join, pages))
    kept = documents_of(apply(pages + copies, "near_dedup"), "out")
    assert kept[:60] == pages
    exact = dict(zip(copies, map(jaccard, pages, copies), strict=True))
    assert {text in kept[60:] for text in copies if exact[text] >= 0.9} == {False}
    assert {text in kept[60:] for text in copies if exact[text] < 0.6} == {True}


def matches_plainly(texts, similarity):
    """Each bucket's first and previous member are candidates, and the earliest close one wins."""
    found, rows = minhash.signatures(Texts.of(texts), 5), minhash.rows_per_band(similarity)
    buckets, matches = {}, {}
    for number, signature in enumerate(found):
        candidates = set()
        for at in range(0, 128 - rows + 1, rows):
            bucket = buckets.setdefault((at, signature[at : at + rows].tobytes()), [])
            candidates.update(bucket[:1] + bucket[-1:])
            bucket.append(number)
        agreeing = {other: int((signature == found[other]).sum()) for other in candidates}
        if close := [n for n in candidates if minhash.estimate(agreeing[n]) >= similarity]:
            matches[number] = min(close)
    return matches


@pytest.mark.parametrize(("similarity", "rows"), [(0.8, 1 << 20), (0.8, 300), (0.55, 700)])
def test_matches_and_groups_equal_the_reference(apply, monkeypatch, similarity, rows):
    monkeypatch.setattr(join, "ROWS_PER_PARTITION", rows)
    monkeypatch.setattr(join, "ROWS_PER_SPAN", rows)
    rng = random.Random(1)
    pages = [page(rng, 60) for _ in range(15)]
    while len(pages) < 150:
        pages.append(changed(rng, rng.choice(pages), rng.randrange(4)))
    texts = list(map("".join, pages))
    run, expected = (
        apply(texts, "near_dedup", similarity=similarity),
        matches_plainly(texts, similarity),
    )

    def position(file, line):
        return 50 * int(file[1]) + line - 1

    found = {
        position(file, line): position(match["file"], match["line"])
        for file, line, _, _, match in dropped_rows(run, "out")
    }
    assert found == expected
    firsts = {}
    for later, earlier in expected.items():
        firsts[later] = firsts.get(earlier, earlier)
    sizes = np.bincount(list(firsts.values()))
    groups = json.loads((run.path / "out/duplicate_groups.json").read_bytes())
    assert [group["duplicates"] for group in groups] == sorted(sizes, reverse=True)[:10]
    assert position(groups[0]["first"]["file"], groups[0]["first"]["line"]) == sizes.argmax()
    assert run.metrics["out"]["groups"] == np.count_nonzero(sizes)


def test_short_and_wordless_texts_match_only_their_equals(apply):
    texts = ["कुल", "कल", "a b", "A, b!", "a b c", "!!!", "???", "!!!", " ", "😀", "😎"]
    kept = documents_of(apply(texts, "near_dedup"), "out")
    assert kept == ["कुल", "कल", "a b", "a b c", "!!!", "???", " ", "😀", "😎"]


def test_against_counts_as_earlier_and_is_named(run_stages, load_documents):
    a, b, c = ("".join(page(random.Random(seed))) for seed in range(3))
    run = run_stages(
        {
            "web": load_documents([a + "end", b, c, c.upper()], "web.jsonl"),
            "books": load_documents(["x", "x", a], "books.jsonl"),
            "out": {"kind": "near_dedup", "input": "web", "against": "books"},
        }
    )
    assert documents_of(run, "out") == [b, c]
    assert dropped_rows(run, "out") == [
        ("web.jsonl", 1, "near_duplicate", {"corpus": "books", "file": "books.jsonl", "line": 3}),
        ("web.jsonl", 4, "near_duplicate", {"corpus": "web", "file": "web.jsonl", "line": 3}),
    ]


def test_a_bucket_costs_at_most_two_comparisons_for_each_member(apply, monkeypatch):
    compared, real = [], minhash.count_agreeing
    monkeypatch.setattr(
        minhash, "count_agreeing", lambda *a: compared.append(len(a[1])) or real(*a)
    )
    template = "".join(page(random.Random(0), 100))
    run = apply([f"{template} {number}" for number in range(3000)], "near_dedup")
    assert run.metrics["out"]["documents"] == 1
    assert 3000 <= sum(compared) <= 3000 * 2 * 16


def test_a_twin_is_found_far_back_among_pages_of_one_template(apply):
    rng = random.Random(0)
    template = page(rng, 140)
    pages = [template + page(rng, 60) for _ in range(1000)]
    twins = [changed(rng, words, 2) for words in pages[:200]]
    kept = documents_of(apply(list(map("".join, pages + twins)), "near_dedup"), "out")
    assert kept == list(map("".join, pages))


def test_a_new_threshold_or_file_hashes_nothing_old(run_stages, load_documents, monkeypatch):
    hashed, real = [], minhash.signatures
    monkeypatch.setattr(
        minhash, "signatures", lambda t, n: hashed.extend(t.strings()) or real(t, n)
    )
    monkeypatch.setattr("corpus_pipeline.reading.formats.blocks.BLOCK_BYTES", 64)

    def run(similarity):
        stage = {"kind": "near_dedup", "input": "all", "similarity": similarity}
        run_stages({"all": {"kind": "load", "path": "*.jsonl"}, "out": stage})

    load_documents(["old " * 40], "b.jsonl")
    run(0.8)
    run(0.7)
    load_documents(["new " * 40], "a.jsonl")
    run(0.7)
    assert hashed == ["old " * 40, "new " * 40]


@pytest.mark.parametrize(
    "stage",
    [
        {"kind": "near_dedup"},
        {"kind": "clean", "dedup": True},
        {"kind": "remove_repeated_lines", "min_documents": 9},
    ],
)
@pytest.mark.parametrize(("budget", "warns"), [(8, False), (20, True)])
def test_it_warns_only_after_a_mix_that_did_repeat(
    run_stages, load_documents, stage, budget, warns
):
    run = run_stages(
        {
            "a": load_documents(["one ", "two "]),
            "mixed": {"kind": "mix", "inputs": ["a"], "bytes": budget, "when_short": "repeat"},
            "tidy": {"kind": "clean", "input": "mixed", "strip_lines": True},
            "out": stage | {"input": "tidy"},
        }
    )
    warnings = run.manifest["stages"]["out"]["warnings"]
    assert ["repeat made 3 of" in warning for warning in warnings] == [True] * warns


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"against": "all"}, "also the input"),
        ({"similarity": 80}, "1"),
        ({"similarity": 0.2}, "0.5"),
    ],
)
def test_settings_that_cannot_work_are_refused(apply, settings, message):
    with pytest.raises(PipelineError, match=f"out.{next(iter(settings))}: .*{message}"):
        apply(["a", "b", "c"], "near_dedup", **settings)
