"""Sections on tokenizers: how they were made, what size buys, and how they were balanced."""

from collections.abc import Iterator, Sequence

from corpus_pipeline.metrics.size_steps import Step, curve_steps
from corpus_pipeline.report.blocks import Cell, Section, Table
from corpus_pipeline.report.comparison import Comparison
from corpus_pipeline.report.figures.charts import Chart
from corpus_pipeline.report.figures.plots import compression_charts, distinct_curves, spread_chart
from corpus_pipeline.report.findings.results import gap
from corpus_pipeline.report.formats import show_share
from corpus_pipeline.report.lineage import describe
from corpus_pipeline.report.summary import StageSummary, Summary
from corpus_pipeline.units import counted, show_bytes, show_number

_NARROW_TOKENS = 12
_STEP_COLUMNS = ["Tokenizer", "Embedding rows added", "Tokens saved", "Rows per 1% saved"]


def origins(summary: Summary) -> Section:
    rows = [
        [
            Cell(name, f"{show_number(s.metrics.get('vocab_size'))} tokens"),
            Cell(describe(summary, name), is_prose=True),
        ]
        for name, s in summary.returning("tokenizer").items()
    ]
    note = "Each one's file in this run is `NAME/tokenizer.json`."
    table = Table("", ["Tokenizer", "Origin"], rows, note, text_columns=2)
    return Section("Tokenizers", [table])


def vocabulary_size(summary: Summary, found: Sequence[Comparison]) -> Section:
    measured = [
        Table(
            f"On the measured text of `{comparison.name}`",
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
        "Other text usually gains less. "
        "A training that is the start of a longer one shares its curve."
        + (" With balancing, the text is reweighted." if summary.offering("balance") else ""),
    )
    return Section("Vocabulary size", [*measured, *compression_charts(curves), trained])


def _step(name: str, step: Step) -> list[Cell | str]:
    sizes = f"{step.start.vocab_size:,.0f} to {step.end.vocab_size:,.0f}"
    label = Cell(name, f"from {step.start.name}: {sizes}" if step.start.name else sizes)
    return [label, show_number(step.rows), show_share(step.saved), f"{step.rows_per_percent:,.0f}"]


def boilerplate(summary: Summary) -> Section:
    stages = summary.offering("boilerplate")
    return Section("Boilerplate tokens", map(_narrow_tokens, stages))


def _narrow_tokens(stage: StageSummary) -> Table:
    found = stage.profile["boilerplate"]
    rows = [
        [Cell(token.replace(" ", "␣"), changes=()), *(Cell(show_number(n)) for n in figures)]
        for token, *figures in found["tokens"][:_NARROW_TOKENS]
    ]
    note = (
        f"The tokenizer `{stage.name}` has {counted(found['count'], 'learned token')} with many "
        f"uses but very few distinct contexts or documents, in {show_bytes(found['bytes'])} of its "
        "training text. Where they come from boilerplate, `remove_repeated_lines` or `near_dedup` "
        "frees their ids."
    )
    header = ["Token", "Uses", "Contexts", "Documents"]
    return Table(f"Narrowly used tokens of `{stage.name}`", header, rows, note, quotes_text=True)


def balancing(summary: Summary) -> Section:
    return Section(
        "Balancing", [b for stage in summary.offering("balance") for b in _rounds(stage)]
    )


def _rounds(stage: StageSummary) -> Iterator[Table | Chart | None]:
    balance, languages = stage.profile["balance"], stage.profile["balance"]["parallel"]
    rounds, chosen = balance["rounds"], balance["chosen"]
    own_mix, kept = balance["unweighted"], rounds[chosen]
    yield Table(
        f"Languages of `{stage.name}`",
        ["Source", "Weight", "Tokens before", "Tokens after"],
        [
            [
                Cell(source, f"measured on {languages[at]}"),
                f"{kept['weights'][at]:.3g}",
                *(show_number(each["tokens"][at]) for each in (own_mix, kept)),
            ]
            for at, source in enumerate(balance["sources"])
        ],
        "The weight multiplies the word counts of a language's training text. Before is a training "
        "on your own mix, with every weight at 1. Tokens are on the text that was balanced on, so "
        "other text will be less even.",
    )
    spreads = [gap(each["tokens"]) for each in rounds]
    yield spread_chart(stage.name, spreads)
    rows = []
    for index, each in enumerate(rounds):
        costs = list(zip(each["tokens"], languages, strict=True))
        ends = [Cell(show_number(tokens), name) for tokens, name in (min(costs), max(costs))]
        number = Cell(str(index + 1), "kept" * (index == chosen))
        rows.append([number, *ends, Cell(show_share(spreads[index]))])
    yield Table(
        f"Rounds of `{stage.name}`",
        ["Round", "Fewest tokens", "Most tokens", "Gap"],
        rows,
        "The first round is already reweighted, to give each language equally many sentences.",
    )
