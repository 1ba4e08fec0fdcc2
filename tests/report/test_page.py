"""The HTML page as Chromium and Firefox lay it out, on a desktop and on two phones."""

import json
from pathlib import Path

import pytest
import regex

from tests.report.browser import BROWSERS, ask
from tests.report.everything import MARKUP, URDU, read, run_in
from tests.support import ROOT

WIDTHS = (1280, 390, 360)


def syllables():
    """Return those of each parallel corpus's first lines, and one that Unicode has not assigned."""
    found = {"none": ["\u0379"]}
    for file in (ROOT.parent / "shared" / "data" / "parallel").glob("*.txt"):
        text = file.read_text(encoding="utf-8")[:1500]
        found[file.stem] = sorted(set(regex.findall(r"(?=\p{L})\X", text)))
    return found


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    return read(run_in(tmp_path_factory.mktemp("run")), "report.html")


@pytest.fixture(scope="module", params=BROWSERS)
def views(request, page, tmp_path_factory):
    questions = Path(__file__).with_name("questions.js").read_text(encoding="utf-8")
    function = questions.replace("(SYLLABLES)", f"({json.dumps(syllables())})")
    return ask(request.param, page, function, WIDTHS, tmp_path_factory.mktemp("browser"))


@pytest.fixture
def desktop(views):
    return views[0]


def test_the_page_has_every_section_with_a_failed_check_first(desktop):
    assert desktop["headings"] == [
        "Checks and warnings",
        "Use bert",
        "own",
        "Comparison: scores",
        "Comparison: small",
        "Counts",
        "Token differences",
        "Tokenizers",
        "Token files",
        "Vocabulary size",
        "Balancing",
        "Text",
        "Near duplicates",
        "Repeated lines",
        "Test leaks",
        "Skipped files",
        "Unusual tokens",
        "Stages",
    ]


def test_each_link_reads_as_the_heading_that_it_leads_to(desktop):
    assert [link for link, _ in desktop["links"]] == [heading for _, heading in desktop["links"]]
    assert len(desktop["links"]) == len(desktop["headings"]) - 2  # the recommendations have none
    assert desktop["broken"] == []


def test_the_first_screen_says_where_tokenizers_came_from(desktop):
    assert "bert was loaded from local files" in desktop["firstScreen"]
    assert "kB, o200k pattern" in desktop["firstScreen"]


def test_the_page_loads_nothing_and_corpus_text_stays_text(desktop):
    assert desktop["foreign"] == 0
    assert any(text.startswith(MARKUP) for text, _ in desktop["samples"])


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param("overflow", id="the page scrolls sideways"),
        pytest.param("hints", id="a table's hint to scroll is missing or needless"),
        pytest.param("spills", id="text runs out of its cell or box"),
        pytest.param("small", id="text in a drawing is under 12 px"),
        pytest.param("collisions", id="a chart's labels overlap or leave it"),
    ],
)
def test_no_tab_at_any_width_has_the_fault_that(views, fault):
    assert [view["faults"][fault] for view in views] == [[]] * len(WIDTHS)
    assert views[-1]["scrollers"] > 0


def test_every_script_of_the_parallel_corpora_has_glyphs(desktop, shared_data):
    assert len(syllables()) > 20
    assert {language for language, _ in desktop["missing"]} == {"none"}


def test_coloured_devanagari_keeps_its_shapes(desktop):
    widths = desktop["widths"]
    assert widths["coloured"] == pytest.approx(widths["plain"], rel=0.01)
    assert widths["cut"] > 1.2 * widths["plain"]


def test_urdu_that_begins_with_a_latin_word_runs_right_to_left(desktop):
    directions = {(text.upper().startswith(URDU), runs) for text, runs in desktop["samples"]}
    assert directions == {(True, "rtl"), (False, "ltr")}


def test_a_tokenizer_keeps_one_line_style_that_no_other_has(desktop):
    strokes = list(desktop["strokes"].values())
    assert [len(own) for own in strokes] == [1] * len(strokes)
    assert len({own[0] for own in strokes}) == len(strokes) > 3
    assert all(len(set(dashes)) == len(dashes) for dashes in desktop["dashes"])


def test_round_trip_failures_highlight_the_change(desktop):
    assert {"B", "b", "BBC", "bbc"} == set(desktop["highlights"])


def test_unfamiliar_metrics_are_explained_under_their_table(desktop):
    assert {"Premium:", "Rényi efficiency:", "Partial characters:", "Gini:"} < set(desktop["terms"])


def test_warnings_show_code_in_place_of_backticks(desktop):
    assert "document_per: line" in desktop["code"]
    assert "`" not in "".join(desktop["warnings"])
