import json
import random
from collections import Counter

import pytest
import regex

from corpus_pipeline import PipelineError
from corpus_pipeline.curation import join
from tests.curation.reference import stripped, without_lines
from tests.stages.selecting import documents_of, dropped_rows


def listed(run):
    return json.loads((run.path / "out/repeated_lines.json").read_bytes())


def test_boilerplate_goes_from_every_document(apply):
    texts = [
        "होम | संपर्क\nthe first story\n---\nla\nla\nla",
        "  होम | संपर्क\r\nthe second story\r\n---",
        "होम | संपर्क\n---",
        "the third story, which is longer\n---\nहोम | संपर्क\u00a0",
        "12345",
    ]
    run = apply(texts, "remove_repeated_lines", min_documents=3)
    assert documents_of(run, "out") == [
        "the first story\n---\nla\nla\nla",
        "the second story\r\n---",
        "the third story, which is longer\n---",
        "12345",
    ]
    assert dropped_rows(run, "out") == [("p1.jsonl", 1, "only_repeated_lines", "p1")]
    first = {"file": "p0.jsonl", "line": 1}
    assert listed(run) == [{"documents": 4, "text": "होम | संपर्क", "first": first}]
    metrics = run.metrics["out"]
    expected = {"repeated_lines": 1, "removed_lines": 3, "changed_documents": 3}
    assert expected.items() <= metrics.items()
    lost = metrics["removed_bytes"] + len(texts[2].encode())
    assert metrics["input_bytes"] - metrics["bytes"] == lost


@pytest.mark.parametrize("rows", [40, 1 << 20])
def test_it_equals_the_reference(apply, monkeypatch, rows):
    monkeypatch.setattr(join, "ROWS_PER_PARTITION", rows)
    monkeypatch.setattr(join, "ROWS_PER_SPAN", rows)
    rng = random.Random(0)

    def line():
        return rng.choice(["", " ", "l", "l", " L"]) + str(int(rng.expovariate(0.02)))

    texts = ["\n".join(line() for _ in range(rng.randint(1, 6))) for _ in range(300)]
    lines = [set(map(stripped, regex.findall(r".*\p{L}.*", text))) for text in texts]
    counts = Counter(line for own in lines for line in own)
    repeated = {line: count for line, count in counts.items() if count >= 4}
    run = apply(texts, "remove_repeated_lines", min_documents=4)
    assert documents_of(run, "out") == [
        without_lines(text, repeated)
        for text, own in zip(texts, lines, strict=True)
        if not own or own - repeated.keys()
    ]
    assert {row["text"]: row["documents"] for row in listed(run)} == repeated
    assert [row["documents"] for row in listed(run)] == sorted(repeated.values(), reverse=True)


def test_a_corpus_without_letters_is_left_alone(apply):
    run = apply(["1", "1", "-"], "remove_repeated_lines", min_documents=2)
    assert (documents_of(run, "out"), listed(run)) == (["1", "1", "-"], [])


def test_losing_most_text_is_a_warning_and_losing_all_an_error(apply):
    run = apply(["secret", "secret", "b"], "remove_repeated_lines", min_documents=2)
    (warning,) = run.manifest["stages"]["out"]["warnings"]
    assert warning.startswith("repeated lines are 92% of the text")
    with pytest.raises(PipelineError, match="all 3 documents were dropped"):
        apply(["a", "a", "a"], "remove_repeated_lines", min_documents=2)


def test_no_text_is_copied_and_the_result_follows_its_input_to_other_files(
    run_stages, load_documents, tmp_path
):
    texts = [f"menu\nstory {n}\nsection {n % 3}\nthe end of story {n}" for n in range(30)]
    stages = {
        "first": {"kind": "remove_repeated_lines", "input": "all", "min_documents": 30},
        "parts": {"kind": "split", "input": "first", "holdout": 0.2},
        "second": {"kind": "remove_repeated_lines", "input": "parts.train", "min_documents": 2},
        "heads": {"kind": "truncate", "input": "second", "max_document_bytes": 14},
    }
    for cache_text, stored in [(True, 1), (False, 0)]:
        load = load_documents(texts) | {"cache_text": cache_text}
        run = run_stages({"all": load} | stages)
        assert run.manifest["stages"]["second"]["cached"] == (not cache_text)
        copies = list(tmp_path.rglob("*.utf8"))
        assert len(copies) == stored
        kept = [text.rpartition(" ")[2] for text in documents_of(run, "parts.train")]
        assert 15 < len(kept) < 30
        assert documents_of(run, "heads") == [f"story {n}\nthe end"[:14] for n in kept]
        for copy in copies:
            copy.unlink()
