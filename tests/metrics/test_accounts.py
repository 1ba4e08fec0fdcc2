from hypothesis import given
from hypothesis import strategies as st

from corpus_pipeline.metrics.accounts import account

KEYS = ["documents", "input_documents", "repeated", "dropped.duplicate", "left_out.not_drawn"]


@given(st.dictionaries(st.sampled_from(KEYS), st.integers(0, 9)))
def test_any_metrics_balance(metrics):
    found = account(metrics)
    assert found.documents_in + found.repeated == found.documents_out + sum(found.left_out.values())


def test_a_loader_took_in_what_it_kept_and_what_it_dropped():
    assert account({"documents": 5, "dropped": 2, "dropped.empty": 2}) == (7, 0, 5, {"empty": 2})
