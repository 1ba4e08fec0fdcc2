import json

import pytest

from corpus_pipeline import ConfigError, PipelineError
from corpus_pipeline.corpus import user_regex
from corpus_pipeline.corpus.shards import Shard
from corpus_pipeline.reading.formats import blocks
from tests.stages.selecting import documents_of, dropped_rows

BIG = 2**60
FIELDS = ["lang", "score", "id", "nsfw", "date", "cell"]
RECORDS = {
    "a": ["hi", 3, BIG, False, "2020-01-31", "10"],
    "b": ["no", 2.5, BIG + 1, True, "2021-06-01", " 9.5 "],
    "c": ["007", 0.1, 7, False, "2019-12-31", ""],
    "d": [None] * 6,
}


@pytest.fixture
def run_filter(run_stages, tmp_path):
    rows = [{"text": text, **dict(zip(FIELDS, row, strict=True))} for text, row in RECORDS.items()]
    (tmp_path / "r.jsonl").write_text("\n".join(map(json.dumps, rows)))
    load = {"kind": "load", "path": "r.jsonl", "keep_fields": FIELDS}
    return lambda **settings: run_stages(
        {"all": load, "out": {"kind": "filter", "input": "all", **settings}}
    )


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ({"lang": "no"}, "b"),
        ({"lang": ["hi", "007", "7", "null"]}, "ac"),
        ({"score": [3, 0.1]}, "ac"),
        ({"score": {"min": 2.5}}, "ab"),
        ({"score": {"min": 0.1, "max": 2.5}}, "bc"),
        ({"id": [BIG + 1, "007", 7.5, "1e999999"]}, "bc"),
        ({"id": {"min": 7.5, "max": BIG}}, "a"),
        ({"id": {"min": "-1e30", "max": "1e30"}}, "abc"),
        ({"nsfw": False}, "ac"),
        ({"nsfw": "Yes"}, "b"),
        ({"date": {"min": "2020-01-01"}}, "ab"),
        ({"cell": {"min": 9}}, "ab"),
        ({"nsfw": False, "score": {"min": 1}}, "a"),
    ],
)
def test_a_value_is_read_as_its_field_s_type_and_a_null_never_passes(run_filter, where, kept):
    assert documents_of(run_filter(where=where), "out") == list(kept)


def test_each_dropped_document_is_listed_with_the_first_test_that_it_failed(run_filter):
    run = run_filter(where={"score": {"min": 1}, "lang": ["hi", "no"]}, drop_regex="[bc]")
    assert dropped_rows(run, "out") == [
        ("r.jsonl", 2, "drop_regex"),
        ("r.jsonl", 3, "where.score"),
        ("r.jsonl", 4, "where.score"),
    ]
    expected = {"documents": 1, "dropped": 3, "dropped.where.score": 2, "dropped.where.lang": 0}
    assert expected.items() <= run.metrics["out"].items()


def test_where_reads_and_copies_no_text(run_filter, monkeypatch, tmp_path):
    monkeypatch.delattr(Shard, "texts")
    assert run_filter(where={"lang": "hi"}).metrics["out"]["documents"] == 1
    assert not list(tmp_path.rglob("*.utf8"))


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ({"scor": 3}, "Did you mean 'score'.*keep_fields"),
        ({"score": "high"}, "r.jsonl:1: the field 'score' is a number, but .* 'high'"),
        ({"nsfw": 0}, "is true or false"),
        ({"date": {"min": 2020}}, "r.jsonl:1: the field 'date' is '2020-01-31', which is not a n"),
        ({"lang": "xx"}, "all 4 documents were dropped: 4 by where.lang"),
    ],
)
def test_a_test_that_cannot_be_meant_is_an_error(run_filter, where, words):
    with pytest.raises(PipelineError, match=words):
        run_filter(where=where)


@pytest.mark.parametrize("test", [None, [], {}, {"above": 3}, {"min": [3]}, [[1]]])
def test_a_test_of_another_shape_is_refused(run_filter, test):
    with pytest.raises(ConfigError, match="a test is a value, a list of values, or bounds"):
        run_filter(where={"score": test})


def test_a_slow_regex_is_stopped_at_its_document(apply, monkeypatch):
    monkeypatch.setattr(user_regex, "BASE_SECONDS", 0.2)
    with pytest.raises(PipelineError, match=r"p1.jsonl:1: .*ran for over"):
        apply(["x", "a" * 80 + "b", "y"], "filter", drop_regex="(a|aa)+$")


def test_a_date_bound_includes_its_whole_day_however_the_time_is_written(run_stages, tmp_path):
    dates = ["2019-12-31T23:59:59", "2020-01-01 00:00:00.000", "2020-12-31T10:00:00", "2021-01-01"]
    (tmp_path / "a.jsonl").write_text("".join(f'{{"text": "{d}", "d": "{d}"}}\n' for d in dates))
    stages = {
        "a": {"kind": "load", "path": "a.jsonl", "keep_fields": "d"},
        "b": {
            "kind": "filter",
            "input": "a",
            "where": {"d": {"min": "2020-01-01T00:00:00", "max": "2020-12-31"}},
        },
    }
    assert documents_of(run_stages(stages), "b") == dates[1:3]


@pytest.fixture
def filter_cells(run_stages, tmp_path):
    """Return the cells of a CSV column that pass a test."""

    def run(cells, test):
        (tmp_path / "a.csv").write_text("text,x\n" + "".join(f'"{c}","{c}"\n' for c in cells))
        stages = {
            "a": {"kind": "load", "path": "a.csv", "keep_fields": "x"},
            "b": {"kind": "filter", "input": "a", "where": {"x": test}},
        }
        return documents_of(run_stages(stages), "b")

    return run


@pytest.mark.parametrize(
    ("test", "kept", "dropped"),
    [
        ({"min": "2020-01-01T00:00"}, ["2020-01-01", "2020/1/5"], ["2019.12.31", "NA", ""]),
        ({"max": "2020-02"}, ["2020-02-29 23:59:59.5+05:30"], ["2020-3-1"]),
        ({"min": "2020-01-01T00:00Z"}, ["2019-12-31 20:00-05:00"], ["2020-01-01T03:00+0530"]),
        (["2020-01-01", "2021-01-01"], ["2020-01-01 10:00", "2021/01/01"], ["2020-01-02"]),
        ("25/06/2015", ["25/06/2015"], ["03/06/2023"]),
        ({"min": "CC-MAIN-2020-05"}, ["CC-MAIN-2020-50"], ["CC-MAIN-2019-51"]),
        ({"min": "m"}, ["maybe 20 times"], ["apple"]),
        ({"min": 5}, ["9", "250"], ["NA", "3", "NULL", "nan"]),
        ("NA", ["NA"], ["IN"]),
    ],
)
def test_cells_compare_as_what_they_are(filter_cells, test, kept, dropped):
    assert filter_cells(kept + dropped, test) == kept


@pytest.mark.parametrize(
    "date",
    ["25/06/2015", "6.1.15", "06/2015", "Jun 5, 2015", "Fri, 5 June 2015", "2015年6月", "9:30"],
)
def test_other_dates_are_never_compared_as_text(filter_cells, date):
    for test in ({"min": "2020-01-01"}, "2020-01-01", {"min": date}, {"max": "z"}):
        with pytest.raises(PipelineError, match=r"a\.csv:2: the field 'x' .* YYYY-MM-DD"):
            filter_cells([date], test)


def test_a_time_without_a_zone_is_not_compared_with_one_that_has(filter_cells):
    with pytest.raises(PipelineError, match="has no time zone"):
        filter_cells(["2020-01-01T10:00"], {"min": "2020-01-01T00:00Z"})


@pytest.mark.parametrize("block_bytes", [100, 10_000])
def test_a_file_that_lacks_a_tested_field_is_an_error(
    run_stages, tmp_path, monkeypatch, block_bytes
):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)
    (tmp_path / "some.jsonl").write_text('{"text": "a"}\n' * 30 + '{"text": "b", "n": 1}')
    (tmp_path / "null.jsonl").write_text('{"text": "c", "n": null}')
    stages = {
        "a": {"kind": "load", "path": "*.jsonl", "keep_fields": "n"},
        "b": {"kind": "filter", "input": "a", "where": {"n": 1}},
    }
    assert documents_of(run_stages(stages), "b") == ["b"]
    (tmp_path / "other.jsonl").write_text('{"text": "d", "m": 1}')
    with pytest.raises(PipelineError, match=r"other\.jsonl: no record has the field 'n'"):
        run_stages(stages)


def test_a_document_dropped_after_mixes_names_its_source(run_stages, load_documents):
    stages = {
        "a": load_documents(["x", "y"]),
        "b": load_documents(["x", "y"]),
        "inner": {"kind": "mix", "weights": {"a": 1}},
        "outer": {"kind": "mix", "weights": {"inner": 1, "b": 1}},
        "kept": {"kind": "filter", "input": "outer", "drop_regex": "y"},
    }
    assert [row[-1] for row in dropped_rows(run_stages(stages), "kept")] == ["inner/a", "b"]


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ({"lang": {"not": "no"}}, "ac"),
        ({"lang": {"not": {"not": ["no", "hi"]}}}, "ab"),
        ({"score": {"not": {"min": 1, "max": 2.5}}}, "ac"),
        ({"score": {"min": 1, "not": 3}}, "b"),
        ({"cell": {"not": {"min": 10}}}, "b"),  # a blank is no number, so it is null
        ({"cell": {"not": "10"}}, "bc"),
        ({"date": {"not": "2020-01-31"}}, "bc"),
        ({"lang": {"regex": r"^\p{L}"}}, "ab"),
        ({"lang": {"not": {"regex": "o"}}}, "ac"),
        ({"id": {"regex": "^7$"}}, "c"),
        ({"lang": {"in_file": "languages.txt"}}, "ac"),
        ({"lang": {"not": {"in_file": "languages.txt"}}}, "b"),
        ({"id": {"in_file": "ids.txt"}}, "bc"),
        ({"score": {"in_file": "scores.txt"}}, "ab"),
    ],
)
def test_not_regex_and_in_file(run_filter, tmp_path, where, kept):
    (tmp_path / "languages.txt").write_text("\ufeffhi\r\n\r\n 007 \r\nNO")
    (tmp_path / "ids.txt").write_text(f"7\n{BIG + 1}\n")
    (tmp_path / "scores.txt").write_text("3\n2.50\n")
    assert documents_of(run_filter(where=where), "out") == list(kept)


@pytest.mark.parametrize(
    ("where", "content", "message"),
    [
        ({"lang": {"in_file": "absent.txt"}}, b"", "absent.txt: no such file"),
        ({"lang": {"in_file": "v.txt"}}, b" \n", "has no values"),
        ({"lang": {"in_file": "v.txt"}}, b"hi\n\xe9", "v.txt:2: in_file needs UTF-8"),
        ({"id": {"in_file": "v.txt"}}, b"id\n7", "is a number, but .*v.txt has 'id'"),
        ({"score": {"regex": "3"}}, b"", "`regex` tests text"),
        ({"lang": {"not": {"regex": "("}}}, b"", "not a valid regex"),
        ({"lang": {"not": {"like": "a"}}}, b"", "a test is a value"),
    ],
)
def test_mistakes_in_those_tests_are_named(run_filter, tmp_path, where, content, message):
    (tmp_path / "v.txt").write_bytes(content)
    with pytest.raises(PipelineError, match=message):
        run_filter(where=where)


def test_in_file_is_relative_to_the_config_and_keyed_by_its_content(run_filter, tmp_path):
    (listed := tmp_path / "v.txt").write_text("hi")
    where = {"lang": {"not": {"in_file": "v.txt"}}}
    first = run_filter(where=where)
    assert str(listed) in (first.path / "config.yml").read_text()
    assert str(tmp_path) not in json.dumps(first.manifest["stages"]["out"]["settings"])
    listed.write_text("no")
    assert documents_of(run_filter(where=where), "out") == ["a", "c"]


@pytest.mark.parametrize(
    ("where", "values", "warnings"),
    [
        ({"lang": {"not": {"in_file": "v.txt"}}}, "HI", 1),
        ({"lang": {"not": {"in_file": "v.txt"}}}, "hi", 0),
        ({"lang": {"regex": "^[a-z]", "not": {"in_file": "v.txt"}}}, "HI", 1),
        ({"lang": {"not": {"in_file": "v.txt", "regex": "^n"}}}, "hi", 0),
        ({"lang": {"not": {"not": {"in_file": "v.txt"}}}}, "hi\nno\n007", 0),
        ({"id": {"not": {"in_file": "v.txt"}}}, "0", 1),  # which a null is not
    ],
)
def test_a_blocklist_that_matches_nothing_is_warned_of(
    run_filter, tmp_path, where, values, warnings
):
    (tmp_path / "v.txt").write_text(values)
    assert len(run_filter(where=where).manifest["stages"]["out"]["warnings"]) == warnings


@pytest.mark.parametrize(
    ("test", "absent"), [(["hi", "no"], []), (["hi", "nor"], ["nor"]), ({"not": "HI"}, ["HI"])]
)
def test_a_listed_value_that_no_document_has_is_warned_of(run_filter, test, absent):
    warnings = run_filter(where={"lang": test}).manifest["stages"]["out"]["warnings"]
    assert [warning.split("'")[1] for warning in warnings] == absent


def test_a_value_in_any_one_shard_is_not_warned_of(run_stages, tmp_path):
    stages = {}
    for lang in ("hi", "mr"):
        (tmp_path / f"{lang}.jsonl").write_text(json.dumps({"text": lang, "lang": lang}))
        stages[lang] = {"kind": "load", "path": f"{lang}.jsonl", "keep_fields": ["lang"]}
    stages["all"] = {"kind": "mix", "weights": {"hi": 1, "mr": 1}}
    stages["out"] = {"kind": "filter", "input": "all", "where": {"lang": ["hi", "mr", "ta"]}}
    run = run_stages(stages)
    (warning,) = run.manifest["stages"]["out"]["warnings"]
    assert warning.startswith("no document has 'ta' in")
    assert not any(metric.startswith("seen") for metric in run.metrics["out"])


def test_each_test_counts_what_fails_it_and_what_fails_only_it(run_filter):
    metrics = run_filter(where={"nsfw": False, "score": {"min": 1}}).metrics["out"]
    counts = [metrics[f"{key}.where.score"] for key in ("failed", "failed_only", "dropped")]
    assert counts == [2, 1, 1]


@pytest.mark.parametrize(
    ("cells", "test", "message"),
    [
        (["01", "09", "10"], [9, 10], "r.csv:3: .* the text '09', and `where` has '9'"),
        (["1", "1.0", "?"], 1, "the text '1.0'"),
        (["false", "FALSE", "unknown"], False, "the text 'FALSE'"),
        (["9,5", "10,5"], {"min": "9,0"}, "with a decimal point"),
    ],
)
def test_text_that_only_looks_unequal_is_refused(run_stages, tmp_path, cells, test, message):
    (tmp_path / "r.csv").write_text("text,x\n" + "".join(f'a,"{cell}"\n' for cell in cells))
    stages = {"all": {"kind": "load", "path": "r.csv", "keep_fields": "x"}}
    out = {"kind": "filter", "input": "all"}
    with pytest.raises(PipelineError, match=message):
        run_stages(stages | {"out": out | {"where": {"x": test}}})
    assert (
        run_stages(stages | {"out": out | {"where": {"x": cells}}}).metrics["out"]["dropped"] == 0
    )
