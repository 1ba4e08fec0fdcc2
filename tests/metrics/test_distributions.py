import json
from math import log

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus_pipeline.metrics.distributions import differing_tokens, divergence, entropy

count_pairs = st.lists(
    st.tuples(*[st.integers(0, 5) | st.integers(0, 10**13)] * 2), min_size=1, max_size=6
)


def shares(counts):
    return [count / sum(counts) for count in counts]


def kl(p, q):
    return sum(a * log(a / b) for a, b in zip(p, q, strict=True) if a)


@settings(max_examples=60)
@given(count_pairs)
def test_divergences_follow_their_definitions_and_are_finite(pairs):
    a, b = zip(*pairs, strict=True)
    found = divergence(np.array(a), np.array(b))
    json.dumps([found, differing_tokens(np.array(a), np.array(b), None)], allow_nan=False)
    if not (any(a) and any(b)):
        assert found == (None,) * 4
        return
    p, q = shares(a), shares(b)
    smoothed = shares([second or 0.5 * bool(first) for first, second in pairs])
    middle = [(x + y) / 2 for x, y in zip(p, q, strict=True)]
    assert found.kl == pytest.approx(kl(p, smoothed), abs=1e-9)
    assert found.cross_entropy == pytest.approx(entropy(np.array(a)) + found.kl, abs=1e-9)
    assert found.jensen_shannon == pytest.approx((kl(p, middle) + kl(q, middle)) / 2, abs=1e-9)
    assert min(found) >= 0


def test_distributions_with_nothing_in_common():
    found = divergence(np.array([4, 0]), np.array([0, 2]))
    assert found == pytest.approx((log(5), log(5), log(2), 1))


def test_equal_distributions_differ_in_no_token():
    assert differing_tokens(np.array([1, 2, 0]), np.array([3, 6, 0]), None) == []
