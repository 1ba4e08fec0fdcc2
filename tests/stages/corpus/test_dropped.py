"""The corpus `NAME.dropped`."""

from pathlib import Path

import pytest

from corpus_pipeline import ConfigError
from tests.cli.in_process import invoke
from tests.stages.selecting import documents_of, dropped_rows, rows_of

STORY = " ".join("abcdefghijklmnopqrst")
TEXTS = [STORY, " x ", STORY, "one\ntwo", "two", f"{STORY} u"]


@pytest.mark.parametrize(
    ("kind", "settings", "dropped"),
    [
        ("filter", {"drop_regex": "two"}, [3, 4]),
        ("filter", {"drop_regex": "nothing"}, []),
        ("clean", {"strip_lines": True, "min_document_bytes": 3}, [1]),
        ("clean", {"dedup": True, "min_document_bytes": 4}, [1, 2, 4]),
        ("near_dedup", {}, [2, 5]),
        ("remove_repeated_lines", {"min_documents": 2}, [0, 2, 4]),
        ("decontaminate", {"against": "p0"}, [0, 1, 2, 5]),
    ],
)
def test_it_holds_each_dropped_document_as_it_came_with_its_reason(apply, kind, settings, dropped):
    run = apply(TEXTS, kind, **settings)
    reasons = [row[2] for row in dropped_rows(run, "out")]
    expected = list(zip((TEXTS[n] for n in dropped), reasons, strict=True))
    assert rows_of(run, "out.dropped", "drop_reason") == expected


def test_it_can_be_filtered_again_and_the_latest_reason_counts(run_stages, load_documents):
    where = {"drop_reason": "duplicate"}
    run = run_stages(
        {
            "raw": load_documents(TEXTS),
            "tidy": {"kind": "clean", "input": "raw", "dedup": True, "min_document_bytes": 4},
            "copies": {"kind": "filter", "input": "tidy.dropped", "where": where},
        }
    )
    assert rows_of(run, "copies", "drop_reason") == [(STORY, "duplicate")]
    assert documents_of(run, "copies.dropped") == [" x ", "two"]
    assert rows_of(run, "copies.dropped", "drop_reason")[0][1] == "where.drop_reason"


def test_an_empty_one_can_be_planned_exported_profiled_and_reported(run_stages, load_documents):
    run = run_stages(
        {
            "raw": load_documents(TEXTS),
            "good": {"kind": "filter", "input": "raw", "drop_regex": "nothing"},
            "rows": {"kind": "export", "input": "good.dropped", "format": "jsonl"},
            "table": {"kind": "export", "input": "good.dropped", "format": "parquet"},
            "measured": {"kind": "annotate", "input": "good.dropped"},
            "seen": {"kind": "profile", "input": "measured", "by": "drop_reason"},
            "report": {"kind": "report"},
        }
    )
    assert Path(run.path / "rows/corpus.jsonl").read_text() == ""
    assert run.metrics["seen"]["documents"] == 0
    assert invoke("plan", run.path / "config.yml", "--cache-dir", "empty").returncode == 0


@pytest.mark.parametrize(
    ("stage", "part", "message"),
    [
        ({"kind": "sample", "bytes": 9}, "dropped", "gives no dropped documents"),
        ({"kind": "annotate"}, "dropped", "gives no dropped documents"),
        ({"kind": "near_dedup"}, "droped", "Write 'it' or 'it.dropped'"),
    ],
)
def test_only_a_stage_that_drops_has_it(run_stages, load_documents, stage, part, message):
    stages = {"raw": load_documents(TEXTS), "it": stage | {"input": "raw"}}
    with pytest.raises(ConfigError, match=message):
        run_stages(stages | {"seen": {"kind": "profile", "input": f"it.{part}"}})
