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


@pytest.mark.parametrize(
    ("metric", "written", "number"),
    [
        ("documents", "18M", 18e6),
        ("documents", "1.5k", 1500),
        ("documents", "2B", 2e9),
        ("bytes", "2B", 2),
        ("bytes", "18M", 18e6),
        ("bytes", "18MB", 18e6),
    ],
)
def test_a_bound_takes_the_multiples_that_suit_its_metric(load, metric, written, number):
    config = load(
        f"stages: {{a: {{kind: load, path: a}}}}\nchecks: {{metric: a.{metric}, min: {written}}}"
    )
    assert config.checks[0].bounds["min"].number == number


@pytest.mark.parametrize(
    ("lines", "reason", "passed"),
    [("", "broken_json", True), ("oops\n", "broken_json", False), ("", "brokn_json", False)],
)
def test_a_reason_that_never_occurs_counts_as_0(run_stages, tmp_path, lines, reason, passed):
    (tmp_path / "a.jsonl").write_text('{"text": "a"}\n' + lines)
    stages = {"a": {"kind": "load", "path": "a.jsonl", "on_bad_record": "skip"}}
    assert run_stages(stages, checks=[{"metric": f"a.dropped.{reason}", "max": 0}]).passed == passed
