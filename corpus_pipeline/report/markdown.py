"""The report as Markdown, for a pull request or a CI job's summary. It quotes no corpus text."""

import re
from collections.abc import Iterator

from corpus_pipeline.report.blocks import Cell, Table
from corpus_pipeline.report.comparison import Comparison, comparisons
from corpus_pipeline.report.findings.opening import Answer, opening
from corpus_pipeline.report.findings.recommendation import Recommendation
from corpus_pipeline.report.formats import named, show_headline, split_code
from corpus_pipeline.report.sections import scores, sections
from corpus_pipeline.report.summary import StageSummary, Summary
from corpus_pipeline.terminal import visible
from corpus_pipeline.units import show_number

_CORPUS_TABLES = 3  # with more corpora, one matrix takes the place of a table for each
_MARKUP = re.compile(
    r"[\\`*\[\]<>|&~$#@]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # inside a word it is never markup, and names are full of them
    r"|^[-+]"  # a list marker
    r"|:(?=//)|(?<=www)\."  # bare addresses, which some renderers make into links
)


def escape(text: str) -> str:
    """Escape text so that it renders as itself, on one line, in a paragraph, list or table."""
    return _MARKUP.sub(r"\\\g<0>", visible(text))


def prose(text: str) -> str:
    """Escape one of our sentences, but keep its code spans. In a table, they must hold no `|`."""
    return "".join(f"`{visible(s)}`" if code else escape(s) for s, code in split_code(text))


def render_markdown(summary: Summary) -> str:
    return "\n\n".join(filter(None, _blocks(summary))) + "\n"


def _blocks(summary: Summary) -> Iterator[str]:
    found = comparisons(summary)
    yield f"# {escape(summary.name)}"
    if summary.checks:
        yield f"**{summary.verdict}.**"
    answers = opening(summary, found)
    several = sum(isinstance(answer, Recommendation) for answer in answers) > 1
    for answer in answers:
        if isinstance(answer, Answer):
            yield f"## {answer.question}"
            yield from map(prose, answer.sentences)
        else:
            which = f" ({answer.comparison.name})" if several else ""
            yield f"## {escape(answer.heading + which)}"
            yield from _recommendation(summary, answer)
    if summary.checks:
        checks = sorted(summary.checks, key=lambda check: check["passed"])
        yield "## Checks"
        rows = [("passed" if check["passed"] else "FAILED", check["message"]) for check in checks]
        yield from _table(Table("", ("Result", "Check"), rows, text_columns=2))
    if warnings := summary.warnings.items():
        yield "## Warnings"
        yield "\n".join(f"- **{prose(named(names))}:** {prose(text)}" for text, names in warnings)
    for comparison in found:
        yield f"## {escape(comparison.title)}"
        yield from _comparison(comparison)
    for section in sections(summary, found):
        if tables := [block for block in section.blocks if isinstance(block, Table)]:
            yield f"## {section.title}"
            yield from (text for table in tables for text in _table(table))
    if summary.stages:
        yield "## Stages"
        overview = [
            (stage.name, stage.kind, ", ".join(stage.references), show_headline(stage.headline))
            for stage in summary.stages.values()
        ]
        yield from _table(Table("", ("Stage", "Kind", "Reads", "Result"), overview, text_columns=4))
    for stage in summary.stages.values():
        yield from _stage(stage)


def _table(table: Table, *, explained: bool = True) -> Iterator[str]:
    if not (columns := table.columns(drawings=False)):
        return
    yield f"### {prose(table.title)}" if table.title else ""
    yield f"**Caution:** {prose(table.caution)}" if table.caution else ""
    if table.quotes_text:
        yield prose(table.note)
        return
    lines = [
        [escape(table.header[at]) for at in columns],
        ["---" if at < table.text_columns else "--:" for at in columns],
        *([_cell(row[at]) for at in columns] for row in table.rows),
    ]
    yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
    yield prose(table.note)
    if explained:
        yield "\n".join(f"- **{prose(term.label)}:** {prose(term.meaning)}" for term in table.terms)


def _cell(cell: Cell) -> str:
    text = prose(cell.text) if cell.is_prose else escape(cell.text)
    return f"{text} ({escape(cell.detail)})" if cell.detail else text


def _recommendation(summary: Summary, answer: Recommendation) -> Iterator[str]:
    yield " ".join(map(prose, answer.reasons))
    yield prose(answer.origin)
    yield from (f"**Caution:** {prose(caution)}" for caution in answer.cautions)
    if answer.is_choice:
        yield from _table(scores.ranking(summary, answer.comparison))


def _comparison(comparison: Comparison) -> Iterator[str]:
    if len(comparison.panels) > _CORPUS_TABLES and comparison.standings:
        yield from _table(scores.cost_matrix(comparison, with_premiums=bool(comparison.reference)))
        yield from _table(scores.worst_losses(comparison))
        yield "Each corpus's other metrics are in `report.html` and `report.json`."
    else:
        for panel in comparison.panels:
            yield from _table(scores.corpus_scores(panel), explained=panel is comparison.panels[-1])
    if comparison.reference:
        yield from _table(scores.evenness(comparison))


def _stage(stage: StageSummary) -> Iterator[str]:
    yield f"### {escape(stage.name)} ({escape(stage.kind)})"
    yield from _table(Table("", ("Setting", "Value"), stage.shown_settings.items(), text_columns=2))
    metrics = [(key, show_number(value)) for key, value in stage.shown_metrics.items()]
    yield from _table(Table("", ("Metric", "Value"), metrics))
    yield from _table(Table("", ("File", "Digest"), stage.digests.items(), text_columns=2))
