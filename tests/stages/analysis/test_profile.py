import json
import math
import random
import re
from collections import Counter
from functools import reduce
from pathlib import Path

import numpy as np
import pytest

from corpus_pipeline import PipelineError
from corpus_pipeline.metrics import field_profiles
from corpus_pipeline.metrics.field_profiles import BINS, NumberBins
from corpus_pipeline.report.figures.histograms import histogram
from corpus_pipeline.report.thresholds import Threshold
from tests.engine.runs import small_blocks


@pytest.fixture
def profile(run_stages):
    def run(records, by=None, **later):
        Path("r.jsonl").write_text("\n".join(json.dumps({"text": "ab"} | one) for one in records))
        load = {"kind": "load", "path": "r.jsonl", "keep_fields": sorted({*records[0]} - {"text"})}
        with small_blocks(8000):
            done = run_stages(
                {"raw": load, "it": {"kind": "profile", "input": "raw", "by": by}} | later
            )
        return done.path if later else json.loads((done.path / "it/profile.json").read_text())

    return run


def quantiles(values, shares):
    ordered = sorted(value for value in values if value is not None)
    return {q: ordered[math.ceil(round(float(q) * len(ordered), 6)) - 1] for q in shares}


def test_few_distinct_values_are_described_exactly_in_all_and_by_group(profile):
    draw = random.Random(0)
    records = [
        {
            "year": draw.choice([None, *range(1990, 2025)]),
            "score": draw.gauss(0, 1),
            "site": draw.choice(["a", "a", "a", "b", "b", "c", None]),
            "safe": draw.random() < 0.8,
        }
        for _ in range(500)
    ]
    found = profile(records, by="site")
    assert [group["value"] for group in found["groups"][:2]] == ["a", "b"]
    groups = [(g, [r for r in records if r["site"] == g["value"]]) for g in found["groups"]]
    assert len(groups) == 4
    for described, own in [(found, records), *groups]:
        assert (described["documents"], described["bytes"]) == (len(own), 2 * len(own))
        for name, field in described["fields"].items():
            values = [record[name] for record in own]
            assert field["nulls"] == values.count(None)
            if name in ("year", "score"):
                assert field["quantiles"] == quantiles(values, field["quantiles"])
            else:
                counts = {row["value"]: row["documents"] for row in field["commonest"]}
                assert counts == Counter(value for value in values if value is not None)
    assert (found["fields"]["year"]["min"], found["fields"]["year"]["max"]) == (1990, 2024)


def test_values_past_the_limits_are_counted_as_others(profile, monkeypatch):
    monkeypatch.setattr(field_profiles, "MAX_GROUPS", 1)
    found = profile([{"url": str(max(n, 9)), "n": n} for n in range(100)], by="url")
    assert [(g.get("value"), g["documents"]) for g in found["groups"]] == [(None, 90), ("9", 10)]
    assert found["fields"]["url"]["others"] == 100 - 10 - 19


def test_infinities_and_empty_fields_are_nulls(profile):
    found = profile([{"x": x, "none": None} for x in (math.inf, math.nan, 1.5)], by="none")
    assert (found["fields"]["x"]["nulls"], found["fields"]["x"]["max"]) == (2, 1.5)
    assert [(group["value"], group["documents"]) for group in found["groups"]] == [(None, 3)]


def test_an_unknown_field_is_refused_and_no_fields_are_warned_of(profile):
    with pytest.raises(PipelineError, match="`by` names 'sight'"):
        profile([{"site": "a"}], by="sight")
    folder = profile([{}], report={"kind": "report"})
    assert "no fields to describe" in (folder / "report/report.md").read_text()


def test_many_values_get_bounded_bins_that_do_not_depend_on_the_shards():
    values = np.random.default_rng(0).lognormal(size=50_000)
    whole = NumberBins.of(values)
    merged = reduce(NumberBins.merged, map(NumberBins.of, np.array_split(values, 7)))
    assert BINS / 4 < len(whole.lows) <= BINS and whole.lows.tolist() == merged.lows.tolist()
    stands_for = whole.lows[np.searchsorted(whole.lows, values, "right") - 1]
    assert (1 - stands_for / values).max() < 0.005


@pytest.mark.parametrize(
    "values",
    [
        [0],
        [0.0],
        [1.0],
        [-3, 5],
        [0, 7, 10**6],
        [2**62],
        [1e-320, 1e308],
        [-1e308, -0.5],
        [1, 1 + 1e-15],
    ],
)
@pytest.mark.parametrize("bounds", [[], [0.5], [-1e300, 1e5]])
def test_any_histogram_lies_within_its_plot(values, bounds):
    drawn = histogram(values, [1] * len(values), [Threshold("x", b, True) for b in bounds])
    assert all(0 <= bar.x < bar.x + bar.width <= 100 for bar in drawn.bars)
    assert all(0 <= line.x <= 100 for line in drawn.lines)
    assert any(bar.dropped_height for bar in drawn.bars) == any(values[0] < b for b in bounds)


@pytest.mark.parametrize("quote_text", [True, False])
def test_the_page_alone_quotes_the_documents_beside_a_later_threshold(profile, quote_text):
    records = [{"text": f"<i>doc{n}.", "n": n, "site": f"site{n == 49}"} for n in range(100)]
    where = {"site": {"not": {"regex": "True"}}, "n": {"min": 50}}
    folder = profile(
        records,
        by="site",
        tidy={"kind": "clean", "input": "raw", "strip_lines": True},
        good={"kind": "filter", "input": "tidy", "where": where},
        report={"kind": "report", "quote_text": quote_text},
    )
    page, markdown, data = (
        (folder / f"report/report.{e}").read_text() for e in ("html", "md", "json")
    )
    # Document 49 would be dropped anyway, so it says nothing of the threshold.
    assert re.findall(r"&lt;i&gt;doc(\d+)", page) == (
        ["50", "51", "48", "47"] if quote_text else []
    )
    assert ">min 50<" in page and ("siteFalse" in page) == quote_text
    assert "| n | ≥ 50 | 50 (50.0%) | 49 (49.0%) | 50 (50.0%) |" in markdown.replace("\\", "")
    assert not re.search(r"doc\d|siteFalse", markdown + data)


def test_a_borderline_document_that_the_regex_would_drop_too_says_so(run_stages, load_documents):
    where = {"stats.words": {"min": 3}}
    stages = {
        "raw": load_documents(["one two three", "one secret", "one two"]),
        "measured": {"kind": "annotate", "input": "raw"},
        "overview": {"kind": "profile", "input": "measured"},
        "good": {"kind": "filter", "input": "measured", "where": where, "drop_regex": "secret"},
        "report": {"kind": "report"},
    }
    page = (run_stages(stages).path / "report" / "report.html").read_text("utf-8")
    assert page.count("also fails drop_regex") == 1
