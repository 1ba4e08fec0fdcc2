from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from corpus_pipeline.report.formats import show_excess, show_share
from corpus_pipeline.report.markdown import escape, prose, render_markdown
from corpus_pipeline.terminal import visible
from tests.report.made_up import evaluation, failed, stage, summary

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
FRAGMENTS = [*"\\`*_[]()<>|&~$#!-+.:=1a क\n\r\u202e", "<b>", "&amp;", "](x)", "http://", "www."]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join))
def test_any_text_stays_text_in_a_table(text):
    blocks = PARSER.parse(f"| a | b |\n| --- | --- |\n| {escape(text)} | end |")
    cell, end = [block.children for block in blocks if block.type == "inline"][2:]
    assert {token.type for token in cell} <= {"text"}
    assert "".join(token.content for token in cell) == visible(text).strip()
    assert end[0].content == "end"


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join))
def test_any_warning_is_text_and_code(text):
    [inline] = [block for block in PARSER.parse(f"- a {prose(text)}") if block.type == "inline"]
    assert {token.type for token in inline.children} <= {"text", "code_inline"}


def test_a_warnings_backticks_enclose_code():
    assert prose("Set `a: *`, not *.") == "Set `a: *`, not \\*."


def test_the_answer_and_failed_checks_come_first():
    checks = [failed("x.words") | {"passed": True, "message": "fine"}, failed("x.bytes")]
    scores = evaluation({"a": {"x": 200}, "b": {"x": 150}})
    text = render_markdown(summary(stage("x", "load"), scores, checks=checks))
    texts = [
        "1 of 2 checks failed",
        "## Use b",
        "| FAILED | x.bytes is too high",
        "| passed | fine",
        "| b | 1.5",
    ]
    places = [text.index(part) for part in texts]
    assert places == sorted(places)


def test_a_share_reads_as_none_or_all_only_when_it_is():
    shown = [show_share(share) for share in (0, 1e-9, 0.5, 1 - 1e-9, 1, None)]
    assert shown == ["0%", "<0.1%", "50.0%", ">99.9%", "100%", "n/a"]
    assert list(map(show_excess, (1e-5, -1e-5, -0.25))) == ["<0.1% more", "<0.1% fewer", "−25.0%"]
