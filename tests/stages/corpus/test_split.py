import hashlib

import pytest

from corpus_pipeline import PipelineError
from tests.stages.selecting import documents_of


def test_a_hash_of_the_text_decides_so_equal_documents_stay_together(apply):
    texts = [f"वाक्य {number % 100}" for number in range(300)]
    run = apply(texts, "split", holdout=0.25, seed=3)

    def is_held(text):
        return hashlib.sha256(f"3:{text}".encode()).digest()[7] < 64

    assert documents_of(run, "out.holdout") == [text for text in texts if is_held(text)]
    assert documents_of(run, "out.train") == [text for text in texts if not is_held(text)]
    metrics = run.metrics["out"]
    assert metrics["train.bytes"] + metrics["holdout.bytes"] == len("".join(texts).encode())


@pytest.mark.parametrize(("holdout", "remedy"), [(1e-9, "Raise"), (1 - 1e-9, "Lower")])
def test_an_empty_side_is_an_error_with_a_remedy(apply, holdout, remedy):
    with pytest.raises(PipelineError, match=f"none of the 3 documents.*{remedy} holdout"):
        apply(["a", "b", "c"], "split", holdout=holdout)
