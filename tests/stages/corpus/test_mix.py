import pytest

from corpus_pipeline import PipelineError
from tests.stages.selecting import documents_of


@pytest.fixture
def mix(run_stages, load_documents):
    def mix(weights, **settings):
        return run_stages(
            {
                "a": load_documents(["a" * 10] * 100, "a.jsonl"),
                "b": load_documents(["b" * 10] * 30, "b.jsonl"),
                "out": {"kind": "mix", "weights": weights, **settings},
            }
        )

    return mix


def shares(run):
    text = "".join(documents_of(run, "out"))
    return text.count("a"), text.count("b")


def test_without_bytes_it_is_the_largest_mixture_with_no_repeat(mix):
    assert shares(mix({"a": 0.7, "b": 0.3})) == (700, 300)
    assert shares(mix({"a": 9, "b": 1})) == (1000, 111)
    assert shares(mix({"a": 1, "b": 0})) == (1000, 0)


def test_shares_add_up_to_the_budget_exactly(mix):
    assert shares(mix({"a": 1, "b": 2}, bytes=100)) == (33, 67)


def test_a_short_source_is_an_error_by_default(mix):
    with pytest.raises(PipelineError, match="'b' has 300 bytes, less than the 750 bytes wanted"):
        mix({"a": 1, "b": 1}, bytes=1500)


@pytest.mark.parametrize(
    ("when_short", "size", "repeats", "warnings"),
    [("repeat", 750, 2.5, 0), ("warn", 300, 1, 1), ("keep", 300, 1, 0)],
)
def test_metrics_give_wanted_bytes_actual_bytes_and_repeats(
    mix, when_short, size, repeats, warnings
):
    run = mix({"a": 1, "b": 1}, bytes=1500, when_short=when_short)
    assert shares(run) == (750, size)
    figures = [run.metrics["out"][f"b.{key}"] for key in ("wanted_bytes", "bytes", "repeats")]
    assert figures == [750, size, repeats]
    assert len(run.manifest["stages"]["out"]["warnings"]) == warnings
