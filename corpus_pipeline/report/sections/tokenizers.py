"""Sections on tokenizers: how they were made, what size buys, and how they were balanced."""

from collections.abc import Iterator, Sequence

from corpus_pipeline.metrics.size_steps import Step, curve_steps
from corpus_pipeline.report.blocks import Cell, Section, Table
from corpus_pipeline.report.comparison import Comparison
from corpus_pipeline.report.figures.charts import Chart
from corpus_pipeline.report.figures.plots import compression_charts, distinct_curves, spread_chart
from corpus_pipeline.report.formats import show_share
from corpus_pipeline.report.lineage import describe
from corpus_pipeline.report.summary import StageSummary, Summary
from corpus_pipeline.units import show_number

_STEP_COLUMNS = ["Tokenizer", "Embedding rows added", "Tokens saved", "Rows per 1% saved"]


def origins(summary: Summary) -> Section:
    rows: list[list[Cell | str]] = [
        [Cell(name, f"{show_number(s.metrics.get('vocab_size'))} tokens"), describe(summary, name)]
        for name, s in summary.returning("tokenizer").items()
    ]
    note = "Each one's file in this run is `NAME/tokenizer.json`."
    table = Table("", ["Tokenizer", "Origin"], rows, note, text_columns=2)
    return Section("Tokenizers", [table])


def vocabulary_size(summary: Summary, found: Sequence[Comparison]) -> Section:
    measured = [
        Table(
            f"On the measured text ({comparison.name})",
            _STEP_COLUMNS,
            [_step(step.end.name, step) for step in comparison.steps],
            "Each step goes to the next larger tokenizer that needs fewer tokens. A row holds as "
            "many parameters as the model is wide, and twice that with an untied output layer.",
        )
        for comparison in found
    ]
    curves = distinct_curves(summary)
    trained = Table(
        "On the training text",
        _STEP_COLUMNS,
        [_step(name, step) for name, curve in curves.items() for step in curve_steps(curve)],
        "Each step doubles the number of learned tokens. Other text usually gains less. "
        "A training that is the start of a longer one shares its curve."
        + " With balancing, the text is reweighted."
        * bool(summary.offering("balance")),
    )
    return Section("Vocabulary size", [*measured, *compression_charts(curves), trained])


def _step(name: str, step: Step) -> list[Cell | str]:
    sizes = f"{step.start.vocab_size:,.0f} to {step.end.vocab_size:,.0f}"
    label = Cell(name, f"from {step.start.name}: {sizes}" if step.start.name else sizes)
    return [label, show_number(step.rows), show_share(step.saved), f"{step.rows_per_percent:,.0f}"]


def balancing(summary: Summary) -> Section:
    return Section(
        "Balancing", [b for stage in summary.offering("balance") for b in _rounds(stage)]
    )


def _rounds(stage: StageSummary) -> Iterator[Table | Chart | None]:
    balance, languages = stage.profile["balance"], stage.inputs["balance_on"]
    rounds, chosen = balance["rounds"], balance["chosen"]
    first, kept = rounds[0], rounds[chosen]
    yield Table(
        f"{stage.name}: languages",
        ["Source", "Weight", "Tokens before", "Tokens after"],
        [
            [
                Cell(source, f"measured on {languages[at]}"),
                f"{kept['weights'][at]:.3g}",
                *(show_number(each["tokens"][at]) for each in (first, kept)),
            ]
            for at, source in enumerate(balance["sources"])
        ],
        "The weight multiplies the word counts of a language's training text. Tokens are on the "
        "text that was balanced on, so other text will be less even.",
    )
    spreads = [max(each["tokens"]) / min(each["tokens"]) - 1 for each in rounds]
    yield spread_chart(stage.name, spreads)
    rows = []
    for index, each in enumerate(rounds):
        costs = list(zip(each["tokens"], languages, strict=True))
        ends = [Cell(show_number(tokens), name) for tokens, name in (min(costs), max(costs))]
        number = Cell(str(index + 1), "kept" * (index == chosen))
        rows.append([number, *ends, Cell(show_share(spreads[index]))])
    yield Table(f"{stage.name}: rounds", ["Round", "Fewest tokens", "Most tokens", "Gap"], rows)
