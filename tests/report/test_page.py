"""The HTML page as browsers lay it out: light on a desktop, and dark on two phones."""

import html
import json
from pathlib import Path

import pytest
import regex

from tests.report.browser import BROWSERS, launch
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
def browser(request, tmp_path_factory):
    with launch(request.param, tmp_path_factory.mktemp("browser")) as launched:
        yield launched


def script(name):
    """Return a file's function, without the comment on its first line."""
    return Path(__file__).with_name(name).read_text(encoding="utf-8").partition("\n")[2]


def show(browser, page, folder):
    (folder / "page.html").write_text(page, encoding="utf-8")
    browser.open(folder / "page.html")


@pytest.fixture(scope="module")
def views(browser, page, tmp_path_factory):
    """The browser prefers dark, so the page in the first frame is kept from noticing."""
    light = page.replace("(prefers-color-scheme: dark)", "print").replace("light dark;", "light;")
    frames = (
        f'<iframe srcdoc="{html.escape(shown)}" width="{width}"></iframe>'
        for shown, width in zip((light, page, page), WIDTHS, strict=True)
    )
    harness = '<!doctype html><meta charset="utf-8"><meta name="color-scheme" content="dark">'
    show(browser, harness + "".join(frames), tmp_path_factory.mktemp("views"))
    function = script("questions.js").replace("(SYLLABLES)", f"({json.dumps(syllables())})")
    pages = '[...document.querySelectorAll("iframe")].map(frame => frame.contentDocument)'
    return json.loads(browser.evaluate(f"JSON.stringify({pages}.map({function}))"))


@pytest.fixture
def desktop(views):
    return views[0]


def test_the_page_has_every_section_with_a_failed_check_first(desktop):
    assert desktop["headings"] == [
        "Checks and warnings",
        "What was it trained on?",
        "Did balancing work?",
        "What did the extension gain?",
        "Use bert",
        "own",
        "What did curation keep?",
        "Comparison: scores",
        "Comparison: small",
        "Counts",
        "Inferred mixture",
        "Token differences",
        "Tokenizers",
        "Token files",
        "Vocabulary size",
        "Balancing",
        "Boilerplate tokens",
        "Text",
        "Profile",
        "Near duplicates",
        "Repeated lines",
        "Test leaks",
        "Skipped files",
        "Unusual tokens",
        "Stages",
    ]


def test_each_link_reads_as_the_heading_that_it_leads_to(desktop):
    assert [link for link, _ in desktop["links"]] == [heading for _, heading in desktop["links"]]
    assert len(desktop["links"]) == len(desktop["headings"]) - 6  # the opening has none
    assert desktop["broken"] == []


def test_the_recommendation_says_where_tokenizers_came_from(desktop):
    assert "The tokenizer bert was loaded from local files" in desktop["answers"]
    assert "kB, o200k pattern" in desktop["answers"]


def test_the_page_loads_nothing_and_corpus_text_stays_text(desktop):
    assert desktop["foreign"] == 0
    assert any(text.startswith(MARKUP) for text, _ in desktop["samples"])


@pytest.mark.parametrize(
    "title",
    [
        "Inferred mixture",
        "Boilerplate tokens",
        "Profile",
        "Near duplicates",
        "Repeated lines",
        "Test leaks",
    ],
)
def test_markup_from_the_corpus_is_text_in_the_section(desktop, title):
    assert MARKUP[:4] in desktop["sections"][title]
    assert desktop["foreign"] == 0


def test_the_page_follows_the_readers_colour_scheme(views):
    assert [view["isDark"] for view in views] == [False, True, True]


def test_the_keyboard_reaches_links_tabs_wide_tables_and_details(browser, page, tmp_path):
    def focused(expression):
        return browser.evaluate(f"document.activeElement.{expression}")

    def tab_to(selector, after):
        browser.evaluate(f"document.querySelector({after!r}).focus()")
        browser.press("Tab")
        assert focused(f"matches({selector!r})"), focused("outerHTML")[:200]

    narrow = page.replace("max-width: 1120px", "max-width: 390px")
    show(browser, narrow, tmp_path)
    browser.press("Tab")
    browser.press("Enter")
    assert browser.evaluate("location.hash") == "#checks"

    tab_to(".board .scroll", after="nav a:last-child")
    browser.press("Tab")
    browser.press("ArrowRight")
    label = "document.activeElement.labels[0]"
    assert focused("id") == "comparison-1-all-tab-2"
    assert browser.evaluate(f"{label}.nextElementSibling.checkVisibility()")
    assert browser.evaluate(f"getComputedStyle({label}).outlineStyle") == "solid"

    tab_to(".scores .scroll", after="#comparison-1-tab-1")
    assert focused("scrollWidth") > focused("clientWidth")

    tab_to("details + details summary", after="summary")
    browser.press("Enter")
    assert focused("parentNode.open")


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param("overflow", id="the page scrolls sideways"),
        pytest.param("hints", id="a table's hint to scroll is missing or needless"),
        pytest.param("spills", id="text runs out of its cell or box"),
        pytest.param("small", id="text in a drawing is under 12 px"),
        pytest.param("faint", id="text has too little contrast with its background"),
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


def test_urdu_letters_join_because_one_font_draws_them_all(desktop):
    on_the_page, in_one_font = desktop["urdu"]
    assert on_the_page == pytest.approx(in_one_font, rel=0.01)


def test_near_duplicates_are_wide_enough_to_read_on_a_phone(views):
    assert min(views[-1]["passages"]) > 250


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


def test_sentences_show_code_in_place_of_backticks(desktop):
    assert "document_per: line" in desktop["code"]
    assert "`" not in desktop["text"]
