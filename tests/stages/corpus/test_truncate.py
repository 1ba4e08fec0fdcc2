import random
import re

import pytest

from tests.stages.selecting import documents_of


def head(text, size):
    return text.encode()[:size].decode(errors="ignore")


def truncate_plainly(texts, max_documents, max_bytes, max_document_bytes, max_document_lines):
    kept, room = [], max_bytes or 10**9
    for text in texts[:max_documents]:
        text = "".join(re.findall(r"[^\n]*\n|[^\n]+", text)[:max_document_lines])
        text = head(text, max_document_bytes)
        if room > 0 and (head(text, room) or not text):
            kept.append(head(text, room))
        room -= len(text.encode())
    return kept


@pytest.mark.parametrize("seed", range(25))
def test_it_matches_the_plain_rule(apply, seed):
    rng = random.Random(seed)
    texts = ["".join(rng.choices("aक😀\n\u2028", k=rng.randrange(9))) for _ in range(18)]
    limits = {
        "max_documents": rng.choice([None, 5, 12, 99]),
        "max_bytes": rng.choice([None, rng.randrange(1, 150)]),
        "max_document_bytes": rng.choice([None, 2, 7, 999]),
        "max_document_lines": rng.choice([1, 2, 2**62]),
    }
    assert documents_of(apply(texts, "truncate", **limits), "out") == truncate_plainly(
        texts, **limits
    )


def test_it_counts_its_cuts_and_warns_when_they_take_over_a_tenth(apply):
    run = apply(["a" * 10, "क" * 10, "b" * 60], "truncate", max_document_bytes=50)
    assert (run.metrics["out"]["cut_documents"], run.metrics["out"]["cut_bytes"]) == (1, 10)
    assert not run.manifest["stages"]["out"]["warnings"]
    run = apply(["a" * 10, "क" * 10, "b" * 60], "truncate", max_document_bytes=29)
    assert "removes 34% of the text" in run.manifest["stages"]["out"]["warnings"][0]


def test_the_corpus_s_head_alone_gives_no_warning(apply):
    run = apply(["abc", "def", "ghi"], "truncate", max_bytes=4)
    assert documents_of(run, "out") == ["abc", "d"]
    assert not run.manifest["stages"]["out"]["warnings"]
