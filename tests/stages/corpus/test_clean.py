import random

import pytest

from corpus_pipeline import PipelineError
from corpus_pipeline.corpus import cleaning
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
    assert dropped_rows(run, "out") == [
        ("p0.jsonl", 2, "duplicate"),
        ("p1.jsonl", 1, "too_short"),
        ("p2.jsonl", 1, "too_short"),
        ("p2.jsonl", 2, "duplicate"),
    ]
    expected = {"dropped": 4, "dropped.duplicate": 2, "stripped_bytes": 5, "unmatched_bytes": 6}
    assert expected.items() <= run.metrics["out"].items()


@pytest.mark.parametrize("documents_per_pass", [7, 1000])
def test_dedup_keeps_the_first_of_each(apply, monkeypatch, documents_per_pass):
    monkeypatch.setattr(cleaning, "DOCUMENTS_PER_PASS", documents_per_pass)
    rng = random.Random(0)
    texts = ["".join(rng.choices("aक", k=rng.randrange(5))) for _ in range(90)]
    assert documents_of(apply(texts, "clean", dedup=True), "out") == list(dict.fromkeys(texts))


def test_dropping_everything_is_an_error(apply):
    with pytest.raises(PipelineError, match="all 3 documents are under min_document_bytes"):
        apply(["a", "b", "c"], "clean", min_document_bytes=5)


def test_a_regex_that_loses_most_of_the_text_gets_a_warning(apply):
    run = apply(["हिन्दी a"] * 3, "clean", keep_matches="[a-z]+")
    assert "removes 95% of the text" in run.manifest["stages"]["out"]["warnings"][0]
