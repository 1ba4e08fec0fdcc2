"""The tables of a comparison: the ranking, matrices over all corpora, and one corpus in detail."""

import math
from collections.abc import Callable, Iterable

from corpus_pipeline.report.blocks import Bar, Cell, Table
from corpus_pipeline.report.comparison import Comparison, Panel, Score, Standing
from corpus_pipeline.report.formats import (
    GINI,
    LOSS_COLUMNS,
    NORMALIZED,
    PREMIUM,
    TOKENS_PER_WORD,
    WORST_PREMIUM,
    Column,
    show_excess,
)
from corpus_pipeline.report.lineage import describe_briefly
from corpus_pipeline.report.summary import Summary
from corpus_pipeline.units import counted, show_bytes, show_number

_HEAT_STEPS = (1.02, 1.07, 1.15, 1.3, 1.6, 2.2, 4)


def ranking(summary: Summary, comparison: Comparison) -> Table:
    """Tabulate the tokenizers from best to worst, with a bar for what they are ranked by."""
    best = comparison.standings[0]
    one, *more = best.scores
    by_word = not more and not one.unspaced
    full = 1.04 * max(standing.cost for standing in comparison.standings)
    rows: list[list[Cell | str]] = []
    for standing in comparison.standings:
        name, score, tokens = standing.tokenizer, standing.scores[0], standing.rank.tokens
        ends = score.interval(TOKENS_PER_WORD) if by_word else None
        scale = score.number("words") * standing.token_cost
        whisker = ends and (ends[0] * scale, ends[1] * scale)
        ratio = tokens / best.rank.tokens
        shown = score.show(TOKENS_PER_WORD) if by_word else show_number(tokens)
        figure = Cell(f"{ratio:.3f}×") if more else Cell(shown, show_excess(ratio - 1))
        compute = f"{standing.cost / best.cost:.3f}×" if summary.model else ""
        bar = Bar(standing.cost, full, whisker, name if name in comparison.featured else "")
        label = _name(standing, describe_briefly(summary, name))
        rows.append([label, show_number(standing.rank.vocab_size), Cell(bar=bar), compute, figure])
    unit = "Relative tokens" if more else "Tokens per word" if by_word else "Tokens"
    header = ["Tokenizer", "Vocabulary", "", "Relative compute", unit]
    return Table("", header, rows, _ranking_note(summary, comparison))


def _ranking_note(summary: Summary, comparison: Comparison) -> str:
    sentences = ["Lower is better. It measures cost, and not how good a model will be."]
    if model := summary.model:
        factor = f"{model.parameters:,} parameters + vocabulary × {model.width:,}"
        sentences.append(f"Compute is ({factor}) × tokens.")
    elif len({standing.rank.vocab_size for standing in comparison.standings}) > 1:
        sentences.append(
            "A larger vocabulary makes each token cost more. To rank by compute, set "
            "`model_parameters` and `model_width` on the report."
        )
    if not all(standing.rank.usable for standing in comparison.standings):
        sentences.append("Those that are ruled out come last, whatever their figures.")
    return " ".join(sentences)


def _name(standing: Standing, about: str = "") -> Cell:
    remarks = {
        about: bool(about),
        "ruled out by a check": standing.rank.fails_checks,
        "loses text": standing.rank.loses_text,
        "corrupts some text": standing.total("round_trip_corrupted")
        and not standing.rank.loses_text,
    }
    detail = "; ".join(remark for remark, applies in remarks.items() if applies)
    return Cell(standing.tokenizer, detail, "" if standing.rank.usable else "unusable")


def cost_matrix(comparison: Comparison, *, with_premiums: bool = False) -> Table:
    """Tabulate the cost of every tokenizer on every corpus, so that lower is always better."""

    def cell(panel: Panel, score: Score) -> Cell:
        excess = panel.excess(score)
        style = "best" if excess == 0 and panel.scores[1:] else _heat(1 + (excess or 0))
        text = score.show(TOKENS_PER_WORD)
        if score.unspaced:
            text = f"{100 * score.rank.tokens / score.number('bytes'):.1f}*"
        return Cell(text, f"{score.number('premium'):.2f}×" * with_premiums, style)

    note = "Lower is better."
    if any(score.unspaced for score in comparison.scores.values()):
        note += " A star means tokens per 100 bytes, for text with too few spaces to count words."
    if with_premiums:
        note += (
            f" In brackets is the premium: the multiple of the tokens of `{comparison.reference}`."
        )
    return _matrix(comparison, "Tokens per word", cell, note)


def premium_matrix(comparison: Comparison) -> Table:
    def cell(_: Panel, score: Score) -> Cell:
        premium = score.figures.get("premium")
        return Cell(f"{premium:.2f}", style=_heat(math.sqrt(premium))) if premium else Cell("n/a")

    return _matrix(comparison, f"Premium over `{comparison.reference}`", cell, PREMIUM.meaning)


def _heat(ratio: float) -> str:
    return f"heat h{sum(ratio > step for step in _HEAT_STEPS)}"


def _matrix(
    comparison: Comparison, title: str, cell: Callable[[Panel, Score], Cell], note: str
) -> Table:
    """Tabulate tokenizers against corpora, with the longer side running down the page."""
    names, corpora = comparison.ranking, [panel.corpus for panel in comparison.panels]
    cells = {}
    for panel in comparison.panels:
        for score in panel.scores:
            shown = cell(panel, score)
            lossy = Cell(shown.text, "loses text", "unusable")
            cells[score.tokenizer, panel.corpus] = lossy if score.rank.loses_text else shown
    if len(names) >= len(corpora):
        rows = [[Cell(t), *(cells.get((t, c), Cell()) for c in corpora)] for t in names]
        return Table(title, ["Tokenizer", *corpora], rows, note)
    rows = [[Cell(c), *(cells.get((t, c), Cell()) for t in names)] for c in corpora]
    return Table(title, ["Corpus", *names], rows, note)


def evenness(comparison: Comparison) -> Table:
    """Tabulate how evenly each tokenizer treats parallel languages, the fairest first."""
    gini = {name: comparison.overall(name, GINI.key) or 0 for name in comparison.ranking}
    rows: list[list[Cell | str]] = []
    for standing in sorted(
        comparison.standings, key=lambda s: (not s.rank.usable, gini[s.tokenizer])
    ):
        name, worst = standing.tokenizer, max(standing.scores, key=lambda s: s.number("premium"))
        bar = Bar(gini[name], max(gini.values()), series=name * (name in comparison.featured))
        premium = Cell(worst.show(PREMIUM), worst.corpus)
        rows.append([_name(standing), GINI.show(gini[name]), Cell(bar=bar), premium])
    header = ["Tokenizer", GINI.label, "", WORST_PREMIUM.label]
    return Table("Evenness", header, rows, terms=[GINI, WORST_PREMIUM])


def worst_losses(comparison: Comparison) -> Table:
    """Tabulate each tokenizer's highest losses, which stand in for the tables of each corpus."""
    every = comparison.scores.values()
    columns = [c for c in (NORMALIZED, *LOSS_COLUMNS) if any(s.number(c.key) for s in every)]
    rows = []
    for name in comparison.ranking if columns else ():
        own = [score for score in comparison.scores.values() if score.tokenizer == name]
        worst = {c: max((s.number(c.key), s.corpus) for s in own) for c in columns}
        rows.append([Cell(name), *(Cell(c.show(n), at * bool(n)) for c, (n, at) in worst.items())])
    header = ["Tokenizer", *(column.label for column in columns)]
    return Table("Losses and changes, on the worst corpus", header, rows, terms=columns)


def corpus_scores(panel: Panel) -> Table:
    """Tabulate every metric of every tokenizer on one corpus."""

    def cell(score: Score, column: Column) -> Cell:
        interval = "–".join(map(column.show, score.interval(column) or ()))
        detail = show_excess(panel.excess(score)) if column.key == "tokens" else interval
        is_loss = column in LOSS_COLUMNS and score.number(column.key)
        return Cell(score.show(column), detail, "loss" if is_loss else "")

    best, columns = panel.best, panel.columns
    note = counted(best.number("documents"), "document")
    note += f", {show_bytes(best.number('bytes'))}." if best.number("bytes") else "."
    note += " Ranges are 95% bootstrap intervals over documents." * bool(
        best.interval(best.measure)
    )
    note += " This text has few spaces, so figures about words mean little." * best.unspaced
    rows = [[Cell(s.tokenizer), *(cell(s, column) for column in columns)] for s in panel.scores]
    header = ["Tokenizer", *(column.label for column in columns)]
    return Table(f"`{panel.corpus}`", header, rows, note, terms=[c for c in columns if c.meaning])


def round_trip_failures(scores: Iterable[Score], examples: int) -> Table:
    """Quote up to `examples` changed documents for each tokenizer, with the changes highlighted."""
    rows: dict[str, list[list[Cell]]] = {}
    for score in scores:
        for example in score.profile.get("failures", ()):
            verb = "corrupts it to" if example["corrupted"] else "normalises it to"
            names = {
                "text": Cell(score.tokenizer, f"{score.corpus}, document {example['document']:,}"),
                "decoded": Cell(verb, example["change"], "part"),
            }
            for side, name in names.items():
                quote = Cell(example[side], changes=[change[side] for change in example["changes"]])
                rows.setdefault(score.tokenizer, []).append([name, quote])
    shown = [row for own in rows.values() for row in own[: 2 * examples]]
    return Table(
        "Round-trip failures", ["Tokenizer", "Text"], shown, text_columns=2, quotes_text=True
    )
