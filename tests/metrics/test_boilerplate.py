import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from corpus_pipeline.metrics.boilerplate import spread


@given(st.lists(st.lists(st.integers(0, 2), max_size=20), max_size=5))
def test_contexts_and_documents_match_sets_of_them(documents):
    ids = np.array([token for document in documents for token in document], np.uint32)
    found = spread(ids, np.array(list(map(len, documents)), np.int64), 3)
    for token in range(3):
        uses = [
            (n, d, at) for n, d in enumerate(documents) for at in range(len(d)) if d[at] == token
        ]
        before = {tuple(document[max(at - 6, 0) : at]) for _, document, at in uses}
        after = {tuple(document[at + 1 : at + 7]) for _, document, at in uses}
        expected = len(uses), min(len(before), len(after)), len({n for n, _, _ in uses})
        assert tuple(column[token] for column in found) == expected
