"""What the tables say. Markdown shows them as plain text, and the page renders the same ones."""

from corpus_pipeline.report.comparison import comparisons
from corpus_pipeline.report.html import render_page
from corpus_pipeline.report.markdown import render_markdown
from corpus_pipeline.report.sections.scores import cost_matrix
from tests.report.made_up import evaluation, stage, summary, training


def rows(*stages):
    """Return the Markdown's lines, after checking that the page has the same sections."""
    run = summary(*stages)
    lines, page = render_markdown(run).splitlines(), render_page(run)
    assert all(f">{line[3:]}</h2>" in page for line in lines if line.startswith("## "))
    return lines


def test_lower_is_better_in_every_cell_of_a_matrix():
    scores = evaluation({"good": {"eng": 120, "tha": 50}, "bad": {"eng": 150, "tha": 250}})
    scores.metrics.update({"good.tha.words": 2, "bad.tha.words": 2})
    matrix = cost_matrix(*comparisons(summary(scores)))
    assert [[cell.text for cell in row] for row in matrix.rows] == [
        ["good", "1.200", "10.0*"],
        ["bad", "1.500", "50.0*"],
    ]
    assert matrix.note.startswith("Lower is better. A star means tokens per 100 bytes")


def test_many_languages_get_one_matrix():
    tokens = {
        name: {f"l{n}": size * (n + 1) for n in range(9)} for name, size in (("a", 99), ("b", 150))
    }
    lines = rows(evaluation(tokens, unknown_tokens={"b": 0.3}))
    assert "| l1 | 1.980 | 3.000 (loses text) |" in lines
    assert "| b | 30.0% (l8) |" in lines
    assert "### l1" not in lines
    assert "### l1" in rows(evaluation({"a": {"l0": 1, "l1": 2}}))


def test_each_step_in_size_shows_what_it_saves_and_costs():
    tokens = {"s": {"x": 200}, "worse": {"x": 210}, "m": {"x": 150}, "l": {"x": 135}}
    lines = rows(evaluation(tokens, sizes={"s": 500, "worse": 700, "m": 1000, "l": 2000}))
    assert [line for line in lines if "(from " in line] == [
        "| m (from s: 500 to 1,000) | 500 | 25.0% | 20 |",
        "| l (from m: 1,000 to 2,000) | 1,000 | 10.0% | 100 |",
    ]


def test_a_training_alone_says_what_it_was_and_what_its_size_bought():
    lines = rows(training("bpe", {256: 900, 356: 600, 456: 500, 656: 400, 1056: 380}, input="text"))
    assert (
        "| bpe (1,056 tokens) | trained on 900 B of text from text with the o200k pattern |"
        in lines
    )
    assert "| bpe (656 to 1,056) | 400 | 5.0% | 80 |" in lines


def test_a_plugins_corpus_stage_is_accounted_for():
    metrics = {"input_documents": 10, "documents": 6, "dropped": 4, "bytes": 60, "input_bytes": 100}
    plugin = stage("calm", "drop_shouting", metrics | {"dropped.drop_shouting": 4}, input="text")
    expected = "| 10 | 6 | 4 (drop_shouting: 4) | 60 B (60.0% of input) |"
    assert f"| calm (drop_shouting of text) {expected}" in rows(plugin)


def test_balancing_shows_each_language_and_each_round():
    rounds = [
        {"weights": [1, 1], "tokens": [100, 150]},
        {"weights": [0.5, 2], "tokens": [110, 121]},
    ]
    trained = training("bpe", {256: 9, 300: 5}, input="mix", balance_on=["eng", "hin"])
    trained.profile["balance"] = {"sources": ["e", "h"], "rounds": rounds, "chosen": 1}
    lines = rows(trained)
    assert "| h (measured on hin) | 2 | 150 | 121 |" in lines
    assert "| 1 | 100 (eng) | 150 (hin) | 50.0% |" in lines
    assert "| 2 (kept) | 110 (eng) | 121 (hin) | 10.0% |" in lines


def test_an_inferred_mixture_shows_its_intervals_largest_first():
    found = {"parts.train": (0.2, 0.15, 0.25), "eng": (0.8, 0.75, 0.85)}
    metrics = {
        f"{name}.share{end}": value
        for name, values in found.items()
        for end, value in zip(("", "_low", "_high"), values, strict=True)
    }
    metrics["fitted_merges"] = 6000
    profile = {"unexplained_merges": [{"merge": 1200, "token": " für", "frequency_ratio": 0.02}]}
    lines = rows(stage("guess", "infer_mixture", metrics, profile=profile, tokenizer="gpt2"))
    assert "| “ für” | 1,200 | 2% |" in lines
    at = lines.index("| eng | 80.0% | 75.0% to 85.0% |")
    assert lines[at + 1] == "| parts.train | 20.0% | 15.0% to 25.0% |"
