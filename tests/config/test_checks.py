import pytest

from corpus_pipeline.config.checks import Bound, Check

METRICS = {"a": {"x": 2.0, "close": 1.99999, "none": None}, "b": {"x": 4, "big": 1234567}}


@pytest.mark.parametrize(
    ("metric", "bounds", "passed", "message"),
    [
        ("a.x", {"min": Bound(2), "max": Bound(2)}, True, "a.x is 2, at least 2 and at most 2"),
        ("a.x", {"min": Bound(2.5)}, False, "a.x is 2, below the min of 2.5"),
        ("a.close", {"min": Bound(2)}, False, "a.close is 1.99999, below the min of 2"),
        ("b.big", {"max": Bound(1e6)}, False, "b.big is 1,234,567, above the max of 1,000,000"),
        ("a.x", {"max": Bound(0.5, "b.x")}, True, "a.x is 2, at most 2 (0.5 × b.x)"),
        ("a.none", {"max": Bound(9)}, False, "a.none is undefined for this input"),
        ("a.x", {"min": Bound(0, "a.none")}, False, "a.none is undefined for this input"),
        (
            "b.bg",
            {"min": Bound(0)},
            False,
            "b.bg is unknown: b has no metric 'bg'. Did you mean 'big'?",
        ),
    ],
)
def test_a_check_shows_its_value_and_its_bound(metric, bounds, passed, message):
    result = Check(metric, bounds).evaluate(METRICS)
    assert (result.passed, result.message) == (passed, message)
