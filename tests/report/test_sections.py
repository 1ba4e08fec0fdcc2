"""What the tables say. Markdown shows them as plain text, and the page renders the same ones."""

from corpus_pipeline.report.comparison import comparisons
from corpus_pipeline.report.html import render_page
from corpus_pipeline.report.markdown import render_markdown
from corpus_pipeline.report.sections.drop_reasons import term
from corpus_pipeline.report.sections.scores import cost_matrix
from corpus_pipeline.stages.registry import stage_class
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
    assert "### `l1`" not in lines
    assert "### `l1`" in rows(evaluation({"a": {"l0": 1, "l1": 2}}))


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
        "| bpe (1,056 tokens) | trained on 900 B of the corpus `text` with the o200k pattern |"
        in lines
    )
    assert "| bpe (656 to 1,056) | 400 | 5.0% | 80 |" in lines


def test_a_plugins_corpus_stage_is_accounted_for():
    metrics = {"input_documents": 10, "documents": 6, "dropped": 4, "bytes": 60, "input_bytes": 100}
    plugin = stage("calm", "drop_shouting", metrics | {"dropped.drop_shouting": 4}, input="text")
    expected = "| 10 | 6 | 4 (drop_shouting: 4) | 60 B (60.0% of input) |"
    assert f"| calm (drop_shouting ← text) {expected}" in rows(plugin)


def test_every_reason_of_a_built_in_stage_is_defined_under_the_table():
    reasons = {
        glob.partition(".")[2]
        for kind in ("load", "clean", "filter", "truncate", "near_dedup", "decontaminate")
        for glob in stage_class(kind).metric_globs.split()
        if glob.startswith(("dropped.", "left_out."))
    }
    assert len(reasons) > 12
    assert [reason for reason in reasons if "plug-in" in term(reason).meaning] == []
    metrics = {"input_documents": 3, "documents": 2, "left_out": 1, "left_out.not_drawn": 1}
    lines = rows(stage("some", "sample", metrics, input="text"))
    assert any(line.startswith("- **`not_drawn`:** Nothing is wrong with it") for line in lines)


def test_an_extension_opens_with_its_gain_and_the_ids_that_it_keeps():
    stages = [
        stage("old", "load_tokenizer", {"vocab_size": 256}),
        training("new", {256: 10, 300: 4}, input="text", base="old"),
    ]
    assert "44 tokens to `old`, and its new merges save 60.0% of the tokens" in rows(*stages)[4]
    tokens = {"old": {"eng": 100, "hin": 500}, "new": {"eng": 100, "hin": 150}}
    scores = evaluation(tokens, baseline="old")
    scores.metrics["new.hin.changed_documents"] = 1
    assert rows(*stages, scores)[4] == (
        "The tokenizer `new` adds 44 tokens to its base and needs 70.0% fewer tokens than `old` on "
        "the corpus `hin`, while every document of `eng` keeps its ids."
    )


def test_balancing_shows_each_language_and_each_round():
    rounds = [
        {"weights": [1, 1], "tokens": [100, 150]},
        {"weights": [0.5, 2], "tokens": [110, 121]},
    ]
    trained = training("bpe", {256: 9, 300: 5}, input="mix", balance_on=["eng", "hin"])
    trained.profile["balance"] = {"sources": ["e", "h"], "parallel": ["eng", "hin"], "chosen": 1}
    trained.profile["balance"] |= {"rounds": rounds, "unweighted": {"tokens": [90, 180]}}
    lines = rows(trained)
    assert "| h (measured on hin) | 2 | 180 | 121 |" in lines
    assert lines[4].startswith("Balancing the tokenizer `bpe` narrows the gap")
    assert "from 100% with your own mix to 10.0%" in lines[4]
    trained.profile["balance"]["unweighted"] = {"tokens": [100, 101]}
    assert "widens the gap" in rows(trained)[4]
    assert "| 1 | 100 (eng) | 150 (hin) | 50.0% |" in lines
    assert "| 2 (kept) | 110 (eng) | 121 (hin) | 10.0% |" in lines


def test_an_inferred_mixture_shows_its_intervals_largest_first():
    found = {"parts.train": (0.2, 0.15, 0.25), "eng": (0.8, 0.75, 0.85)}
    metrics = {
        f"{name}.share{end}": value
        for name, values in found.items()
        for end, value in zip(("", "_low", "_high"), values, strict=True)
    }
    metrics |= {"fitted_merges": 6000, "explained_merges": 0.99}
    profile = {"unexplained_merges": [{"merge": 1200, "token": " für", "frequency_ratio": 0.02}]}
    lines = rows(stage("guess", "infer_mixture", metrics, profile=profile, tokenizer="gpt2"))
    assert "80.0% `eng` and 20.0% `parts.train`, give or take 5.0 percentage points." in lines[4]
    at = lines.index("| eng | 80.0% | 75.0% to 85.0% |")
    assert lines[at + 1] == "| parts.train | 20.0% | 15.0% to 25.0% |"
    assert not any("extended" in line for line in lines)

    metrics["extended_after_merge"] = 1744
    lines = rows(stage("guess", "infer_mixture", metrics, profile=profile, tokenizer="gpt2"))
    assert "the first training text of the tokenizer `gpt2` is about 80.0%" in lines[4]
    assert "extended after merge 1,744" in lines[4]
    assert lines[at - 2].startswith("**Caution:** The vocabulary seems to have been extended")
