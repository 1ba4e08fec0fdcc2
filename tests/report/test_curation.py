import pytest
from markupsafe import escape

from corpus_pipeline.report.figures.differences import side_by_side
from corpus_pipeline.report.lineage import trained_on
from tests.report.everything import MARKUP, read
from tests.report.made_up import stage, summary, training

STORY = " ".join(f"story{number}" for number in range(60))
QUESTION = f"question {MARKUP} with more than eight words"


def test_only_the_page_quotes_what_was_found(run_stages, load_documents):
    documents = [
        f"{STORY} early\nbanner {MARKUP}",
        f"{STORY} later",
        f"one\nbanner {MARKUP}",
        QUESTION,
    ]
    run = run_stages(
        {
            "web": load_documents(documents),
            "exam": load_documents([QUESTION, "unseen " * 9], "exam.jsonl"),
            "trimmed": {"kind": "remove_repeated_lines", "input": "web", "min_documents": 2},
            "unique": {"kind": "near_dedup", "input": "trimmed"},
            "clean": {"kind": "decontaminate", "input": "unique", "against": "exam"},
            "report": {"kind": "report"},
        }
    )
    page, markdown = read(run, "report.html"), read(run, "report.md")
    for quoted in (
        "<mark>early</mark>",
        "<mark>later</mark>",
        escape(f"banner {MARKUP}"),
        escape(QUESTION),
    ):
        assert quoted in page
    assert "stage <code>unique</code> dropped 1 of 4 documents (25.0%), in 1 group." in page
    assert "`unique` dropped 1 of 4 documents" in markdown
    assert "| exam | 2 | 1 | 50.0% |" in markdown
    assert "decontaminate ← unique)" in markdown
    assert markdown.split("\n\n")[1:3] == [
        "## What did curation keep?",
        "From the corpus `web` to `clean`, curation keeps 2 of 4 documents (50.0%), with 43.4% of "
        "the bytes, and no stage drops more than the 1 that `unique` drops.",
    ]
    assert round(run.metrics["clean"]["bytes"] / run.metrics["web"]["bytes"], 3) == 0.434
    for text in (markdown, read(run, "report.json")):
        assert not [word for word in ("story5", "banner", "question") if word in text]


def test_a_document_without_letters_may_have_had_other_lines(run_stages, load_documents):
    trimmed = {"kind": "remove_repeated_lines", "input": "web", "min_documents": 2}
    web = load_documents(["menu\n123", "menu\nsome words"])
    run = run_stages({"web": web, "trimmed": trimmed, "report": {"kind": "report"}})
    assert "from 1 document, and dropped 1 that had no letter left." in read(run, "report.md")


def test_excerpts_begin_near_what_both_texts_have():
    one, other = side_by_side(
        "preamble " * 99 + "यह एक बहुत छोटी कहानी है कुल", "यह एक बहुत छोटी कहानी है कल"
    )
    assert [one.text[a:b] for a, b in one.changes] == ["preamble "] * 12 + ["कुल"]
    assert [other.text[a:b] for a, b in other.changes] == ["कल"]


def test_a_tokenizer_has_not_seen_the_text_that_its_corpus_was_checked_against():
    found = summary(
        stage("web", "load"),
        stage("exam", "load"),
        stage("safe", "decontaminate", input="web", against="exam"),
        training("bpe", {300: 100}, input="safe"),
    )
    assert (trained_on(found, "bpe", "web"), trained_on(found, "bpe", "exam")) == (True, False)


@pytest.mark.parametrize(
    ("size", "claims"),
    [
        ("1MB", ["`web` to `calm`, curation keeps 1 of 3"]),
        (12, ["`web` to `long`, curation keeps 2 of 3", "`some` to `calm`, curation keeps"]),
    ],
)
def test_only_a_sample_that_leaves_text_out_divides_a_curation(
    run_stages, load_documents, size, claims
):
    run = run_stages(
        {
            "web": load_documents(["a", "loud words", "soft words"]),
            "long": {"kind": "clean", "input": "web", "min_document_bytes": 5},
            "some": {"kind": "sample", "input": "long", "bytes": size, "when_short": "keep"},
            "calm": {"kind": "filter", "input": "some", "drop_regex": "loud"},
            "report": {"kind": "report"},
        }
    )
    said = [line for line in read(run, "report.md").splitlines() if "curation keeps" in line]
    assert all(claim in line for claim, line in zip(claims, said, strict=True))
