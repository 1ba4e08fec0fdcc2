"""The report as Markdown, for a pull request or a CI job's summary."""

import re
from collections.abc import Iterable, Iterator, Sequence

from corpus_pipeline.report.comparison import Comparison, Panel, comparisons
from corpus_pipeline.report.formats import show_headline, show_share
from corpus_pipeline.report.recommendation import Recommendation, recommendations
from corpus_pipeline.report.summary import StageSummary, Summary
from corpus_pipeline.terminal import visible
from corpus_pipeline.units import show_bytes, show_number

_MARKUP = re.compile(
    r"[\\`*\[\]<>|&~$#@]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # inside a word it is never markup, and names are full of them
    r"|^[-+]"  # a list marker
    r"|:(?=//)|(?<=www)\."  # bare addresses, which some renderers make into links
)


def escape(text: str) -> str:
    """Escape text so that it renders as itself, on one line, in a paragraph, list or table."""
    return _MARKUP.sub(r"\\\g<0>", visible(text))


def render_markdown(summary: Summary) -> str:
    return "\n\n".join(_blocks(summary)) + "\n"


def _blocks(summary: Summary) -> Iterator[str]:
    found = comparisons(summary)
    yield f"# {escape(summary.name)}"
    if summary.checks:
        yield f"**{summary.verdict}.**"
    for answer in (given := recommendations(summary, found)):
        yield from _answer(answer, one_of_many=len(given) > 1)
    if summary.checks:
        checks = sorted(summary.checks, key=lambda check: check["passed"])
        yield "## Checks"
        rows = [("passed" if check["passed"] else "FAILED", check["message"]) for check in checks]
        yield _table(("Result", "Check"), rows)
    if summary.warnings:
        yield "## Warnings"
        rows = [(", ".join(names), warning) for warning, names in summary.warnings.items()]
        yield _table(("Stage", "Warning"), rows)
    for comparison in found:
        yield from _comparison(comparison)
    if summary.funnel:
        yield "## Text"
        yield _funnel(summary)
    if summary.stages:
        yield "## Stages"
        overview = [
            (stage.name, stage.kind, ", ".join(stage.references), show_headline(stage.headline))
            for stage in summary.stages.values()
        ]
        yield _table(("Stage", "Kind", "Reads", "Result"), overview)
    for stage in summary.stages.values():
        yield from _stage(stage)


def _table(
    header: Sequence[str], rows: Iterable[Sequence[str]], numbers_from: int | None = None
) -> str:
    left = len(header) if numbers_from is None else numbers_from
    rule = ["---"] * left + ["--:"] * (len(header) - left)
    lines = [map(escape, header), rule, *(map(escape, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _answer(answer: Recommendation, *, one_of_many: bool) -> Iterator[str]:
    stage = answer.comparison.stage
    source = f" ({escape(stage.name)})" if stage and one_of_many else ""
    if answer.is_choice or source:
        yield f"## {'Use ' * answer.is_choice}{escape(answer.pick.tokenizer)}{source}"
    yield " ".join(map(escape, answer.reasons))
    yield from (f"**Caution:** {escape(caution)}" for caution in answer.cautions)


def _comparison(comparison: Comparison) -> Iterator[str]:
    yield f"## Comparison: {escape(comparison.stage.name)}" if comparison.stage else "## Counts"
    if comparison.stage:
        yield "Ranges are 95% bootstrap intervals over documents."
    for panel in comparison.panels:
        yield f"### {escape(panel.corpus)}"
        yield _panel(panel)
    if comparison.gini:
        yield "### Evenness across languages"
        yield f"Premiums are against {escape(comparison.reference or '')}. A Gini of 0 is even."
        rows = [(name, f"{gini:.3f}") for name, gini in comparison.gini.items()]
        yield _table(("Tokenizer", "Gini"), rows, numbers_from=1)
    yield from _failures(comparison)


def _failures(comparison: Comparison) -> Iterator[str]:
    """Show one failure for each tokenizer, since one that lowercases fails alike everywhere."""
    rows: dict[str, list[str]] = {}
    for score in comparison.scores.values():
        for example in score.profile.get("failures", ()):
            shown = [example[key] for key in ("text", "decoded", "change")]
            rows.setdefault(score.tokenizer, [score.tokenizer, score.corpus, *shown])
    if rows:
        yield "### Round-trip failures"
        yield _table(("Tokenizer", "Corpus", "Text", "Decoded", "First change"), rows.values())


def _panel(panel: Panel) -> str:
    columns = panel.columns
    rows = [
        [s.tokenizer, *(f"{s.show(c)} ({s.show_interval(c)})".removesuffix(" ()") for c in columns)]
        for s in panel.scores
    ]
    return _table(["Tokenizer", *(column.label for column in columns)], rows, numbers_from=1)


def _funnel(summary: Summary) -> str:
    header = ("Corpus", "Kind", "Documents", "Bytes", "Of its input", "Dropped documents")
    rows = [
        (
            flow.name,
            flow.kind,
            show_number(flow.documents),
            show_bytes(flow.bytes),
            "" if flow.share is None else show_share(flow.share),
            show_number(flow.dropped),
        )
        for flow in summary.funnel
    ]
    return _table(header, rows, numbers_from=2)


def _stage(stage: StageSummary) -> Iterator[str]:
    yield f"### {escape(stage.name)} ({stage.kind})"
    if stage.shown_settings:
        yield _table(("Setting", "Value"), stage.shown_settings.items())
    if stage.shown_metrics:
        rows = [(key, show_number(value)) for key, value in stage.metrics.items()]
        yield _table(("Metric", "Value"), rows, numbers_from=1)
    if "differences" in stage.profile:
        yield escape(stage.profile["differences"]["smoothing"])
    if stage.digests:
        yield _table(("File", "Digest"), stage.digests.items())
