from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_pipeline.report.figures import charts, graph, plots
from corpus_pipeline.report.figures.colouring import highlighted, spans
from tests.report.made_up import stage, summary, training


def test_a_conjunct_that_tokens_split_stays_in_one_striped_span():
    # Tokens: "क्", "षा", " है"
    assert spans("क्षा है", [6, 12, 19]) == [("क्षा", 0, 2), (" है", 2, 1)]
    assert [span.style for span in spans("ಕ್ಷ", range(1, 10))] == ["t0x9"]  # Kannada, by bytes


@given(
    st.lists(st.sampled_from(["क", "्", "ि", "ष", " ", "a", "😀", "\u200d"]), min_size=1), st.data()
)
def test_spans_keep_the_text_and_show_every_token(characters, data):
    text = "".join(characters)
    size = len(text.encode())
    ends = sorted(data.draw(st.sets(st.integers(1, size))) | {size})
    found = spans(text, ends)
    assert "".join(span.text for span in found) == text
    assert {s.first + n for s in found for n in range(s.tokens)} == set(range(len(ends)))
    assert not any(span.text[0] in "्ि" for span in found[1:])


@given(st.lists(st.tuples(st.integers(1, 10**9), st.floats(1e-9, 1e4)), min_size=1), st.booleans())
def test_every_point_lies_inside_the_axes(points, log):
    axis = charts.Axis("", log=log, from_zero=len(points) % 2 == 0)
    [line] = charts.line_chart({"s": points}, axis, axis).lines.values()
    assert all(0 <= position <= 100 for point in line for position in point)


def test_a_curve_keeps_the_bend_where_superwords_begin():
    sizes = [*range(300, 10_000, 100), *range(10_000, 32_001, 1000)]
    tokens = {size: 10**6 - size - 40 * max(size - 25_000, 0) for size in sizes}
    curves = plots.distinct_curves(summary(training("bpe", tokens)))
    [chart] = plots.compression_charts(curves)
    [(_, top)] = [tick for tick in chart.y_ticks if tick[0] == 0]
    drawn = [float(top) * (1 - y / 100) for _, y in chart.lines["bpe"]]
    assert drawn == pytest.approx(curves["bpe"]["bytes_per_token"], abs=0.002)


def test_only_a_training_that_lies_along_a_longer_one_shares_its_curve():
    curves = {
        "short": {256: 9, 300: 7},
        "long": {256: 9, 300: 7, 400: 5},
        "other": {256: 9, 300: 8},
    }
    run = summary(*(training(name, tokens) for name, tokens in curves.items()))
    assert list(plots.distinct_curves(run)) == ["long", "other"]


def test_lines_that_coincide_say_so():
    axis, line = charts.Axis(""), [(1, 2), (3, 4)]
    chart = charts.line_chart({"a": line, "b": [(1, 1)], "c": line}, axis, axis)
    assert [chart.twin(name) for name in "abc"] == [None, None, "a"]


def test_a_highlight_covers_whole_syllables_and_shows_where_text_is_missing():
    assert highlighted("अ कि ब", [[3, 4]]) == [("अ ", False), ("कि", True), (" ब", False)]
    assert highlighted("ab", [[1, 1]]) == [("a", False), ("", True), ("b", False)]


@given(st.data())
def test_boxes_never_overlap_and_stand_after_their_inputs(data):
    stages = []
    for number in range(data.draw(st.integers(1, 12))):
        inputs = data.draw(st.lists(st.sampled_from(stages), max_size=3)) if stages else []
        name = data.draw(st.sampled_from(["s", "a-", "b-"])) + str(number)
        stages.append(stage(name, "mix", inputs=[earlier.name for earlier in inputs]))
    drawn = graph.lay_out(summary(*stages))
    box_of = {member.name: box for box in drawn.boxes for member in box.members}
    assert all(box_of[name].x < box_of[s.name].x for s in stages for name in s.references)
    assert all(box.y + graph.BOX_HEIGHT <= drawn.height for box in drawn.boxes)
    for a, b in combinations(drawn.boxes, 2):
        assert a.x != b.x or abs(a.y - b.y) >= graph.BOX_HEIGHT


def test_a_family_is_one_box():
    sweep = [stage(f"bpe-{n}", "train_bpe", input="text") for n in range(40)]
    boxes = graph.lay_out(summary(stage("text", "load"), *sweep)).boxes
    assert [(box.name, len(box.members)) for box in boxes] == [("text", 1), ("bpe-*", 40)]
